"""What a worker must have in common with its group."""

import contextlib
import dataclasses
import logging
import uuid
from collections import Counter
from collections.abc import Iterable
from typing import Any

from stream_perceptron import _state
from stream_perceptron._budget import Budget
from stream_perceptron._errors import ConnectorError, StateError
from stream_perceptron.connectors._kafka.cluster import Cluster, Survey
from stream_perceptron.connectors._kafka.settings import Group, is_kafka, parse_address
from stream_perceptron.connectors._kafka.source import KafkaSource
from stream_perceptron.connectors._loop.run import Run

from .membership import GroupSource
from .mixing import group_settings
from .state_topic import StateTopic
from .transactions import Transactions

log = logging.getLogger("stream_perceptron")


def refuse_unworkable(run: Run, shuffle: bool, locations: dict[str, Any]) -> None:
    source, labels = run.source, run.joiner and run.joiner.settings.source
    refused = {
        "a source that is not Kafka": not isinstance(source, KafkaSource),
        "a --label-source that is not Kafka": labels and not isinstance(labels, KafkaSource),
        "--passes": run.budget.max_passes > 1,
        "--per": run.budget.per is not None,
        "--shuffle": shuffle,
        "--kafka-client librdkafka": source.kafka.client != "kafka-python",
        "learn=False": not run.trainer.learns,
    } | {
        f"{option} outside Kafka, where no transaction reaches,": not is_kafka(location)
        for option, location in locations.items()
        if location is not None
    }
    for option, applies in refused.items():
        if applies:
            raise ValueError(f"{option} cannot work with --group")


def refuse_other_clusters(source: GroupSource, urls: Iterable[str]) -> None:
    for servers in {parse_address(url).servers for url in urls} - {source.servers}:
        with contextlib.closing(Cluster(servers, source.kafka)) as other:
            if other.identity() != source.cluster.identity():
                raise ValueError(f"--group needs all its topics on one cluster, not {servers} too")


def refuse_unmatched_partitions(survey: Survey) -> None:
    counts = Counter(topic for topic, _ in survey.ends)
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"{topic} has {count}" for topic, count in counts.items())
        raise ConnectorError(
            f"a group joins labels partition by partition, so its topics must be co-partitioned "
            f"by id, with equally many partitions: {listed}"
        )


def agree(
    run: Run,
    group: Group,
    source: GroupSource,
    inputs: dict[str, Any],
    topic: StateTopic,
    transactions: Transactions,
) -> None:
    """Founds the group if it is new, and refuses a worker whose settings differ from it."""

    def write(name: str, state: dict[str, Any] | None) -> None:
        packed = None if state is None else _state.pack(state)
        transactions.commit([(topic.topic, *record) for record in topic.records(name, packed)])
        topic.read_all()

    topic.read_all()
    model_settings, budget = _state.dump_settings(run.model), dataclasses.asdict(run.budget)
    if not topic.names("settings/"):
        model = run.model
        if group.start_from is not None:
            model = _state.load(group.start_from)
            _state.check_same(_state.dump_settings(model), model_settings, str(group.start_from))
        survey = source.surveyed
        offsets = survey.ends if source.start == "latest" else source.cluster.starts(survey.ends)
        starts = [[*p, {"offset": at, "topic_id": survey.ids[p[0]]}] for p, at in offsets.items()]
        # Several may found it at once. The topic puts them in order, and the first one stands.
        own = f"settings/{uuid.uuid4()}"
        founding = {"input": inputs, "budget": budget, "starts": starts}
        write(own, {"model": _state.dump_model(model), **founding})
        if topic.names("settings/")[0] != own:
            write(own, None)
    name = f"the group {group.name!r}"
    with _state.reading(topic.name):
        settings = group_settings(topic)
        _state.check_same(settings["model"]["settings"], model_settings, name)
        _state.check_same(settings["input"], inputs, name)
        standing = group_budget(topic)
    if run.budget.max_mistakes is not None and run.budget != standing:
        limit, wanted = standing.max_mistakes, run.budget.max_mistakes
        if limit is None or wanted <= limit:
            raise StateError(
                f"{name} has --max-mistakes {limit} and --on-budget {standing.on_budget}, which "
                "conflicts with this worker's; a budget can only be raised"
            )
        write("budget", budget)
        log.info("raised the group's budget from %d to %d mistakes", limit, wanted)


def group_budget(topic: StateTopic) -> Budget:
    raised = "budget" in topic.values
    return Budget(**(topic.get("budget") if raised else group_settings(topic)["budget"]))
