"""A sink for a group's worker."""

from typing import Any

from stream_perceptron.connectors._kafka.sink import Limits, as_record
from stream_perceptron.connectors._sinks.sink import Sink

from .records import Record


class Outbox(Sink):
    """Holds outputs until the transaction that they belong to."""

    def __init__(self, topic: str, limits: Limits) -> None:
        self.topic, self.limits = topic, limits
        self.clear()

    def write(self, items: list[dict[str, Any]]) -> None:
        for item in items:
            key, value = as_record(item, self.limits.record)
            self.records.append((self.topic, key, value))
            self.size += len(value)

    def confirm(self) -> None:
        pass  # the commit that follows makes them safe, together with the checkpoint

    def clear(self) -> None:
        self.records: list[Record] = []
        self.size = 0

    def close(self) -> None:
        self.clear()
