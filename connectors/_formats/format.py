"""What every format does, and what those with a record to a line share."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from stream_perceptron._errors import BadEvent
from stream_perceptron._events.event import EventSequence, Extractor
from stream_perceptron._events.fields import Fields
from stream_perceptron._text import option
from stream_perceptron.connectors._batch import Oversized

from .lines import LineSplitter
from .text import Lines, Scanner


@dataclass(frozen=True)
class Expected:
    """What the run makes of each field, for the formats whose values have no types."""

    fields: Fields
    needs_label: bool = False
    verbatim: Collection[str] = ()  # fields that stay text even if they look like numbers
    numeric: Collection[str] = ()
    classes: Collection[Any] = ()  # those that the model declares
    is_legacy: bool = False  # the model is from before version 1.2, and keeps that reading of files
    partition: Mapping[str, Any] = field(default_factory=dict)  # from the names of a file's folders
    takes_rows: bool = True  # as Rows, where a format can give them; otherwise only as JSON


class NotText(BadEvent):
    """A record of a file that is in another encoding than the one it is read in."""


class Framed(NamedTuple):
    records: Sequence[bytes]
    lines: Sequence[int]  # where each record starts


class Rows(Sequence[bytes]):
    """Rows of a table that is stored by columns. A row becomes JSON only when it is asked for."""

    checksums: memoryview  # 64 bits for each row, from its values

    @abstractmethod
    def events(self, extractor: Extractor, partition: Mapping[str, Any]) -> EventSequence | None:
        """Straight from the columns. None if a value has to be judged as JSON."""


class Chunks(ABC):
    """The bytes that a format is given, or rows that need no framing."""

    share_read: float | None = None

    @abstractmethod
    def read(self, timeout: float) -> bytes | Rows | None:
        """Some bytes; none at the end, and None if nothing came in time."""

    def close(self) -> None:  # noqa: B027 - a pipe is closed by the thread that reads it
        pass


class Format(ABC):
    """A file needs both steps. A topic has its records framed already, and needs only `decode`."""

    is_of_file = False
    encoding: str | None = None  # as given; chunks and records are in UTF-8 by now
    delimiter: str | None = None  # of CSV
    partition: Mapping[str, Any] = {}  # fields that every record gets, unless it has its own

    @abstractmethod
    def frame(self, chunk: bytes) -> Framed:
        """The records that this chunk completes. An empty chunk ends the input."""

    @abstractmethod
    def decode(self, record: bytes) -> dict[str, Any]:
        """The record as a document. Raises BadEvent or UnicodeDecodeError."""

    def document(self, record: bytes) -> dict[str, Any]:
        """As `decode`, with the partition's fields."""
        document = self.decode(record)
        for name, value in self.partition.items():
            document.setdefault(name, value)
        return document

    def is_surely_whole(self, record: bytes) -> bool:
        """Whether a record that ends a file without a line feed cannot be the start of another."""
        return False

    def written(self, record: bytes) -> dict[str, str]:
        """By field, the text that `decode` gives a type to. Empty if values have their own."""
        return {}

    def declared(self) -> dict[str, str]:
        """By field, "number", "category" or "time", where the file's header says so."""
        return {}

    def new_scanner(self, extractor: Extractor) -> Scanner | None:
        """A quicker way to the events that `decode` and the extractor would give.

        Asked for once a record has been framed.
        """
        return None

    def not_text(self) -> BadEvent:
        """What a UnicodeDecodeError in a record means to the user."""
        if not self.is_of_file:
            return BadEvent("the record is not UTF-8 text", "malformed")
        return NotText(f"the record is {not_text(self.encoding)}", "malformed")


def not_text(encoding: str | None, likely: str = "cp1252") -> str:
    if encoding is not None:
        return f"not {encoding} text: give another {option('encoding')}"
    return f"not UTF-8 text: give the file's encoding, such as {option('encoding', likely)}"


class LineFormat(Format):
    def __init__(self, name: str) -> None:
        self.name = name
        self._splitter, self._next_line = LineSplitter(name), 1
        self.ends_mid_line = False  # the input has ended, and its last line had no line feed

    def frame(self, chunk: bytes) -> Framed:
        lines = self._splitter.feed(chunk) if chunk else self._splitter.finish()
        self.ends_mid_line = not chunk and bool(lines)
        framed = self.frame_lines(lines, self._next_line, last=not chunk)
        self._next_line += len(lines)
        return framed

    def frame_lines(self, lines: Sequence[bytes], first: int, last: bool) -> Framed:
        """The records that these lines complete. `first` is the number of the first line."""
        has_blank = lines.has_blank if type(lines) is Lines else any(map(bytes.isspace, lines))
        if not has_blank:
            return Framed(lines, range(first, first + len(lines)))
        kept = [i for i, line in enumerate(lines) if not line.isspace() or type(line) is Oversized]
        return Framed([lines[i] for i in kept], [first + i for i in kept])
