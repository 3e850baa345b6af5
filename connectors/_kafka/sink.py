"""A topic as a sink."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

from stream_perceptron._errors import ConnectorError
from stream_perceptron.connectors._sinks.sink import ENCODER, Sink

from .clients import open_writer
from .cluster import Cluster
from .settings import KafkaOptions, parse_address

MOST_UNCONFIRMED = 20_000  # records; past either limit, the run waits for the broker
MOST_UNCONFIRMED_BYTES = 32 * 2**20
DEFAULT_MESSAGE_BYTES = 10**6  # a broker takes 1 MiB unless told otherwise, and so do its clients
MOST_BATCH_BYTES = 2**18
SAFE_BATCH_BYTES = 2**14  # Java's default, for a topic whose limit we may not see
FRAMING_BYTES = 200  # of a batch, at most, that are not a key or a value
MOST_QUOTED = 100_000  # characters of a rejected record, in a dead letter that is too large


class Limits(NamedTuple):
    """The sizes that a topic takes, in bytes."""

    record: int  # for a key and its value
    batch: int


def limits_of(cluster: Cluster, topic: str) -> Limits:
    stated = cluster.config(topic).get("max.message.bytes")
    if stated is None:  # this user may not see it
        return Limits(DEFAULT_MESSAGE_BYTES - FRAMING_BYTES, SAFE_BATCH_BYTES)
    room = max(min(int(stated), DEFAULT_MESSAGE_BYTES) - FRAMING_BYTES, 1)
    return Limits(room, min(room, MOST_BATCH_BYTES))


def as_record(item: dict[str, Any], most_bytes: int) -> tuple[bytes, bytes]:
    """The key, which is the id to deduplicate on, and the value."""
    key, value = str(item["id"]).encode(), ENCODER.encode(item)
    if len(key) + len(value) > most_bytes:
        kept = min(MOST_QUOTED, most_bytes // 8)  # JSON takes up to 6 bytes for a character
        if cut := {k: v[:kept] for k, v in item.items() if k.startswith("original") and v}:
            value = ENCODER.encode(item | cut | {"truncated": True})
    return key, value


class KafkaSink(Sink):
    """Sends outputs at once, and keeps them until the broker has confirmed them."""

    def __init__(self, url: str, options: KafkaOptions, keep_waiting: Callable[[], bool]) -> None:
        address = parse_address(url)
        self.topic, self.keep_waiting = address.topic, keep_waiting
        with contextlib.closing(Cluster(address.servers, options)) as cluster:
            cluster.ensure_topic(self.topic)
            self.limits = limits_of(cluster, self.topic)
        self.writer = open_writer(address.servers, options, self.limits.batch)
        self.writer.look_up(self.topic)
        self.unconfirmed: list[bytes] = []  # values; the first `sent` have gone to the client
        self.sent = self.sent_bytes = 0
        self.failure: ConnectorError | None = None

    def write(self, items: list[dict[str, Any]]) -> None:
        records = [as_record(item, self.limits.record) for item in items]
        self.unconfirmed.extend(value for _, value in records)
        try:
            for key, value in records:
                self.writer.send(self.topic, key, value)
                self.sent, self.sent_bytes = self.sent + 1, self.sent_bytes + len(value)
                if self.sent > MOST_UNCONFIRMED or self.sent_bytes > MOST_UNCONFIRMED_BYTES:
                    self.confirm()
        except ConnectorError as error:
            self.failure = error
            raise

    def confirm(self) -> None:
        if self.failure is not None:
            raise self.failure
        while not self.writer.flush(0.5):
            if not self.keep_waiting():
                raise ConnectorError(f"Kafka has not confirmed what was written to {self.topic}")
        del self.unconfirmed[: self.sent]
        self.sent = self.sent_bytes = 0

    def unsent(self) -> bytes:
        return b"".join(value + b"\n" for value in self.unconfirmed)

    def close(self) -> None:
        self.writer.close()
