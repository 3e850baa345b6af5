"""A group's two compacted topics: creating, reading and writing them."""

import logging
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from kafka import TopicPartition

from stream_perceptron._errors import ConnectorError, StateError
from stream_perceptron.connectors._kafka.clients.interface import OffsetGone, Unreachable
from stream_perceptron.connectors._kafka.clients.kafka_python import Consumer
from stream_perceptron.connectors._kafka.cluster import Cluster, TopicShape
from stream_perceptron.connectors._kafka.settings import KafkaOptions
from stream_perceptron.connectors._kafka.sink import Limits

from .ledger import is_of_rounds, is_of_state
from .records import NamedValues, ValueWriter
from .transactions import Transactions

log = logging.getLogger("stream_perceptron")

HANGING_AFTER = 90  # seconds; well past the time at which the broker aborts a transaction
COMPACTED = {"cleanup.policy": "compact"}
# Only closed segments are compacted.
COMPACTED_SOON = {
    "segment.bytes": str(64 * 2**20),
    "segment.ms": "600000",
    "min.cleanable.dirty.ratio": "0.3",
}


def create_topic(cluster: Cluster, topic: str, inputs: Collection[str]) -> None:
    """Makes the topic as durable as the inputs, or says where it falls short."""
    replicas = max(map(cluster.replicas, inputs))
    in_sync = max(int(cluster.config(name).get("min.insync.replicas", 1)) for name in inputs)
    in_sync = min(max(in_sync, replicas // 2 + 1 if replicas > 2 else 1), replicas)
    replicated = COMPACTED | {"min.insync.replicas": str(in_sync)}
    durable = replicated | {"unclean.leader.election.enable": "false"}
    # A managed service refuses some settings, or all, and looks after those itself.
    configs = durable | COMPACTED_SOON, durable, replicated, COMPACTED
    shapes = [TopicShape(1, replicas, config) for config in configs]
    cluster.ensure_topic(topic, *shapes, TopicShape(1, -1, COMPACTED))

    config, found = cluster.config(topic), cluster.replicas(topic)
    if not config:
        log.warning(
            "cannot check that the topic %r has cleanup.policy=compact, without which it loses the "
            "model: this user lacks DescribeConfigs on it",
            topic,
        )
    elif config.get("cleanup.policy") != "compact":
        raise ConnectorError(f"the state topic {topic!r} needs cleanup.policy=compact")
    if found < replicas:
        log.warning("the topic %r has %d of the %d replicas of the input", topic, found, replicas)
    elif int(config.get("min.insync.replicas", in_sync)) < in_sync:
        log.warning(
            "the topic %r may lose commits: its min.insync.replicas is below %d", topic, in_sync
        )
    if config.get("unclean.leader.election.enable") == "true":
        log.warning("the topic %r may lose commits: it allows unclean leader elections", topic)


class TopicReader:
    """Reads a topic into `values`."""

    def __init__(
        self, cluster: Cluster, topic: str, options: KafkaOptions, is_wanted: Callable[[str], bool]
    ) -> None:
        self.cluster, self.topic, self.partition = cluster, topic, (topic, 0)
        self.values = NamedValues(f"kafka://{cluster.servers}/{topic}", is_wanted)
        if len(cluster.survey([topic]).ends) != 1:
            raise StateError(f"{self.values.name} is not a state topic, which has one partition")
        start = cluster.starts([self.partition])
        self._last_position, self._advanced_at = start[self.partition], time.monotonic()
        self._consumer = Consumer(cluster.servers, options, fetch_bytes=2**23)
        self._consumer.assign(start)

    @property
    def position(self) -> int:
        return self._consumer.position(self.partition) or 0

    def end(self) -> int:
        """The high watermark. A reader gets there once all earlier transactions have ended."""
        return self.cluster.high_watermarks([self.partition])[self.partition]

    def read_to(self, end: int, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        while self.position < end or not self.values.is_whole:
            if not self.poll(0.01) and time.monotonic() > deadline:
                return False
        return True

    def read_all(self, timeout: float = 120) -> None:
        if not self.read_to(self.end(), timeout):
            raise Unreachable(
                f"cannot read {self.values.name} to its end: a transaction stays open"
            )

    def poll(self, timeout: float) -> bool:
        try:
            polled = self._consumer.poll(timeout, with_times=False, with_keys=True)
        except OffsetGone:
            raise StateError(
                f"{self.values.name} lost records, to an unclean election or by being deleted; "
                "a restart goes on from what is left"
            ) from None
        for fetched in polled:
            for key, value in zip(fetched.keys or (), fetched.values, strict=True):
                self.values.take(key or b"", value)
        self._watch_for_hanging()
        return bool(polled)

    def _watch_for_hanging(self) -> None:
        """Warns of a transaction whose end a crashed broker lost. An operator has to abort it."""
        position, now = self.position, time.monotonic()
        written = self._consumer.client.highwater(TopicPartition(*self.partition)) or 0
        if position >= written or position != self._last_position:
            self._last_position, self._advanced_at = position, now
        elif now - self._advanced_at > HANGING_AFTER:
            self._advanced_at = now
            log.warning(
                "a transaction stays open at offset %d of %s, and hides all later commits: "
                "see `kafka-transactions.sh find-hanging`",
                *(position, self.values.name),
            )

    def close(self) -> None:
        self._consumer.close()


@dataclass(frozen=True)
class GroupTopics:
    """Where a group keeps its state, and how to read and write there."""

    cluster: Cluster
    options: KafkaOptions
    group: str
    state_topic: str
    rounds_topic: str  # the state topic itself, if no other could be made
    limits: Limits  # the lowest of all topics that the group writes

    def read_state(self) -> TopicReader:
        return TopicReader(self.cluster, self.state_topic, self.options, is_of_state)

    def read_rounds(self) -> TopicReader:
        return TopicReader(self.cluster, self.rounds_topic, self.options, is_of_rounds)

    def writer(self, reader: TopicReader) -> ValueWriter:
        return ValueWriter(reader.topic, reader.values.chunk_counts, self.limits.record)

    def transactions(self, role: str, keep_waiting: Callable[[], bool]) -> Transactions:
        servers, name = self.cluster.servers, f"{self.group}-{role}"
        return Transactions(servers, self.options, name, self.limits.batch, keep_waiting)
