"""Keeps checkpoints in a file."""

import contextlib
import logging
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from stream_perceptron._monitor.status import Gauge
from stream_perceptron._state.checkpoint import Checkpoint, pack_checkpoint
from stream_perceptron._state.file import read_file, write_atomically, writer_lock

from .store import Progress, Store

log = logging.getLogger("stream_perceptron")


class FileStore(Store):
    """The loop pauses only to take a copy; a thread writes it."""

    keeps_state = True

    def __init__(self, path: Path, every: float) -> None:
        self.path, self.every = path, every
        self.resources = contextlib.ExitStack()
        self.resources.enter_context(writer_lock(path))
        self.writer = self.resources.enter_context(ThreadPoolExecutor(1, "checkpoint"))
        self.staged = bytearray()
        self.writing: Future[None] | None = None
        self.tried_at = self.safe_at = time.monotonic()
        self.is_new = self.is_outdated = not path.exists()
        self.failures = 0

    def load(self) -> Checkpoint | None:
        return None if self.is_new else read_file(self.path)

    def is_due(self, progress: Progress) -> bool:
        if not self._last_write_has_ended(wait=progress.is_final):
            return False
        if progress.is_final:
            return True
        now, was_new, self.is_new = time.monotonic(), self.is_new, False
        # Offsets taken at the start, such as the latest, would be different after a crash.
        if was_new and progress.has_changed:
            return True
        if now - self.tried_at < self.every:
            return False
        self.tried_at = now
        if progress.has_changed or self.is_outdated:
            return True
        self.safe_at = now
        return False

    def _last_write_has_ended(self, wait: bool) -> bool:
        if self.writing is None:
            return True
        if not (wait or self.writing.done()):
            return False
        error, self.writing = self.writing.exception(), None
        self.is_outdated = error is not None
        if error is not None:
            log.error("%s; the last good checkpoint stands", error)
            self.failures += 1
        return True

    def stage(self, checkpoint: Checkpoint, new_counts: Counter[str]) -> None:
        self.staged = pack_checkpoint(checkpoint)

    def commit(self, is_final: bool) -> None:
        packed, self.staged = self.staged, bytearray()
        # However slow a snapshot is, learning gets its interval before the next.
        self.tried_at = time.monotonic()
        if is_final:
            self._write(packed, self.tried_at)
        else:
            self.writing = self.writer.submit(self._write, packed, self.tried_at)

    def _write(self, packed: bytearray, taken_at: float) -> None:
        write_atomically(self.path, packed)
        self.safe_at = taken_at

    def counts(self) -> Counter[str]:
        return Counter(checkpoint_failures=self.failures)

    def gauges(self) -> list[Gauge]:
        return [
            ("checkpoint_age_seconds", {}, time.monotonic() - self.safe_at),
            ("checkpoint_interval_seconds", {}, self.every),
        ]

    def close(self) -> None:
        self.resources.close()
