"""How a worker gets into its group, and what it must have in common with it."""

import contextlib
import logging
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import msgspec

from stream_perceptron._budget import Budget
from stream_perceptron._errors import ConnectorError, StateError
from stream_perceptron._state.checkpoint import Checkpoint
from stream_perceptron._state.file import StatePath
from stream_perceptron._state.group import GroupSettings, PartitionPosition
from stream_perceptron._state.input import InputSettings
from stream_perceptron._state.model import SavedModel, dump_model, restore_model
from stream_perceptron._state.settings import adopt_settings, check_same, dump_settings
from stream_perceptron._text import option
from stream_perceptron.connectors._kafka.clients.interface import Unreachable
from stream_perceptron.connectors._kafka.cluster import Cluster, NotAllowed, Survey
from stream_perceptron.connectors._kafka.settings import Group, is_kafka, parse_address
from stream_perceptron.connectors._kafka.sink import Limits, limits_of
from stream_perceptron.connectors._kafka.source import KafkaSource
from stream_perceptron.connectors._sources.source import Source

from .ledger import BUDGET, CHANGED, Ledger, is_copartitioned, is_of_state
from .membership import GroupSource
from .topics import GroupTopics, TopicReader, create_topic
from .transactions import Outbox

log = logging.getLogger("stream_perceptron")

ATTEMPTS = 5  # to write a setting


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


class Admitted(NamedTuple):
    """What a worker works with, once its group has accepted it."""

    source: GroupSource
    outboxes: dict[str, Outbox]  # for the predictions and the dead letters, if they are wanted
    topics: GroupTopics
    state: TopicReader


def admit(
    worker: Worker, keep_waiting: Callable[[], bool], resources: contextlib.ExitStack
) -> Admitted:
    """Creates the group and its topics if they are new. Refuses a worker that does not match."""
    _refuse_unworkable(worker)
    events, labels, name = worker.events, worker.labels, worker.group.name
    assert isinstance(events, KafkaSource)
    assert labels is None or isinstance(labels, KafkaSource)
    source = resources.enter_context(contextlib.closing(GroupSource(events, labels, name)))
    source.connect()
    cluster = source.cluster
    urls = {role: url for role, url in worker.places.items() if url is not None}
    _refuse_other_clusters(source, [*urls.values(), (labels or events).name])
    refuse_unmatched_partitions(source.last_survey, worker.inputs)
    outputs = {role: parse_address(url).topic for role, url in urls.items()}
    state_topic = outputs.pop("state", f"{name}-state")
    inputs = msgspec.structs.replace(
        worker.inputs,
        source=sorted(events.topics),
        label_source=list(source.label_topics),
        group=name,
        **outputs,
    )

    create_topic(cluster, state_topic, source.topics)
    state = TopicReader(cluster, state_topic, source.kafka, is_of_state)
    resources.callback(state.close)
    state.read_all()
    topics = GroupTopics(
        cluster, source.kafka, name, state_topic, state_topic, limits_of(cluster, state_topic)
    )
    _found_or_join(worker, inputs, source, state, partial(_write, topics, state, keep_waiting))

    rounds_topic = _rounds_topic(source, state)
    for topic in outputs.values():
        cluster.ensure_topic(topic)
    outboxes = {role: Outbox(topic, limits_of(cluster, topic)) for role, topic in outputs.items()}
    # One producer writes all these topics, so its batches have to fit the strictest.
    own = min(topics.limits, limits_of(cluster, rounds_topic))
    batch = min([own.batch, *(outbox.limits.batch for outbox in outboxes.values())])
    topics = replace(topics, rounds_topic=rounds_topic, limits=Limits(own.record, batch))
    source.protocol = f"stream-perceptron:{state_topic}:{rounds_topic}"
    ledger = Ledger(state.values)
    source.is_upgrading = ledger.summary() is None and not ledger.settings().has_mixer
    return Admitted(source, outboxes, topics, state)


def _write(
    topics: GroupTopics,
    state: TopicReader,
    keep_waiting: Callable[[], bool],
    name: str,
    body: object,
) -> None:
    """Writes a value to the state topic, or deletes it if `body` is None, and reads it back."""
    with contextlib.closing(topics.transactions(str(uuid.uuid4()), keep_waiting)) as transactions:
        for attempts_left in reversed(range(ATTEMPTS)):
            writer = topics.writer(state)
            try:
                transactions.commit(
                    writer.delete(name) if body is None else writer.plain(name, body)
                )
                break
            except Unreachable as error:
                if not attempts_left or not keep_waiting():
                    raise
                log.warning("%s; trying again", error)
    state.read_all()


