"""What the brokers say about topics. A thread keeps asking, because a consumer hides outages."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, TypeVar

from kafka import IsolationLevel, KafkaAdminClient, OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.protocol.consumer import OffsetForLeaderEpochRequest
from kafka.protocol.metadata import MetadataRequest

from stream_perceptron._errors import ConnectorError
from stream_perceptron._text import printable

from .clients import internals
from .clients.connecting import connect, describe
from .clients.interface import Partition, Unreachable
from .settings import KafkaOptions

T = TypeVar("T")

log = logging.getLogger("stream_perceptron")

PROBE_EVERY = 1.0  # seconds
STALE_AFTER = 8.0  # seconds without an answer, after which the brokers count as down
UNKNOWN = -1  # in Kafka's protocol, for an epoch or an offset
# Seconds for which a request is retried. At the start, that outlasts the election of a new leader.
RETRY_FOR_AT_START, RETRY_FOR_AT_WORK = 45.0, 2.0
NO_TOPIC_ID = ("None", "00000000-0000-0000-0000-000000000000")  # from brokers before 2.8
REFUSED_SETTINGS = (
    errors.PolicyViolationError,
    errors.InvalidConfigurationError,
    errors.InvalidReplicationFactorError,
    errors.InvalidRequestError,
)


class NotAllowed(ConnectorError):
    """The cluster's ACLs, or its policy for new topics, forbid it."""


class Survey(NamedTuple):
    """The topics at one moment."""

    ids: dict[str, str]  # by topic; a recreated topic has a new one
    ends: dict[Partition, int]  # of what is committed
    epochs: dict[Partition, int]  # of the present leaders


class TopicShape(NamedTuple):
    """What a topic is created with."""

    partitions: int = -1  # the broker's default
    replicas: int = -1
    config: Mapping[str, str] = {}


def is_same_topic(one_id: str, other_id: str) -> bool:
    """A missing id matches any, because topics get their first ids when a broker is upgraded."""
    return one_id == other_id or one_id in NO_TOPIC_ID or other_id in NO_TOPIC_ID


