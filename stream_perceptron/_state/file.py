"""A state file: read whole, and replaced atomically by one writer at a time."""

import contextlib
import os
import time
from dataclasses import replace
from pathlib import Path
from typing import Self

from stream_perceptron._disk import sync
from stream_perceptron._errors import StateError

from .checkpoint import Checkpoint, unpack_checkpoint
from .companions import DRAFT, LOCK, beside
from .envelope import MAGIC

StatePath = str | os.PathLike[str]

WAIT_FOR_READERS = 5.0  # seconds


def read_file(path: StatePath) -> Checkpoint:
    try:
        with open(path, "rb", buffering=0) as file:
            # A huge file of another kind is refused unread.
            is_ours = file.read(len(MAGIC)) == MAGIC
            file.seek(0)
            packed = file.read() if is_ours else b""
            saved_at = os.fstat(file.fileno()).st_mtime
    except OSError as error:
        raise StateError(f"cannot read the state {path}: {error.strerror}") from None
    return replace(unpack_checkpoint(packed, str(path)), saved_at=saved_at)


class WriterLock:
    """Held by the one process that may write the state. The system frees it after a crash."""

    def __init__(self, path: Path) -> None:
        import filelock

        if not path.parent.is_dir():
            raise StateError(f"cannot write the state {path}: its folder does not exist")
        if path.exists() and not path.is_file():  # a rename would replace a device or a pipe
            raise StateError(f"cannot write the state {path}: it is not a regular file")
        self._path = beside(path, LOCK)
        self._lock = filelock.FileLock(self._path, blocking=False, thread_local=False)
        try:
            self._lock.acquire()
            self._identity = os.stat(self._path)
        except filelock.Timeout:
            raise StateError(f"{path} is in use: another trainer is writing it") from None
        except OSError as error:
            raise StateError(f"cannot write the state {path}: {error.strerror}") from None

    def is_lost(self) -> bool:
        """A lock on a file that was deleted keeps nobody out."""
        try:
            return not os.path.samestat(os.stat(self._path), self._identity)
        except FileNotFoundError:
            return True
        except OSError:  # the disk is in trouble, which the next write will report
            return False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()


def write_atomically(path: Path, packed: bytes | bytearray, like: Path | None = None) -> None:
    """Needs the writer's lock, which is why the draft can have a fixed name.

    The file keeps its permissions, or takes those of `like`.
    """
    target = path.resolve()
    draft, like = beside(target, DRAFT), like or target
    try:
        with draft.open("wb") as file:
            if like.exists():
                draft.chmod(like.stat().st_mode & 0o777)
            file.write(packed)
            file.flush()
            sync(file.fileno())
        _replace(draft, target)
        if os.name == "posix":  # the rename is durable only once its folder is
            folder = os.open(target.parent, os.O_RDONLY)
            try:
                sync(folder)
            finally:
                os.close(folder)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise StateError(f"cannot write the state {path}: {error.strerror}") from None


def _replace(draft: Path, target: Path) -> None:
    """Windows refuses while a reader has the target open, which ours do only for a moment."""
    deadline = time.monotonic() + WAIT_FOR_READERS
    while True:
        try:
            os.replace(draft, target)
            return
        except PermissionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.02)
