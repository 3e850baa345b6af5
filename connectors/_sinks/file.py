"""A file or a pipe as a sink."""

import contextlib
import os
import stat
from collections.abc import Iterator
from typing import Any, BinaryIO

from stream_perceptron._errors import ConnectorError

from .sink import ENCODER, OutputClosed, Sink, for_terminal


class FileSink(Sink):
    def __init__(self, path: str, append: bool) -> None:
        self.name = "stdout" if path == "-" else path
        self.failure: ConnectorError | None = None
        with self._failures():
            if append and os.path.isfile(path):
                _mend_last_line(path)
            target = 1 if path == "-" else path
            self.file = open(target, "ab" if append else "wb", closefd=path != "-")  # noqa: SIM115
            self.on_disk = stat.S_ISREG(os.fstat(self.file.fileno()).st_mode)
            self.on_terminal = self.file.isatty()

    def write(self, items: list[dict[str, Any]]) -> None:
        with self._failures():
            lines = ENCODER.encode_lines(items)
            self.file.write(for_terminal(lines) if self.on_terminal else lines)
            self.file.flush()

    def confirm(self) -> None:
        with self._failures():
            if self.on_disk:
                os.fsync(self.file.fileno())

    def close(self) -> None:
        with contextlib.suppress(OSError):  # only a write that has failed already is left
            self.file.close()

    @contextlib.contextmanager
    def _failures(self) -> Iterator[None]:
        """After one failure nothing is confirmed, so no checkpoint can cover what was lost."""
        if self.failure is None:
            try:
                yield
                return
            except OSError as error:
                kind = OutputClosed if isinstance(error, BrokenPipeError) else ConnectorError
                self.failure = kind(f"cannot write {self.name}: {error.strerror}")
        raise self.failure


def _mend_last_line(path: str) -> None:
    """Drops a line of ours that a crash cut short. No checkpoint covers it, so it comes again."""
    with open(path, "r+b") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 2**26, 0) if size and not _ends_line(file) else size)
        tail = file.read().rpartition(b"\n")[2]
        if tail and tail.startswith(b'{"id":'[: len(tail)]):
            file.truncate(size - len(tail))
        elif tail:
            file.write(b"\n")


def _ends_line(file: BinaryIO) -> bool:
    file.seek(-1, os.SEEK_END)
    return file.read(1) == b"\n"
