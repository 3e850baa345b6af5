"""A sink for a group's worker."""

from typing import Any

from stream_perceptron.connectors._kafka.sink import as_record
from stream_perceptron.connectors._sinks.sink import Sink

from .transactions import Record


class Outbox(Sink):
    """Holds outputs until the transaction that they belong to."""

    def __init__(self, topic: str) -> None:
        self.topic = topic
        self.close()

    def write(self, items: list[dict[str, Any]]) -> None:
        for key, value in map(as_record, items):
            self.records.append((self.topic, key, value))
            self.size += len(value)

    def confirm(self) -> None:
        pass  # the commit that follows makes them safe, together with the checkpoint

    def close(self) -> None:
        self.records: list[Record] = []
        self.size = 0