class Cluster:
    """Asks the brokers about topics and offsets, and creates topics."""

    def __init__(self, servers: str, options: KafkaOptions) -> None:
        self.servers, self.retry_for = servers, RETRY_FOR_AT_START
        self.connections = internals.Connections()
        self.admin = connect(
            KafkaAdminClient, servers, options, self.connections, request_timeout_ms=5000
        )

    def describe(self, topics: Collection[str]) -> dict[str, Any]:
        """The metadata of those topics that exist, by name."""

        def existing() -> dict[str, Any]:
            described = self.admin.describe_topics(list(topics))
            for topic in described:
                error = errors.for_code(topic["error_code"])
                if error is errors.TopicAuthorizationFailedError:
                    raise NotAllowed(f"this user may not use the topic {topic['name']!r}")
                if error not in (errors.NoError, errors.UnknownTopicOrPartitionError):
                    raise error(topic["name"])
            return {topic["name"]: topic for topic in described if not topic["error_code"]}

        return self._ask(existing)

    def survey(self, topics: Collection[str]) -> Survey:
        found = self.describe(topics)
        for name in topics:
            if name not in found:
                raise Unreachable(f"the topic {name!r} does not exist at {self.servers}")
        partitions = [(t, p) for t in topics for p in range(len(found[t]["partitions"]))]
        ends = self._list_offsets(partitions, OffsetSpec.LATEST, IsolationLevel.READ_COMMITTED)
        return Survey(
            {name: str(topic.get("topic_id")) for name, topic in found.items()},
            {p: end.offset for p, end in ends.items()},
            {p: end.leader_epoch for p, end in ends.items() if end.leader_epoch is not None},
        )

    def starts(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        found = self._list_offsets(partitions, OffsetSpec.EARLIEST)
        return {partition: start.offset for partition, start in found.items()}

    def high_watermarks(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """The ends, with transactions that are still open."""
        found = self._list_offsets(partitions, OffsetSpec.LATEST)
        return {partition: end.offset for partition, end in found.items()}

    def offsets_at(self, partitions: Collection[Partition], when: float) -> dict[Partition, int]:
        """The first record at or after a time, in the partitions that have one."""
        found = self._list_offsets(partitions, max(round(when * 1000), 0))
        return {partition: at.offset for partition, at in found.items() if at.offset >= 0}

    def _list_offsets(
        self,
        partitions: Collection[Partition],
        spec: Any,
        level: Any = IsolationLevel.READ_UNCOMMITTED,
    ) -> dict[Partition, Any]:
        specs = {TopicPartition(*partition): spec for partition in partitions}

        def ask_leaders() -> Any:
            try:
                return self.admin.list_partition_offsets(specs, level)
            except errors.UnknownBrokerIdError:
                topics = ", ".join(sorted({repr(topic) for topic, _ in partitions}))
                cause = f"a partition of {topics} has no leader"
                raise errors.LeaderNotAvailableError(cause) from None

        found = self._ask(ask_leaders) if specs else {}
        return {(key.topic, key.partition): at for key, at in sorted(found.items())}

    def epoch_ends(
        self, epochs: Mapping[Partition, int], newest_epochs: Mapping[Partition, int]
    ) -> dict[Partition, int]:
        """The offset at which each of these leader epochs ends, if a later epoch has begun.

        `newest_epochs` are those that records have shown. A broker that reports an older one has
        stale metadata, and is asked again.
        """

        def ask_leaders() -> dict[Partition, int]:
            ends = {}
            for name, topic in self.describe({name for name, _ in epochs}).items():
                for metadata in topic["partitions"]:
                    partition = name, metadata["partition_index"]
                    leader_epoch = metadata.get("leader_epoch", UNKNOWN)
                    if leader_epoch == UNKNOWN:
                        continue
                    if leader_epoch < newest_epochs.get(partition, leader_epoch):
                        raise errors.StaleMetadata(name)
                    if partition in epochs and UNKNOWN < epochs[partition] < leader_epoch:
                        ends[partition] = self._epoch_end(name, metadata, epochs[partition])
            return {partition: end for partition, end in ends.items() if end != UNKNOWN}

        return self._ask(ask_leaders) if epochs else {}

    def _epoch_end(self, topic: str, partition: dict[str, Any], epoch: int) -> int:
        asked = OffsetForLeaderEpochRequest.OffsetForLeaderTopic.OffsetForLeaderPartition(
            partition=partition["partition_index"],
            current_leader_epoch=partition["leader_epoch"],
            leader_epoch=epoch,
        )
        request = OffsetForLeaderEpochRequest(replica_id=-1, topics=[(topic, [asked])])
        answer = internals.send(self.admin, request, partition["leader_id"]).topics[0].partitions[0]
        if answer.error_code:
            raise errors.for_code(answer.error_code)(topic)
        return int(answer.end_offset)

    def replicas(self, topic: str) -> int:
        """The least number of replicas that a partition of the topic has."""
        partitions = self.describe([topic]).get(topic, {}).get("partitions", [])
        return min((len(partition["replica_nodes"]) for partition in partitions), default=0)

    def config(self, topic: str) -> dict[str, str]:
        """A topic's settings, or none if this user may not see them."""
        resource = ConfigResource(ConfigResourceType.TOPIC, topic)
        found = self._ask(lambda: self.admin.describe_configs([resource], config_filter="all"))
        return {name: entry["value"] for name, entry in found["topic"][topic].items()}

    def ensure_topic(self, name: str, *shapes: TopicShape) -> None:
        """Creates a missing topic, in the first shape that the cluster allows."""
        if self.describe([name]):
            return
        refusal = ""
        for partitions, replicas, config in shapes or [TopicShape()]:
            shape = {"num_partitions": partitions, "replication_factor": replicas}
            answer = self._ask(self._create, name, shape | {"configs": config})
            error = errors.for_code(answer["error_code"])
            if error is errors.NoError:
                without = f", with fewer of our settings: {refusal}" if refusal else ""
                log.info("created the topic %r%s", name, without)
            if error in (errors.NoError, errors.TopicAlreadyExistsError):
                self._ask(self._await_everywhere, name)
                return
            refusal = printable(answer.get("error_message") or error.__name__)
            if error is errors.TopicAuthorizationFailedError:
                refusal = "this user may not, so have it made beforehand"
            if error not in REFUSED_SETTINGS:
                break
        raise NotAllowed(f"cannot create the topic {name!r}: {refusal}")

    def _create(self, name: str, shape: dict[str, Any]) -> dict[str, Any]:
        answers = self.admin.create_topics({name: shape}, raise_errors=False)
        answer: dict[str, Any] = answers["topics"][0]
        error = errors.for_code(answer["error_code"])
        if issubclass(error, errors.RetriableError):
            raise error(name)
        return answer

    def _await_everywhere(self, topic: str) -> None:
        """Waits until every broker knows a new topic, since any of them may be asked next."""
        self.admin.wait_for_topics([topic])
        for broker in self.admin.describe_cluster()["brokers"]:
            if not broker.get("is_fenced"):
                request = MetadataRequest(
                    topics=[MetadataRequest.MetadataRequestTopic(name=topic)],
                    allow_auto_topic_creation=False,
                )
                (found,) = internals.send(self.admin, request, broker["broker_id"]).topics
                if found.error_code:
                    raise errors.for_code(found.error_code)(topic)

    def identity(self) -> str:
        return str(self._ask(self.admin.describe_cluster)["cluster_id"])

    def _ask(self, question: Callable[..., T], *arguments: Any) -> T:
        """Asks until a broker answers, since the client gives up at the first that is down."""
        deadline = time.monotonic() + self.retry_for
        while True:
            try:
                return question(*arguments)
            except errors.KafkaError as error:
                failed = self._failed_brokers()
                # If no broker was ever reached and all have failed, the addresses are wrong.
                none_works = not self.connections.reached_advertised and (
                    len(failed) == len(self.connections.advertised())
                )
                is_lasting = isinstance(error, errors.AuthorizationError) or none_works
                if is_lasting or time.monotonic() > deadline:
                    raise Unreachable(self._why_not(error, failed)) from None
            time.sleep(0.1)

    def _failed_brokers(self) -> list[str]:
        failures = self.connections.failures
        return [address for address in self.connections.advertised() if address in failures]

    def _why_not(self, error: Exception, failed: list[str]) -> str:
        unlisted = printable(", ".join(at for at in failed if at not in self.servers.split(",")))
        if unlisted and not self.connections.reached_advertised:
            return (
                f"Kafka at {self.servers} answers, but sends its clients on to {unlisted}, which "
                "cannot be reached from here: check the broker's advertised.listeners"
            )
        if unlisted:
            return f"cannot reach the broker at {unlisted}, of Kafka at {self.servers}"
        return f"cannot reach Kafka at {self.servers}: {describe(error)}"

    def close(self) -> None:
        self.admin.close()


class Probe:
    """Surveys the topics every second, and so knows whether the brokers answer."""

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
            except Exception as error:  # the probe has to go on, whatever the failure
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
