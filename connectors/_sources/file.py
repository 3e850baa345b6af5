"""One file or pipe, read from its start or from a position."""

import contextlib
import os
import stat
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from crc32c import crc32c

from stream_perceptron._errors import ConnectorError
from stream_perceptron._state.positions import Position
from stream_perceptron.connectors._formats.choice import FORMATS, Reading, file_format
from stream_perceptron.connectors._formats.format import Chunks, Expected, Framed, Rows
from stream_perceptron.connectors._formats.text import Lines

from .chunks import FAILURES, FileChunks, PipeChunks, Transcoded

FIRST_BYTES = 4096  # identify a file that has no whole record yet
SETTLED = 2  # seconds; a file written more recently may change again within its clock's tick


@contextlib.contextmanager
def naming_failures(name: str) -> Iterator[None]:
    try:
        yield
    except FAILURES as error:
        cause = getattr(error, "strerror", None) or error
        raise ConnectorError(f"cannot read {name}: {cause}") from None


@dataclass(frozen=True, slots=True)
class File:
    path: str
    name: str
    real_path: str | None  # a pipe has none, and so has no position

    @classmethod
    def at(cls, path: str) -> "File":
        if path == "-":
            return cls(path, "stdin", None)
        with naming_failures(path):
            is_regular = stat.S_ISREG(os.stat(path).st_mode)
        return cls(path, path, os.path.realpath(path) if is_regular else None)

    def stamp(self) -> list[int] | None:
        """Tells without reading that the file is unchanged. None if it is too soon to tell."""
        with naming_failures(self.name):
            found = os.stat(self.path)
        if time.time() - found.st_mtime < SETTLED:
            return None
        return [found.st_size, found.st_mtime_ns, found.st_ctime_ns]

    def first_bytes(self, count: int = FIRST_BYTES) -> list[int]:
        """How many there are, and their checksum."""
        with naming_failures(self.name), open(self.path, "rb") as file:
            start = file.read(min(count, FIRST_BYTES))
        return [len(start), crc32c(start)]


class FileReader:
    """Frames a file's records, and keeps their count and checksum, which are its position."""

    def __init__(self, file: File, format: str, reading: Reading, expected: Expected) -> None:
        self.file, self.unit = file, FORMATS[format].unit
        self.format = file_format(format, reading, file.name, expected)
        with naming_failures(file.name):
            self.chunks = _open(file, format, reading.encoding, expected)
        self.count = self.checksum = 0
        self.checks_values = format == "parquet" and expected.takes_rows  # and not their JSON
        self.whole: Position | None = None  # at the end of the input: what is surely not torn
        self._unread: Framed | None = None

    @property
    def has_ended(self) -> bool:
        return self.whole is not None and self._unread is None

    def read(self, timeout: float, at_most: int | None = None) -> Framed | None:
        """The next records; None if there were none in time."""
        framed = self._unread or self._frame(timeout)
        if framed is None:
            return None
        self._unread = None
        if at_most is not None and at_most <= len(framed.records):
            records, lines = framed
            framed = Framed(records[:at_most], lines[:at_most])
            self._unread = Framed(records[at_most:], lines[at_most:])
        self.count += len(framed.records)
        if self.file.real_path is not None:
            self.checksum = extend(self.checksum, framed.records)
        return framed

    def _frame(self, timeout: float) -> Framed | None:
        with naming_failures(self.file.name):
            chunk = self.chunks.read(timeout)
        if chunk is None:
            return None
        if isinstance(chunk, Rows):
            return Framed(chunk, range(self.count + 1, self.count + 1 + len(chunk)))
        if not chunk:
            self.whole = {"records": self.count, "checksum": self.checksum}
        return self.format.frame(chunk)

    def skip_to(self, count: int) -> Iterator[None]:
        """Passes over records until it has counted so many, a chunk at each step."""
        while self.count < count and not self.has_ended:
            self.read(0, at_most=count - self.count)
            yield

    def is_at(self, position: Position) -> bool:
        return (self.count, self.checksum) == (position["records"], position["checksum"])

    def has_torn_left(self) -> bool:
        """Whether it stands among the records that only the end of the input completed."""
        return self.whole is not None and bool(self._unread and self._unread.records)

    def close(self) -> None:
        self.chunks.close()


def extend(checksum: int, records: Sequence[bytes]) -> int:
    """The checksum after these records."""
    if isinstance(records, Rows):
        return crc32c(records.checksums, checksum)
    for piece in records.pieces() if type(records) is Lines else [b"".join(records)]:
        checksum = crc32c(piece, checksum)
    return checksum


def _open(file: File, format: str, encoding: str | None, expected: Expected) -> Chunks:
    if (open_binary := FORMATS[format].open_binary) is not None:
        if file.real_path is None:
            raise ConnectorError(f"{format} is read from a file, and {file.name} is a pipe")
        return open_binary(file.path, expected)
    chunks = (PipeChunks if file.real_path is None else FileChunks)(file.path)
    return chunks if encoding is None else Transcoded(chunks, encoding)