def _refuse_unworkable(worker: Worker) -> None:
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
        f"a second {option('entities')}, since a topic has one key,": (
            len(worker.inputs.entities or ()) > 1
        ),
    }
    for name, place in worker.places.items():
        outside = f"{option(name)} outside Kafka, where no transaction reaches,"
        refused[outside] = place is not None and not is_kafka(place)
    for what, applies in refused.items():
        if applies:
            raise ValueError(f"{what} cannot work with {option('group')}")


def _refuse_other_clusters(source: GroupSource, urls: Iterable[str]) -> None:
    for servers in {parse_address(url).servers for url in urls} - {source.servers}:
        with contextlib.closing(Cluster(servers, source.kafka)) as other:
            if other.identity() != source.cluster.identity():
                raise ValueError(f"a group needs all its topics on one cluster, not {servers} too")


def refuse_unmatched_partitions(survey: Survey, inputs: InputSettings) -> None:
    counts = Counter(topic for topic, _ in survey.ends)
    if is_copartitioned(inputs) and len(set(counts.values())) > 1:
        listed = ", ".join(f"{topic} has {count}" for topic, count in counts.items())
        raise ConnectorError(
            f"a group keeps labels and entities by partition, so its topics must be "
            f"co-partitioned, with equally many partitions: {listed}"
        )


def _rounds_topic(source: GroupSource, state: TopicReader) -> str:
    """The name of the group's rounds topic, which is created if it is missing."""
    summary = Ledger(state.values).summary()
    name = summary.rounds_topic if summary else f"{state.topic}-rounds"
    try:
        if name != state.topic:
            create_topic(source.cluster, name, source.topics)
    except NotAllowed as refusal:
        if summary is not None:
            raise
        log.warning("%s; so %r takes its records, and every worker reads all", refusal, state.topic)
        return state.topic
    return name


def _found_or_join(
    worker: Worker,
    inputs: InputSettings,
    source: GroupSource,
    state: TopicReader,
    write: Callable[[str, object], None],
) -> None:
    """Founds the group if it is new, and refuses a worker whose settings differ from it."""
    ledger, name = Ledger(state.values), f"the group {worker.group.name!r}"
    if ledger.is_founded:
        source.start.say_it_has_no_effect(source.topics)
    else:
        # Several workers may found a group at once. Each writes its settings, and the first wins.
        own = f"settings/{uuid.uuid4()}"
        write(
            own,
            GroupSettings(
                _first_model(worker), inputs, worker.budget, _starts(source), has_mixer=True
            ),
        )
        if ledger.founding != own:
            write(own, None)
    check_same(ledger.settings().input.to_agree_on(), inputs.to_agree_on(), name)
    model = restore_model(ledger.model(ledger.mixed(ledger.common_versions())), ledger.name)
    # Another worker may have met a class that the mix does not have yet.
    check_same(dump_settings(model), {"classes": dump_settings(worker.model)["classes"]}, name)
    changes = adopt_settings(model, worker.model, name)
    group_budget = ledger.budget()
    if worker.budget.max_mistakes is not None and worker.budget != group_budget:
        limit, wanted = group_budget.max_mistakes, worker.budget.max_mistakes
        if limit is None or wanted <= limit:
            raise StateError(
                f"{name} has {option('max_mistakes', limit)} and "
                f"{option('on_budget', group_budget.on_budget)}, which conflicts with this "
                "worker's; a budget can only be raised"
            )
        write(BUDGET, worker.budget)
        log.info("raised the group's budget from %d to %d mistakes", limit, wanted)
    if changes:
        write(CHANGED, dump_settings(model))
        log.info("for the whole group, %s", "; ".join(changes))


def _first_model(worker: Worker) -> SavedModel:
    if worker.group.start_from is None:
        return dump_model(worker.model)
    checkpoint = worker.read_state(worker.group.start_from)
    checkpoint.input.check_transform(worker.inputs.transform, checkpoint.name)
    if checkpoint.input.source is not None:  # a model that was saved alone has no input
        check_same(_entities_of(checkpoint.input), _entities_of(worker.inputs), checkpoint.name)
    if checkpoint.entities is not None:
        log.warning(
            "the group takes the model of %s, but not its entities' past, since a state does not "
            "say to which partition each belongs",
            checkpoint.name,
        )
    model = restore_model(checkpoint.model, checkpoint.name)
    for change in adopt_settings(model, worker.model, checkpoint.name):
        log.info("%s", change)
    return dump_model(model, with_local=False)


def _entities_of(inputs: InputSettings) -> dict[str, Any]:
    return {"entities": inputs.entities, "entity_spans": inputs.entity_spans}


def _starts(source: GroupSource) -> list[PartitionPosition]:
    positions = source.start.positions(source.cluster, source.last_survey, source.last_survey.ends)
    return [(*partition, position.saved()) for partition, position in positions.items()]
