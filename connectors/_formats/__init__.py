"""Formats turn lines into records, and records into events."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from stream_perceptron._errors import BadEvent
from stream_perceptron.connectors._sources.source import Events, Fields

from .lazy import LazyEvents
from .lines import Oversized


class Framed(NamedTuple):
    records: Sequence[bytes]
    lines: Sequence[int]  # where each record starts


class Format(ABC):
    def __init__(self, name: str, fields: Fields) -> None:
        self.name, self.fields = name, fields
        self.decode_quickly: Callable[[bytes], Any] = self.decode_one

    def frame(self, lines: list[bytes], first: int, last: bool) -> Framed:
        """The records that these lines complete. `first` is the number of the first line."""
        if not any(map(bytes.isspace, lines)):
            return Framed(lines, range(first, first + len(lines)))
        kept = [i for i, line in enumerate(lines) if not line.isspace() or type(line) is Oversized]
        return Framed([lines[i] for i in kept], [first + i for i in kept])

    @abstractmethod
    def decode_one(self, record: bytes) -> dict[str, Any]:
        """Raises BadEvent or UnicodeDecodeError."""

    def decode(self, records: Sequence[bytes]) -> Events:
        # Late labels work on whole records.
        if self.fields.id is None and self.fields.time is None:
            return LazyEvents(records, self.decode_quickly, self.decode_all)
        return self.decode_all(records)

    def decode_all(self, records: Sequence[bytes]) -> list[Any]:
        events: list[Any] = []
        for record in records:
            try:
                if type(record) is Oversized:
                    raise BadEvent("the record is larger than 8 MiB", "limit")
                events.append(self.decode_one(record))
            except BadEvent as error:
                events.append(error.with_traceback(None))
            except UnicodeDecodeError:
                events.append(BadEvent("the record is not UTF-8 text", "malformed"))
        return events
