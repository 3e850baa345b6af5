"""The files beside a state file, and what a checkpoint needs of them."""

from pathlib import Path
from typing import NamedTuple

import msgspec

from .envelope import HEADER
from .marks import StoreMark
from .positions import Positions

DRAFT, LOCK, VERSIONS, WAITING, INBOX = ".tmp", ".lock", ".versions", ".waiting", ".inbox"


def beside(state: Path, suffix: str) -> Path:
    """Beside the file itself, if the state is named through a link."""
    real = state.resolve()
    return real.with_name(real.name + suffix)


def database_files(path: Path) -> list[Path]:
    return [path.with_name(path.name + suffix) for suffix in ("-wal", "-shm", "")]


def all_files(state: Path) -> list[Path]:
    databases = [*database_files(beside(state, WAITING)), *database_files(beside(state, INBOX))]
    return [state, *(beside(state, suffix) for suffix in (DRAFT, LOCK, VERSIONS)), *databases]


class Needs(NamedTuple):
    positions: Positions  # the inbox keeps its records from here on
    mark: StoreMark | None


class _Waiting(msgspec.Struct):
    store: StoreMark | None = None


class _Run(msgspec.Struct):
    positions: Positions = {}
    waiting: _Waiting | None = None
    before_last_line: bytes | None = None


class _Body(msgspec.Struct):
    run: _Run | None = None


def needs_of(packed: bytes | bytearray) -> list[Needs]:
    """Of a state and of the checkpoint within it, without decoding the model. Raises ValueError."""
    run = msgspec.msgpack.decode(memoryview(packed)[HEADER.size :], type=_Body).run or _Run()
    own = Needs(run.positions, run.waiting.store if run.waiting else None)
    return [own, *needs_of(run.before_last_line)] if run.before_last_line else [own]
