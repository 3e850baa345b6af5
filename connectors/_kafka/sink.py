"""A topic as a sink."""

import contextlib
from collections.abc import Callable
from typing import Any

from stream_perceptron._errors import ConnectorError
from stream_perceptron.connectors._sinks.sink import ENCODER, Sink

from .clients.interface import open_writer
from .cluster import Cluster
from .settings import KafkaOptions, parse_address

MOST_UNCONFIRMED = 20_000
MOST_UNCONFIRMED_BYTES = 32 * 2**20
MAX_MESSAGE = 950_000  # a broker takes 1 MiB unless told otherwise
KEPT_OF_ORIGINAL = 100_000


def as_record(item: dict[str, Any]) -> tuple[bytes, bytes]:
    """The key, which is the id to deduplicate on, and the value."""
    value = ENCODER.encode(item)
    if len(value) > MAX_MESSAGE:
        cut = {k: v[:KEPT_OF_ORIGINAL] for k, v in item.items() if k.startswith("original") and v}
        value = ENCODER.encode(item | cut | {"truncated": True})
    return str(item["id"]).encode(), value


class KafkaSink(Sink):
    def __init__(self, url: str, options: KafkaOptions, keep_waiting: Callable[[], bool]) -> None:
        address = parse_address(url)
        self.topic, self.keep_waiting = address.topic, keep_waiting
        with contextlib.closing(Cluster(address.servers, options)) as cluster:
            cluster.ensure_topic(self.topic)
        self.writer = open_writer(address.servers, options)
        self.writer.look_up(self.topic)
        self.records = self.size = 0
        self.failure: ConnectorError | None = None

    def write(self, items: list[dict[str, Any]]) -> None:
        try:
            for key, value in map(as_record, items):
                self.writer.send(self.topic, key, value)
                self.records, self.size = self.records + 1, self.size + len(value)
                if self.records > MOST_UNCONFIRMED or self.size > MOST_UNCONFIRMED_BYTES:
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
        self.records = self.size = 0

    def close(self) -> None:
        self.writer.close()
