"""What every format does, and what those with a record to a line share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from stream_perceptron._events.event import Event
from stream_perceptron.connectors._batch import Oversized

from .lines import LineSplitter


class Framed(NamedTuple):
    records: Sequence[bytes]
    lines: Sequence[int]  # where each record starts
    is_torn: bool = False  # whether the last one ended with the input, and so may be half written


class Format(ABC):
    """A file needs both steps. A topic has its records framed already, and needs only `decode`."""

    @abstractmethod
    def frame(self, chunk: bytes) -> Framed:
        """The records that this chunk completes. An empty chunk ends the input."""

    @abstractmethod
    def decode(self, record: bytes) -> dict[str, Any]:
        """The record as a document. Raises BadEvent or UnicodeDecodeError."""

    def quick_decoder(self) -> Callable[[bytes], dict[str, Any] | Event]:
        """Gives the same result as `decode`, or raises ValueError to leave the record to it."""
        return self.decode


class LineFormat(Format):
    def __init__(self, name: str) -> None:
        self.name = name
        self._splitter, self._next_line = LineSplitter(name), 1

    def frame(self, chunk: bytes) -> Framed:
        lines = self._splitter.feed(chunk) if chunk else self._splitter.finish()
        framed = self.frame_lines(lines, self._next_line, last=not chunk)
        self._next_line += len(lines)
        return Framed(framed.records, framed.lines, is_torn=not chunk and bool(lines))

    def frame_lines(self, lines: list[bytes], first: int, last: bool) -> Framed:
        """The records that these lines complete. `first` is the number of the first line."""
        if not any(map(bytes.isspace, lines)):
            return Framed(lines, range(first, first + len(lines)))
        kept = [i for i, line in enumerate(lines) if not line.isspace() or type(line) is Oversized]
        return Framed([lines[i] for i in kept], [first + i for i in kept])
