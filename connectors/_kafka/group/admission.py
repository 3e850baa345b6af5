"""What a worker must have in common with its group."""

import contextlib
import logging
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from stream_perceptron._budget import Budget
from stream_perceptron._errors import ConnectorError, StateError
from stream_perceptron._state.checkpoint import Checkpoint
from stream_perceptron._state.envelope import pack
from stream_perceptron._state.file import StatePath
from stream_perceptron._state.group import GroupSettings, PartitionPosition
from stream_perceptron._state.input import InputSettings
from stream_perceptron._state.model import SavedModel, blank_model, dump_model, restore_model
from stream_perceptron._state.settings import check_same, dump_settings
from stream_perceptron._text import option
from stream_perceptron.connectors._kafka.cluster import Cluster, Survey
from stream_perceptron.connectors._kafka.settings import Group, is_kafka, parse_address
from stream_perceptron.connectors._kafka.source import KafkaSource
from stream_perceptron.connectors._sources.source import Source

from .membership import GroupSource
from .mixing import group_budget, group_settings
from .state_topic import StateTopic
from .transactions import Transactions

log = logging.getLogger("stream_perceptron")


@dataclass(frozen=True)
class Worker:
    """What a worker was started with."""

    group: Group
    model: Any  # as it was given, before any learning
    learns: bool
    budget: Budget
    inputs: InputSettings
    events: Source
    labels: Source | None
    places: Mapping[str, Any]  # of the state, the predictions and the dead letters; None if unset
    read_state: Callable[[StatePath], Checkpoint]  # for `start_from`


def refuse_unworkable(worker: Worker) -> None:
    events, labels = worker.events, worker.labels
    is_kafka_python = isinstance(events, KafkaSource) and events.kafka.client == "kafka-python"
    refused = {
        "a source that is not Kafka": not isinstance(events, KafkaSource),
        f"a {option('label_source')} that is not Kafka": (
            labels is not None and not isinstance(labels, KafkaSource)
        ),
        option("max_passes"): worker.budget.max_passes > 1,
        option("per"): worker.budget.per is not None,
        option("shuffle"): worker.inputs.shuffle is not None,
        option("kafka_client", "librdkafka"): not is_kafka_python,
        "learn=False": not worker.learns,
    }
    for name, place in worker.places.items():
        outside = f"{option(name)} outside Kafka, where no transaction reaches,"
        refused[outside] = place is not None and not is_kafka(place)
    for what, applies in refused.items():
        if applies:
            raise ValueError(f"{what} cannot work with {option('group')}")


def refuse_other_clusters(source: GroupSource, urls: Iterable[str]) -> None:
    for servers in {parse_address(url).servers for url in urls} - {source.servers}:
        with contextlib.closing(Cluster(servers, source.kafka)) as other:
            if other.identity() != source.cluster.identity():
                raise ValueError(f"a group needs all its topics on one cluster, not {servers} too")


def refuse_unmatched_partitions(survey: Survey) -> None:
    counts = Counter(topic for topic, _ in survey.ends)
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"{topic} has {count}" for topic, count in counts.items())
        raise ConnectorError(
            f"a group joins labels partition by partition, so its topics must be co-partitioned "
            f"by id, with equally many partitions: {listed}"
        )


def agree(
    worker: Worker,
    inputs: InputSettings,
    source: GroupSource,
    topic: StateTopic,
    transactions: Transactions,
) -> None:
    """Founds the group if it is new, and refuses a worker whose settings differ from it."""

    def write(name: str, body: object) -> None:
        packed = None if body is None else pack(body)
        transactions.commit([(topic.topic, *record) for record in topic.records(name, packed)])
        topic.read_all()

    topic.read_all()
    if not topic.names("settings/"):
        # Several may found it at once. The topic puts them in order, and the first one stands.
        own = f"settings/{uuid.uuid4()}"
        write(own, GroupSettings(_first_model(worker), inputs, worker.budget, _starts(source)))
        if topic.names("settings/")[0] != own:
            write(own, None)
    name, settings = f"the group {worker.group.name!r}", group_settings(topic)
    standing_model = blank_model(settings.model, topic.name)
    check_same(dump_settings(standing_model), dump_settings(worker.model), name)
    check_same(settings.input.as_dict(), inputs.as_dict(), name)
    standing = group_budget(topic)
    if worker.budget.max_mistakes is not None and worker.budget != standing:
        limit, wanted = standing.max_mistakes, worker.budget.max_mistakes
        if limit is None or wanted <= limit:
            raise StateError(
                f"{name} has {option('max_mistakes', limit)} and "
                f"{option('on_budget', standing.on_budget)}, which conflicts with this worker's; "
                "a budget can only be raised"
            )
        write("budget", worker.budget)
        log.info("raised the group's budget from %d to %d mistakes", limit, wanted)


def _first_model(worker: Worker) -> SavedModel:
    if worker.group.start_from is None:
        return dump_model(worker.model)
    checkpoint = worker.read_state(worker.group.start_from)
    model = restore_model(checkpoint.model, checkpoint.name)
    check_same(dump_settings(model), dump_settings(worker.model), checkpoint.name)
    return dump_model(model)


def _starts(source: GroupSource) -> list[PartitionPosition]:
    survey = source.surveyed
    offsets = survey.ends if source.start == "latest" else source.cluster.starts(survey.ends)
    return [
        (topic, number, {"offset": offset, "topic_id": survey.ids[topic]})
        for (topic, number), offset in offsets.items()
    ]
