"""Named states of any size in a compacted topic. See docs/reference/state.md."""

import logging
import struct
import time
import uuid
from collections.abc import Iterator
from typing import Any

from kafka import TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType

from stream_perceptron._errors import ConnectorError, StateError
from stream_perceptron._state.envelope import Body, unpack
from stream_perceptron.connectors._kafka.clients.kafka_python import Consumer, failures
from stream_perceptron.connectors._kafka.cluster import Cluster, TopicShape, Unreachable
from stream_perceptron.connectors._kafka.settings import KafkaOptions

log = logging.getLogger("stream_perceptron")

HANGING_AFTER = 90  # seconds; well past the time at which the broker aborts a transaction
CHUNK = 2**19
CHUNK_HEADER = struct.Struct("<16sI")  # the id of the write, and its number of chunks
CONFIG = {
    "cleanup.policy": "compact",
    # Only closed segments are compacted.
    "segment.bytes": str(64 * 2**20),
    "segment.ms": "600000",
    "min.cleanable.dirty.ratio": "0.3",
}


class StateTopic:
    """Follows the topic, and holds the latest whole value under each name."""

    def __init__(self, cluster: Cluster, topic: str, options: KafkaOptions) -> None:
        self.cluster, self.topic = cluster, topic
        self.name = f"kafka://{cluster.servers}/{topic}"
        self.partition = (topic, 0)
        survey = cluster.survey([topic])
        if len(survey.ends) != 1:
            raise StateError(f"{self.name} is not a state topic, which has one partition")
        self.values: dict[str, bytes] = {}  # emptied once decoded
        self.chunks: dict[str, dict[int, bytes]] = {}  # of writes that are not yet whole
        self.widths: dict[str, int] = {}  # how many chunks each name has in the topic
        self.first_offsets: dict[str, int] = {}
        self.decoded: dict[str, Any] = {}
        self.changes = self.bytes_read = 0
        self.blocked = -1, 0.0  # the position, and since when
        self.consumer = Consumer(cluster.servers, options, max_partition_fetch_bytes=2**23)
        self.consumer.assign(cluster.starts([self.partition]))

    def end(self) -> int:
        """Past every write begun so far: reaching it means that each has committed or aborted."""
        return self.cluster.high_watermarks([self.partition])[self.partition]

    def read_to(self, end: int, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        while (self.consumer.position(self.partition) or 0) < end or self.chunks:
            if not self.poll(0.01) and time.monotonic() > deadline:
                return False
        return True

    def read_all(self, timeout: float = 120) -> None:
        if not self.read_to(self.end(), timeout):
            raise Unreachable(f"cannot read {self.name} to its end: a transaction stays open")

    def poll(self, timeout: float) -> bool:
        with failures(f"read {self.name}"):
            polled = self.consumer.client.poll(timeout_ms=timeout * 1000)
        records = polled.get(TopicPartition(*self.partition), [])
        for record in records:
            self._take(record.key or b"", record.value, record.offset)
        self._watch_for_hanging()
        return bool(records)

    def _watch_for_hanging(self) -> None:
        """A broker that crashes can lose a transaction's end. Only an operator can say which."""
        position, now = self.consumer.position(self.partition) or 0, time.monotonic()
        written = self.consumer.client.highwater(TopicPartition(*self.partition)) or 0
        if position >= written or position != self.blocked[0]:
            self.blocked = position, now
        elif now - self.blocked[1] > HANGING_AFTER:
            self.blocked = position, now
            log.warning(
                "a transaction stays open at offset %d of %s, and hides all later commits: "
                "see `kafka-transactions.sh find-hanging`",
                *(position, self.name),
            )

    def _take(self, key: bytes, value: bytes | None, offset: int) -> None:
        name, _, number = key.decode(errors="replace").rpartition("#")
        if not (name and number.isdecimal() and (value is None or len(value) > CHUNK_HEADER.size)):
            raise StateError(f"{self.name} is not a stream-perceptron state topic")
        index = int(number)
        if value is None:
            if index == 0:
                self._set(name, None, 0)
            return
        self.bytes_read += len(value)
        self.first_offsets.setdefault(name, offset)
        write, width = CHUNK_HEADER.unpack_from(value)
        # Compaction can leave the tail of an older write ahead of the start of a newer one.
        chunks = {i: c for i, c in self.chunks.get(name, {}).items() if c.startswith(write)}
        chunks[index] = value
        self.chunks[name] = chunks
        if len(chunks) == width:
            parts = [memoryview(chunks[i])[CHUNK_HEADER.size :] for i in sorted(chunks)]
            self._set(name, b"".join(parts), width)

    def _set(self, name: str, value: bytes | None, width: int) -> None:
        for table in (self.chunks, self.decoded, self.values, self.widths):
            table.pop(name, None)
        if value is not None:
            self.values[name], self.widths[name] = value, width
        self.changes += 1

    def names(self, prefix: str) -> list[str]:
        """In the order in which they were first written."""
        found = [name for name in self.values if name.startswith(prefix)]
        return sorted(found, key=self.first_offsets.__getitem__)

    def get(self, name: str, kind: type[Body]) -> Body:
        if name not in self.decoded:
            self.decoded[name] = unpack(self.values[name], self.name, kind)
            self.values[name] = b""
        body: Body = self.decoded[name]
        return body

    def records(self, name: str, packed: bytes | bytearray | None) -> Iterator[tuple[bytes, Any]]:
        """The keys and values that replace a name's value or, given None, delete it."""
        width = -(-len(packed or b"") // CHUNK)
        header = CHUNK_HEADER.pack(uuid.uuid4().bytes, width)
        for index in range(max(width, self.widths.get(name, 0))):
            chunk = packed[index * CHUNK : (index + 1) * CHUNK] if packed else b""
            yield f"{name}#{index}".encode(), header + chunk if chunk else None
        self.widths[name] = max(width, self.widths.get(name, 0))

    def close(self) -> None:
        self.consumer.close()


def create(cluster: Cluster, topic: str) -> None:
    cluster.ensure_topic(topic, TopicShape(1, -1, CONFIG))
    resource = ConfigResource(ConfigResourceType.TOPIC, topic, ["cleanup.policy"])
    with failures(f"read the settings of the topic {topic!r}"):
        described = cluster.admin.describe_configs([resource], config_filter="all")
    if described["topic"][topic]["cleanup.policy"]["value"] != "compact":
        raise ConnectorError(f"the state topic {topic!r} needs cleanup.policy=compact")
