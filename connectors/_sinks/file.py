"""A file or a pipe as a sink."""

import contextlib
import os
import queue
import stat
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, BinaryIO

from stream_perceptron._disk import sync
from stream_perceptron._errors import ConnectorError

from .sink import ENCODER, OutputBlocked, OutputClosed, Sink, for_terminal

PIPE_WRITE = 4096  # bytes; Linux puts this many into a pipe all at once or not at all
LOOK_EVERY = 0.2  # seconds between looks at whether a blocked write should give up
LONGEST_LINE = 2**26  # bytes, more than any prediction or dead letter has
OUR_LINES_START = b'{"id":'


def open_file_sink(path: str, append: bool, keep_waiting: Callable[[], bool]) -> Sink:
    name = "stdout" if path == "-" else path

    def open_file() -> BinaryIO:
        target = 1 if path == "-" else path
        return open(target, "ab" if append else "wb", buffering=0, closefd=path != "-")

    try:
        if path != "-" and os.path.exists(path) and stat.S_ISFIFO(os.stat(path).st_mode):
            return _PipeSink(name, open_file, keep_waiting)  # opening it waits for a reader
        if append and path != "-" and os.path.isfile(path):
            _mend_last_line(path)
        file = open_file()
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            return _DiskSink(name, file)
    except OSError as error:
        raise _failure(name, error) from None
    return _PipeSink(name, lambda: file, keep_waiting)


def _failure(name: str, error: OSError) -> ConnectorError:
    kind = OutputClosed if isinstance(error, BrokenPipeError) else ConnectorError
    return kind(f"cannot write {name}: {error.strerror}")


class _LineSink(Sink):
    """After one failure it writes nothing more, and keeps the lines that did not go out whole."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.lines, self.sent = b"", 0  # the lines at hand, and how many of their bytes have gone
        self.failure: ConnectorError | None = None

    def write(self, items: list[dict[str, Any]]) -> None:
        if self.failure is not None:
            self.lines += ENCODER.encode_lines(items)
            raise self.failure
        self.lines, self.sent = ENCODER.encode_lines(items), 0
        self._attempt(self._send)

    def confirm(self) -> None:
        if self.failure is not None:
            raise self.failure
        self._attempt(self._make_safe)

    def unsent(self) -> bytes | None:
        end_of_whole_lines = self.lines.rfind(b"\n", 0, self.sent) + 1
        return self.lines[end_of_whole_lines:]

    def _attempt(self, step: Callable[[], None]) -> None:
        try:
            step()
        except OSError as error:
            self.failure = _failure(self.name, error)
            raise self.failure from None
        except OutputBlocked as error:
            self.failure = error
            raise

    def _send(self) -> None:
        raise NotImplementedError

    def _make_safe(self) -> None:
        raise NotImplementedError


class _DiskSink(_LineSink):
    def __init__(self, name: str, file: BinaryIO) -> None:
        super().__init__(name)
        self.file, self.sync_has_failed = file, False

    def _send(self) -> None:
        while self.sent < len(self.lines):
            self.sent += os.write(self.file.fileno(), memoryview(self.lines)[self.sent :])

    def _make_safe(self) -> None:
        try:
            sync(self.file.fileno())
        except OSError:
            self.sync_has_failed = True  # a second try may succeed without the data
            raise

    def unsent(self) -> bytes | None:
        with contextlib.suppress(OSError):
            self._make_safe()
        return None if self.sync_has_failed else super().unsent()

    def close(self) -> None:
        with contextlib.suppress(OSError):  # a failure has been reported already
            self.file.close()


class _PipeSink(_LineSink):
    """A thread does all that can block, so that a reader who stalls cannot hold up an exit."""

    def __init__(
        self, name: str, open_file: Callable[[], BinaryIO], keep_waiting: Callable[[], bool]
    ) -> None:
        super().__init__(name)
        self.open_file, self.keep_waiting = open_file, keep_waiting
        self.requests: queue.SimpleQueue[Future[None] | None] = queue.SimpleQueue()
        threading.Thread(target=self._serve, name="output", daemon=True).start()

    def _send(self) -> None:
        done: Future[None] = Future()
        self.requests.put(done)
        while not wait([done], LOOK_EVERY).done:
            if not self.keep_waiting():
                raise OutputBlocked(f"cannot write {self.name}: nothing reads from it")
        done.result()

    _make_safe = _send  # with nothing left to send, it waits only for the pipe to be open

    def _serve(self) -> None:
        with contextlib.ExitStack() as resources:
            file = None
            while (done := self.requests.get()) is not None:
                try:
                    file = file or resources.enter_context(self.open_file())
                    self._write_lines(file)
                    done.set_result(None)
                except OSError as error:
                    done.set_exception(error)

    def _write_lines(self, file: BinaryIO) -> None:
        if file.isatty() and not self.sent:
            self.lines = for_terminal(self.lines)
        while self.sent < len(self.lines) and self.failure is None:
            # Whole lines where they fit, so that giving up leaves the reader no half of one.
            limit = self.sent + PIPE_WRITE
            end = self.lines.rfind(b"\n", self.sent, limit) + 1 or limit
            self.sent += os.write(file.fileno(), self.lines[self.sent : end])

    def close(self) -> None:
        self.requests.put(None)


def _mend_last_line(path: str) -> None:
    """Drops a line of ours that a crash cut short, since the replay writes it again, whole."""
    with open(path, "r+b") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 1, 0))
        if file.read(1) in (b"", b"\n"):
            return
        file.seek(max(size - LONGEST_LINE, 0))
        _, _, last_line = file.read().rpartition(b"\n")
        if OUR_LINES_START.startswith(last_line[: len(OUR_LINES_START)]):
            file.truncate(size - len(last_line))
        else:  # another program's line, which ours must not join
            file.write(b"\n")
