"""Earlier versions of a state file, in a folder beside it."""

import datetime
import re
from pathlib import Path
from typing import Any, NamedTuple

from stream_perceptron._errors import StateError

from . import envelope
from .companions import VERSIONS, beside
from .file import write_atomically

NAME = re.compile(r"(\d+)-(\d{8}T\d{6}\.\d{6}Z)\.state")
MOST_IDLE_GROWTH = 2**16  # bytes by which a run with no input can change a state's size


class KeptVersion(NamedTuple):
    number: int
    saved_at: datetime.datetime
    path: Path


class Versions:
    """A version is a whole state file. Adding or dropping one needs the writer's lock."""

    def __init__(self, state: Path) -> None:
        self.state = state.resolve()
        self.folder = beside(state, VERSIONS)

    def oldest_first(self) -> list[KeptVersion]:
        versions = []
        for path in self.folder.glob("*.state"):
            if found := NAME.fullmatch(path.name):
                saved_at = datetime.datetime.fromisoformat(found[2])
                versions.append(KeptVersion(int(found[1]), saved_at, path))
        return sorted(versions)

    def keep_present(self) -> KeptVersion:
        """Copies the state, unless the newest version has learned just the same."""
        versions = self.oldest_first()
        try:
            # Otherwise a trainer that keeps restarting would push out every good version.
            if versions and _have_same_work(self.state, versions[-1].path):
                return versions[-1]
            number = versions[-1].number + 1 if versions else 1
            saved_at = datetime.datetime.fromtimestamp(self.state.stat().st_mtime, datetime.UTC)
            path = self.folder / f"{number}-{saved_at:%Y%m%dT%H%M%S.%fZ}.state"
            self.folder.mkdir(exist_ok=True)
            write_atomically(path, self.state.read_bytes(), like=self.state)
        except OSError as error:
            raise StateError(f"cannot keep a version in {self.folder}: {error.strerror}") from None
        return KeptVersion(number, saved_at, path)

    def drop_all_but(self, count: int) -> None:
        try:
            drafts = list(self.folder.glob("*.state.tmp"))  # left by a kill
            for path in drafts + [version.path for version in self.oldest_first()[:-count]]:
                path.unlink(missing_ok=True)
        except OSError as error:
            raise StateError(f"cannot drop a version in {self.folder}: {error.strerror}") from None

    def make_present(self, version: KeptVersion) -> KeptVersion | None:
        """Returns the version that keeps the replaced state. A kill leaves the old or the new."""
        replaced = self.keep_present() if self.state.exists() else None
        write_atomically(self.state, version.path.read_bytes(), like=version.path)
        return replaced


def _have_same_work(one: Path, other: Path) -> bool:
    if abs(one.stat().st_size - other.stat().st_size) > MOST_IDLE_GROWTH:
        return False
    try:
        return _work_in(one) == _work_in(other)
    except StateError:  # a damaged file is like no other
        return False


def _work_in(path: Path) -> bytearray:
    """A state, less what changes in a run with no input: the clocks, and why the run ended."""
    body = envelope.unpack(path.read_bytes(), str(path), dict[str, Any])
    body.pop("times", None)
    if run := body.get("run"):
        run["stopped"] = None
        if run.get("waiting"):
            run["waiting"]["clock"] = None
    return envelope.pack(body)
