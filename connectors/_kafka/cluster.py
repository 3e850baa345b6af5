"""What the broker says about topics. Asked by a thread, since a consumer hides an outage."""

import logging
import threading
import time
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from kafka import IsolationLevel, KafkaAdminClient, OffsetSpec, TopicPartition, errors

from stream_perceptron._errors import ConnectorError

from .clients.interface import Partition
from .clients.kafka_python import connect, failures
from .settings import KafkaOptions

log = logging.getLogger("stream_perceptron")

PROBE_EVERY = 1.0
STALE_AFTER = 8.0


class Unreachable(ConnectorError):
    """The broker or a topic does not answer, which may pass."""


class Survey(NamedTuple):
    ids: dict[str, str]  # by topic; a recreated topic has a new one
    ends: dict[Partition, int]  # of what is committed


class Cluster:
    def __init__(self, servers: str, options: KafkaOptions) -> None:
        self.servers = servers
        self.admin = connect(KafkaAdminClient, servers, options, request_timeout_ms=10_000)

    def describe(self, topics: Collection[str]) -> dict[str, Any]:
        """The topics that exist."""
        with failures(f"reach Kafka at {self.servers}", Unreachable):
            described = self.admin.describe_topics(list(topics))
        for topic in described:
            if topic["error_code"] not in (0, errors.UnknownTopicOrPartitionError.errno):
                cause = errors.for_code(topic["error_code"]).__name__
                raise Unreachable(f"cannot use the topic {topic['name']!r}: {cause}")
        return {topic["name"]: topic for topic in described if not topic["error_code"]}

    def survey(self, topics: Collection[str]) -> Survey:
        found = self.describe(topics)
        for name in topics:
            if name not in found:
                raise Unreachable(f"the topic {name!r} does not exist at {self.servers}")
        partitions = [(t, p) for t in topics for p in range(len(found[t]["partitions"]))]
        ids = {name: str(topic.get("topic_id")) for name, topic in found.items()}
        return Survey(ids, self._offsets(partitions, OffsetSpec.LATEST, committed=True))

    def starts(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, OffsetSpec.EARLIEST, committed=False)

    def high_watermarks(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """The ends, with transactions that are still open."""
        return self._offsets(partitions, OffsetSpec.LATEST, committed=False)

    def _offsets(
        self, partitions: Collection[Partition], spec: Any, committed: bool
    ) -> dict[Partition, int]:
        level = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
        specs = {TopicPartition(*partition): spec for partition in partitions}
        with failures(f"reach Kafka at {self.servers}", Unreachable):
            found = self.admin.list_partition_offsets(specs, level) if specs else {}
        return {(key.topic, key.partition): at.offset for key, at in sorted(found.items())}

    def ensure_topic(
        self, name: str, partitions: int = -1, config: Mapping[str, str] | None = None
    ) -> None:
        """Creates the topic if it is missing, with the broker's own replication factor."""
        if self.describe([name]):
            return
        shape = {"num_partitions": partitions, "replication_factor": -1, "configs": config or {}}
        with failures(f"create the topic {name!r}"):
            try:
                self.admin.create_topics({name: shape})
                log.info("created the topic %r", name)
            except errors.TopicAlreadyExistsError:
                pass
            self.admin.wait_for_topics([name])

    def identity(self) -> str:
        with failures(f"reach Kafka at {self.servers}", Unreachable):
            return str(self.admin.describe_cluster()["cluster_id"])

    def close(self) -> None:
        self.admin.close()


class Probe:
    def __init__(self, cluster: Cluster, topics: Collection[str]) -> None:
        self.cluster, self.topics = cluster, topics
        self.latest, self.answered_at = cluster.survey(topics), time.monotonic()
        self.failing = False
        self.closed = threading.Event()
        threading.Thread(target=self._watch, name="probe", daemon=True).start()

    def _watch(self) -> None:
        while not self.closed.wait(PROBE_EVERY):
            try:
                self.latest, self.answered_at = self.cluster.survey(self.topics), time.monotonic()
            except Exception as error:  # whatever it is, the probe must outlive it
                if not self.failing and not self.closed.is_set():
                    log.warning("%s; retrying", error)
                self.failing = True
            else:
                if self.failing:
                    log.info("Kafka at %s answers again", self.cluster.servers)
                self.failing = False

    def reachable(self) -> bool:
        return not self.failing and time.monotonic() - self.answered_at < STALE_AFTER

    def close(self) -> None:
        self.closed.set()
