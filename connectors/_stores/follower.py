"""Reads a state that someone else writes: a trainer's file, or a group's topic."""

import contextlib
import logging
import os
import time
from typing import Any, Protocol

from stream_perceptron import _state
from stream_perceptron._errors import ConnectorError, StateError
from stream_perceptron.connectors._kafka.settings import KafkaOptions, is_kafka
from stream_perceptron.connectors._loop.run import Run

from .file import Store

log = logging.getLogger("stream_perceptron")

LOOK_EVERY = 1.0


class SavedState(Protocol):
    def version(self) -> object:
        """Changes when the state does."""

    def read(self) -> dict[str, Any]: ...

    def close(self) -> None: ...


class _File:
    def __init__(self, path: _state.StatePath) -> None:
        self.path = path

    def version(self) -> object:
        with contextlib.suppress(OSError):
            status = os.stat(self.path)
            return status.st_ino, status.st_mtime_ns, status.st_size
        return None

    def read(self) -> dict[str, Any]:
        return _state.read(self.path)

    def close(self) -> None:
        pass


def open_state(location: _state.StatePath, options: KafkaOptions) -> SavedState:
    if is_kafka(location):
        from stream_perceptron.connectors._kafka.group.mixing import GroupModel

        return GroupModel(str(location), options)
    return _File(location)


def read_state(location: _state.StatePath, options: KafkaOptions) -> dict[str, Any]:
    with contextlib.closing(open_state(location, options)) as saved:
        return saved.read()


class Follower(Store):
    """Keeps a model that does not learn equal to the saved one."""

    def __init__(self, location: _state.StatePath, options: KafkaOptions) -> None:
        self.name, self.saved = str(location), open_state(location, options)

    def open(self, run: Run) -> None:
        self.version, self.looked_at = self.saved.version(), time.monotonic()
        self._load(run)

    def tick(self, run: Run) -> None:
        if time.monotonic() - self.looked_at < LOOK_EVERY:
            return
        try:
            if (version := self.saved.version()) != self.version:
                self.version = version
                self._load(run)
        except (StateError, ConnectorError) as error:
            log.error("%s; keeping the model at hand", error)
        self.looked_at = time.monotonic()

    def _load(self, run: Run) -> None:
        model = _state.restore_model(self.saved.read(), self.name)
        _state.check_same(_state.dump_settings(model), _state.dump_settings(run.model), self.name)
        run.replace_model(model._dump())

    def close(self) -> None:
        self.saved.close()
