"""Keeps checkpoints in a file, and earlier versions of it if asked to."""

import contextlib
import logging
import os
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from stream_perceptron._errors import StateError
from stream_perceptron._monitor.status import Gauge
from stream_perceptron._state.checkpoint import Checkpoint, pack_checkpoint
from stream_perceptron._state.companions import INBOX, WAITING, Needs, beside, needs_of
from stream_perceptron._state.file import WriterLock, read_file, write_atomically
from stream_perceptron._state.marks import StoreMark
from stream_perceptron._state.versions import Versions

from .store import Progress, Store

log = logging.getLogger("stream_perceptron")


class Keeping(NamedTuple):
    versions: int
    every: float  # seconds


class FileStore(Store):
    """The loop pauses only to copy a checkpoint. A thread writes the copy."""

    keeps_state = True

    def __init__(self, path: Path, every: float, keeping: Keeping | None = None) -> None:
        self.path, self.keeping, self.versions = path, keeping, Versions(path)
        self.every = every if keeping is None else min(every, keeping.every)
        self.resources = contextlib.ExitStack()
        self.lock = self.resources.enter_context(WriterLock(path))
        self.writer = self.resources.enter_context(ThreadPoolExecutor(1, "checkpoint"))
        self.staged = bytearray()
        self.writing: Future[None] | None = None
        self.tried_at = time.monotonic()  # when a checkpoint was last due
        self.safe_at = self.tried_at  # all that the run did before this is in the file
        self.is_new = not path.exists()
        self.is_outdated = self.is_new  # the file lacks the last snapshot, changed or not
        self.failures, self.is_failing = 0, False
        self.is_urgent = False  # the next checkpoint is due at once, and the loop waits for it
        # What the state and its versions need of the files beside them, or None if that is
        # unknown. A run only moves on, so this also covers a checkpoint that is being written.
        self.needs: list[Needs] | None = None
        self.needs_by_version: dict[Path, list[Needs]] = {}
        # By the wall clock, so that restarts do not put the next version off.
        kept = self.versions.oldest_first()
        self.kept_at = kept[-1].saved_at.timestamp() if kept else 0.0

    def load(self) -> Checkpoint | None:
        if self.is_new:
            return None
        checkpoint = read_file(self.path)
        if self.keeping is not None and not self.kept_at:  # so that this run can be undone
            self._keep_version()
        self._find_needs(self.path.read_bytes)
        return checkpoint

    def is_due(self, progress: Progress) -> bool:
        if not self._last_write_has_ended(wait=progress.is_final):
            return False
        if progress.is_final or self.is_urgent:
            return True
        now, was_new, self.is_new = time.monotonic(), self.is_new, False
        # Offsets taken at the start, such as the latest, would be different after a crash.
        if was_new and progress.has_changed:
            return True
        if now - self.tried_at < self.every:
            return False
        self.tried_at = now
        self._check_lock()
        if progress.has_changed or self.is_outdated:
            return True
        self.safe_at = now
        self.writing = self.writer.submit(self._keep_version_if_due)
        return False

    def save_before_the_next_event(self) -> None:
        self.is_urgent = True

    def kept_marks(self) -> list[StoreMark] | None:
        needs = self.needs  # the writing thread may set it meanwhile
        return None if needs is None else [mark for _, mark in needs if mark is not None]

    def finish_writing(self) -> None:
        self._last_write_has_ended(wait=True)

    def _last_write_has_ended(self, wait: bool) -> bool:
        if self.writing is None:
            return True
        if not (wait or self.writing.done()):
            return False
        error, self.writing = self.writing.exception(), None
        self.is_outdated = self.is_failing = error is not None
        if error is not None:
            log.error("%s; the last good checkpoint stands", error)
            self.failures += 1
        return True

    def _check_lock(self) -> None:
        if self.lock.is_lost():
            raise StateError(
                f"lost the lock on {self.path}: its lock file or its folder was removed, and "
                "another trainer may be writing it"
            )

    def stage(self, checkpoint: Checkpoint, new_counts: Counter[str]) -> None:
        self.staged = pack_checkpoint(checkpoint)

    def commit(self, is_final: bool) -> None:
        # However slow a snapshot is, learning gets its interval before the next.
        self.tried_at = time.monotonic()
        is_urgent, self.is_urgent, self.is_new = self.is_urgent, False, False
        if is_final and self.lock.is_lost():
            self._write_aside()
        elif is_final or is_urgent:
            self._write(is_final)
        else:
            self.writing = self.writer.submit(self._write, is_final)

    def _write(self, is_final: bool) -> None:
        packed, self.staged, taken_at = self.staged, bytearray(), self.tried_at
        self._check_lock()
        try:
            write_atomically(self.path, packed)
        except StateError:
            self.needs = None  # either checkpoint may be the one on disk
            raise
        self.safe_at = taken_at
        if is_final and self.keeping is not None:
            self._keep_version()
        else:
            self._keep_version_if_due()
        self._find_needs(lambda: packed)

    def _find_needs(self, read_state: Callable[[], bytes | bytearray]) -> None:
        if any(beside(self.path, suffix).exists() for suffix in (WAITING, INBOX)):
            try:
                self.needs = needs_of(read_state()) + self._needs_of_versions()
            except OSError:  # nothing is trimmed while a version is unreadable
                self.needs = None

    def _needs_of_versions(self) -> list[Needs]:
        """Reads each version only once, since a version never changes."""
        known, self.needs_by_version = self.needs_by_version, {}
        for path in (version.path for version in self.versions.oldest_first()):
            # A version that is damaged or gone can never be rolled back to, and needs nothing.
            with contextlib.suppress(ValueError, FileNotFoundError):
                self.needs_by_version[path] = known.get(path) or needs_of(path.read_bytes())
        return [needs for several in self.needs_by_version.values() for needs in several]

    def _write_aside(self) -> None:
        """The state may be another trainer's by now, but our work need not be lost."""
        aside = self.path.with_name(f"{self.path.name}.rescued-{os.getpid()}")
        write_atomically(aside, self.staged, like=self.path)
        raise StateError(f"lost the lock on {self.path}, so this run was saved to {aside}")

    def _keep_version_if_due(self) -> None:
        if self.keeping is not None and time.time() - self.kept_at >= self.keeping.every:
            self._keep_version()

    def _keep_version(self) -> None:
        """The state itself is safe by now, so a failure here ends nothing."""
        assert self.keeping is not None
        try:
            self.versions.keep_present()
            self.versions.drop_all_but(self.keeping.versions)
            self.kept_at = time.time()
        except StateError as error:
            log.error("%s", error)
            self.failures += 1

    def counts(self) -> Counter[str]:
        return Counter(checkpoint_failures=self.failures)

    def gauges(self) -> list[Gauge]:
        return [
            ("checkpoint_age_seconds", {}, time.monotonic() - self.safe_at),
            ("checkpoint_interval_seconds", {}, self.every),
            ("checkpoint_failing", {}, self.is_failing),
        ]

    def close(self) -> None:
        self.resources.close()
