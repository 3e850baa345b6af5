"""What a source gives the loop: records as they came, and the events that they decode to."""

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Final, Protocol

from crc32c import crc32c

from stream_perceptron._errors import BadEvent
from stream_perceptron._events.event import Event
from stream_perceptron._state.positions import Position

MAX_RECORD = 8 * 2**20
KEPT_OF_OVERSIZED = 1000  # bytes, for the dead letter

Headers = Sequence[tuple[str, bytes | None]]
Times = Sequence[float | None]  # in seconds


class Oversized(bytes):
    """The first bytes of a record that was too long to keep."""

    @classmethod
    def start_of(cls, line: bytes | bytearray) -> "Oversized":
        return cls(line[:KEPT_OF_OVERSIZED] + b"\n")


@dataclass(frozen=True, slots=True, kw_only=True)
class Records:
    """Consecutive records of one stream, framed and not yet decoded."""

    stream: str
    values: Sequence[Any]  # bytes, unless the source has no bytes to give
    id: Callable[[int], int | str]  # by index; stands in where an event has no id of its own
    place: Callable[[int], str]  # by index, for people
    position_after: Callable[[int], Position] | None = None  # that many of them
    keys: Sequence[bytes | None] | None = None
    headers: Sequence[Headers] | None = None
    times: Times | None = None
    partition: int = 0
    file: str = ""  # where a stream is several files: each has a position of its own
    is_provisional: bool = False  # they end a file without a line feed, and so may be half written
    row_checksums: Sequence[int] | None = None  # a table's rows have no bytes of their own

    def checksum(self, index: int) -> int:
        """32 bits, which are the same whenever the record is read again."""
        if self.row_checksums is not None:
            return self.row_checksums[index] & 0xFFFFFFFF
        value = self.values[index]
        return crc32c(value if isinstance(value, bytes) else repr(value).encode())


class Skipped(enum.Enum):
    """Stands for a record that is in order and holds no event, such as a deletion."""

    SKIPPED = enum.auto()


SKIPPED: Final = Skipped.SKIPPED


class Events(Protocol):
    def __getitem__(self, index: int, /) -> Event | BadEvent | Skipped: ...


class Decoder(Protocol):
    needs_keys: bool = False  # and headers

    def is_ready(self, records: Records) -> bool:
        """Fetches what decoding them needs. False while that cannot be had: ask again."""
        return True

    def events(self, records: Records) -> Events:
        """For each record, its event or its error. Never waits."""

    def times(self, records: Records, events: Events) -> Times | None:
        """Each event's own time if it has one, and else its record's."""

    def document(self, records: Records, index: int) -> dict[Any, Any] | None:
        """The event with all its fields still in it, untransformed, or None if there is none."""

    @property
    def delimiter(self) -> str | None:
        """That of CSV."""
        return None

    def written(self, records: Records, index: int) -> dict[str, str]:
        """By field, the text of a CSV row's cell before it was given a type."""
        return {}

    def declared(self) -> dict[str, str]:
        """By field, "number", "category" or "time", where the file's header says so."""
        return {}


@dataclass(slots=True)
class EventBatch:
    """The events from `start` to `stop` are the ones to be taken now."""

    records: Records
    decoder: Decoder
    events: Events
    times: Times | None
    start: int
    stop: int
    holds_labels: bool = False

    @classmethod
    def decode(cls, records: Records, decoder: Decoder) -> "EventBatch":
        events = decoder.events(records)
        return cls(records, decoder, events, decoder.times(records, events), 0, len(records.values))
