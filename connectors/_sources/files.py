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
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from crc32c import crc32c

from stream_perceptron._errors import ConnectorError
from stream_perceptron._state.positions import Position, Positions
from stream_perceptron.connectors._batch import EventBatch, Records
from stream_perceptron.connectors._formats.format import Framed

from .source import NewDecoder, NewFormat, Plan, Source

log = logging.getLogger("stream_perceptron")

CHUNK = 2**16  # small enough for a batch's events to stay in the processor's cache


class FileSource(Source):
    """A position is a count of records and their checksum, which is also the file's identity.

    So a file that grew, or was mended past the position, is continued, and any other is new.
    """

    def __init__(self, path: str, new_format: NewFormat, new_decoder: NewDecoder) -> None:
        self.path, self.new_format, self.new_decoder = path, new_format, new_decoder
        self.name = "stdin" if path == "-" else path
        with self._failures():
            mode = 0 if path == "-" else os.stat(path).st_mode
        if stat.S_ISDIR(mode):
            raise ConnectorError(f"cannot read {path}: it is a folder")
        self.can_rewind = stat.S_ISREG(mode)
        self.stream = f"file:{os.path.realpath(path)}" if self.can_rewind else self.name
        self.reader: _Reader | None = None

    def open(self, plan: Plan) -> bool:
        self.plan = plan
        self._restart()
        if (position := plan.positions.get(self.stream)) is None:
            return False
        if self._skip_to(position):
            return True
        log.warning("%s is not the file that the state has read: taking it as new", self.name)
        self.rewind(plan.positions, 1)
        return False

    def rewind(self, positions: Positions, pass_number: int) -> None:
        self._restart()
        positions[self.stream] = {"records": 0, "checksum": 0}

    def _restart(self) -> None:
        self.close()
        with self._failures():
            self.reader = (_Reader if self.can_rewind else _PipeReader)(self.path)
        self.format = self.new_format(self.plan)
        self.decoder = self.new_decoder(self.format, self.plan)
        self.count = self.checksum = 0
        self.ended = self.drained = False
        self.skipped_to: EventBatch | None = None

    def _skip_to(self, position: dict[str, int]) -> bool:
        wanted = position["records"]
        while wanted and not self.ended:
            before, batch = self.count, self.read(0)
            if batch is None or self.count < wanted:
                continue
            position_after = batch.records.position_after
            assert position_after is not None
            batch.start = wanted - before
            if position_after(batch.start)["checksum"] != position["checksum"]:
                # A last line with no line feed may have been half written: take it again.
                batch.start -= 1
                if position_after(batch.start)["checksum"] != position.get("before_torn"):
                    return False
            self.skipped_to = batch
            return True
        return not wanted

    def read(self, timeout: float) -> EventBatch | None:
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
        self.drained = not chunk
        return EventBatch.decode(self._records(self.format.frame(chunk)), self.decoder)

    def _records(self, framed: Framed) -> Records:
        values, lines, is_torn = framed
        count, checksum = self.count, self.checksum

        def position_after(taken: int) -> Position:
            position = {"records": count + taken, "checksum": _extend(checksum, values[:taken])}
            if is_torn and taken == len(values) > 0:
                position["before_torn"] = _extend(checksum, values[:-1])
            return position

        self.count += len(values)
        if self.can_rewind:
            self.checksum = _extend(checksum, values)
        return Records(
            stream=self.stream,
            values=values,
            id=lambda index: count + index + 1,
            place=lambda index: f"{self.name} line {lines[index]}",
            position_after=position_after if self.can_rewind else None,
        )

    def close(self) -> None:
        if self.reader is not None:
            self.reader.close()

    def share_read(self) -> float | None:
        return self.reader.progress if self.reader else None

    def streams(self) -> Collection[str]:
        return (self.stream,)

    def behind(self) -> Collection[str]:
        return (self.stream,) if self.can_rewind and not self.ended else ()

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
