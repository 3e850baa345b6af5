"""Files and pipes as sources."""

import contextlib
import gzip
import io
import logging
import os
import queue
import stat
import threading
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from crc32c import crc32c

from stream_perceptron._errors import ConnectorError
from stream_perceptron.connectors._formats import Format, Framed
from stream_perceptron.connectors._formats.lines import LineSplitter

from .source import Batch, Fields, Plan, Positions, Source

log = logging.getLogger("stream_perceptron")

CHUNK = 2**16  # small enough for a batch's events to stay in the processor's cache


class FileSource(Source):
    """A position is a count of records and their checksum, which is also the file's identity.

    So a file that grew, or was mended past the position, is continued, and any other is new.
    """

    def __init__(self, path: str, fields: Fields, new_format: Callable[[Plan], Format]) -> None:
        self.path, self.fields, self.new_format = path, fields, new_format
        self.name = "stdin" if path == "-" else path
        with self._failures():
            mode = 0 if path == "-" else os.stat(path).st_mode
        if stat.S_ISDIR(mode):
            raise ConnectorError(f"cannot read {path}: it is a folder")
        self.can_rewind = stat.S_ISREG(mode)
        self.lane = f"file:{os.path.realpath(path)}" if self.can_rewind else self.name
        self.reader: _Reader | None = None

    def open(self, plan: Plan) -> bool:
        self.plan = plan
        self._restart()
        if (cursor := plan.positions.get(self.lane)) is None:
            return False
        if self._skip_to(cursor):
            return True
        log.warning("%s is not the file that the state has read: taking it as new", self.name)
        self.rewind(plan.positions, 1)
        return False

    def rewind(self, positions: Positions, pass_number: int) -> None:
        self._restart()
        positions[self.lane] = {"records": 0, "checksum": 0}

    def _restart(self) -> None:
        self.close()
        with self._failures():
            self.reader = (_Reader if self.can_rewind else _PipeReader)(self.path)
        self.splitter, self.format = LineSplitter(self.name), self.new_format(self.plan)
        self.line = 1
        self.count = self.checksum = 0
        self.ended = self.drained = self.torn = False
        self.skipped_to: Batch | None = None

    def _skip_to(self, cursor: dict[str, int]) -> bool:
        wanted = cursor["records"]
        while wanted and not self.ended:
            before, batch = self.count, self.read(0)
            if batch is None or self.count < wanted:
                continue
            assert batch.cursor is not None
            batch.start = wanted - before
            if batch.cursor(batch.start)["checksum"] != cursor["checksum"]:
                # A last line with no line feed may have been half written: take it again.
                batch.start -= 1
                if batch.cursor(batch.start)["checksum"] != cursor.get("before_torn"):
                    return False
            self.skipped_to = batch
            return True
        return not wanted

    def read(self, timeout: float) -> Batch | None:
        if self.skipped_to is not None:
            batch, self.skipped_to = self.skipped_to, None
            return batch
        assert self.reader is not None
        if self.drained:
            self.ended = True
            return None
        with self._failures():
            chunk = self.reader.read(timeout)
        if chunk is None:
            return None
        lines = self.splitter.feed(chunk) if chunk else self.splitter.finish()
        self.drained, self.torn = not chunk, not chunk and bool(lines)
        framed = self.format.frame(lines, self.line, self.drained)
        self.line += len(lines)
        return self._batch(framed)

    def _batch(self, framed: Framed) -> Batch:
        records, lines = framed
        count, checksum, torn = self.count, self.checksum, self.torn

        def cursor(taken: int) -> dict[str, int]:
            position = {"records": count + taken, "checksum": _extend(checksum, records[:taken])}
            if torn and taken == len(records) > 0:
                position["before_torn"] = _extend(checksum, records[:-1])
            return position

        self.count += len(records)
        if self.can_rewind:
            self.checksum = _extend(checksum, records)
        return Batch(
            self.lane,
            records,
            self.format.decode,
            (count + 1).__add__,
            lambda i: f"{self.name} line {lines[i]}",
            cursor if self.can_rewind else None,
        )

    def close(self) -> None:
        if self.reader is not None:
            self.reader.close()

    def progress(self) -> float | None:
        return self.reader.progress if self.reader else None

    def lanes(self) -> Collection[str]:
        return (self.lane,)

    def behind(self) -> Collection[str]:
        return (self.lane,) if self.can_rewind and not self.ended else ()

    @contextlib.contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise ConnectorError(f"cannot read {self.name}: {cause}") from None


def _extend(checksum: int, records: Sequence[bytes]) -> int:
    return crc32c(b"".join(records), checksum)


def _open(path: str) -> tuple[io.BufferedReader, io.BufferedIOBase]:
    # Not sys.stdin, whose lock a blocked thread would hold while the interpreter shuts down.
    file = open(0 if path == "-" else path, "rb", closefd=path != "-")  # noqa: SIM115
    return file, gzip.GzipFile(fileobj=file) if file.peek(1)[:1] == b"\x1f" else file


class _Reader:
    progress: float | None = None

    def __init__(self, path: str) -> None:
        self.file, self.stream = _open(path)
        self.size = os.fstat(self.file.fileno()).st_size

    def read(self, timeout: float) -> bytes | None:
        """Some bytes; none at the end, and None if nothing came in time."""
        chunk = self.stream.read1(CHUNK)
        self.progress = self.file.tell() / max(self.size, self.file.tell(), 1)
        return chunk

    def close(self) -> None:
        self.file.close()


class _PipeReader(_Reader):
    """Reads in a thread, so that a silent pipe holds up neither checkpoints nor signals."""

    def __init__(self, path: str) -> None:
        self.chunks: queue.Queue[Any] = queue.Queue(maxsize=8)
        threading.Thread(target=self._pump, args=(path,), name="pipe", daemon=True).start()

    def _pump(self, path: str) -> None:
        try:
            file, stream = _open(path)
            with file:
                while chunk := stream.read1(CHUNK):
                    self.chunks.put(chunk)
            self.chunks.put(b"")
        except Exception as error:
            self.chunks.put(error)

    def read(self, timeout: float) -> bytes | None:
        try:
            chunk: bytes | Exception = self.chunks.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(chunk, Exception):
            raise chunk
        return chunk

    def close(self) -> None:
        pass
