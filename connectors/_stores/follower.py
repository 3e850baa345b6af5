"""Reads a state that someone else writes: a trainer's file, or a group's topic."""

import contextlib
import logging
import os
import time
from collections import Counter
from collections.abc import Mapping
from typing import Any, Protocol

from stream_perceptron._errors import ConnectorError, StateError
from stream_perceptron._model import LinearModel, internals
from stream_perceptron._monitor.status import Gauge
from stream_perceptron._state.checkpoint import Checkpoint
from stream_perceptron._state.file import StatePath, read_file
from stream_perceptron._state.model import dump_model, restore_model
from stream_perceptron._state.settings import adopt_settings, dump_settings

from .store import Progress, Store

log = logging.getLogger("stream_perceptron")

LOOK_EVERY = 1.0  # seconds between looks at whether the state has changed


class StateReader(Protocol):
    def version(self) -> object:
        """Changes when the state does."""

    def read(self) -> Checkpoint: ...

    def close(self) -> None: ...


class FileReader:
    def __init__(self, path: StatePath) -> None:
        self.path = path

    def version(self) -> object:
        with contextlib.suppress(OSError):
            status = os.stat(self.path)
            return status.st_ino, status.st_mtime_ns, status.st_size
        return None

    def read(self) -> Checkpoint:
        return read_file(self.path)

    def close(self) -> None:
        pass


class Follower(Store):
    """Gives the saved model whenever it changes, and keeps nothing.

    The model gets `own_settings` each time. Given a model to be `like`, they are the settings in
    which that differs from the state at the start.
    """

    def __init__(
        self,
        reader: StateReader,
        transform: str | None,
        own_settings: Mapping[str, Any] | None = None,
        like: LinearModel | None = None,
        follows: bool = True,
    ) -> None:
        self.reader, self.own_settings, self.like = reader, own_settings, like
        self.follows = follows  # or the state is read only once
        self.transform = transform  # the name of the one that this process applies
        self.version, self.looked_at = reader.version(), time.monotonic()
        self.is_stale, self.failures = False, 0
        self.saved_at: float | None = None  # of the state that was last given

    def load(self) -> Checkpoint:
        checkpoint = self.reader.read()
        name = checkpoint.name
        checkpoint.input.check_transform(self.transform, name)
        model = restore_model(checkpoint.model, name, heir=self.like)
        if self.own_settings is None and self.like is not None:
            saved, wanted = dump_settings(model), dump_settings(self.like)
            adopt_settings(model, self.like, name)
            arguments = self.like._settings()
            self.own_settings = {k: v for k, v in arguments.items() if saved[k] != wanted[k]}
        try:
            internals.change_settings(model, self.own_settings or {})
        except ValueError as error:
            raise StateError(f"{name}: {error}") from None
        self.saved_at = checkpoint.saved_at
        return Checkpoint(
            name=name, model=dump_model(model), input=checkpoint.input, entities=checkpoint.entities
        )

    def poll(self, progress: Progress) -> Checkpoint | None:
        if progress.is_final or not self.follows:
            return None
        if time.monotonic() - self.looked_at < LOOK_EVERY:
            return None
        try:
            if (version := self.reader.version()) == self.version:
                return None
            self.version = version
            checkpoint = self.load()
            self.is_stale = False
            return checkpoint
        except (StateError, ConnectorError) as error:
            log.error("%s; keeping the model at hand", error)
            self.is_stale, self.failures = True, self.failures + 1
            return None
        finally:
            self.looked_at = time.monotonic()

    def counts(self) -> Counter[str]:
        return Counter(follow_failures=self.failures)

    def gauges(self) -> list[Gauge]:
        gauges: list[Gauge] = [("following", {}, not self.is_stale)]
        if self.saved_at is not None:
            gauges.append(("model_age_seconds", {}, max(time.time() - self.saved_at, 0)))
        return gauges

    def close(self) -> None:
        self.reader.close()
