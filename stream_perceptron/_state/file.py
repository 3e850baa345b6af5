"""A state file: read whole, and replaced atomically by one writer at a time."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from stream_perceptron._errors import StateError

from .checkpoint import Checkpoint, unpack_checkpoint
from .envelope import MAGIC

StatePath = str | os.PathLike[str]


def read_file(path: StatePath) -> Checkpoint:
    try:
        with open(path, "rb", buffering=0) as file:
            # A huge file of another kind is refused unread.
            is_ours = file.read(len(MAGIC)) == MAGIC
            file.seek(0)
            packed = file.read() if is_ours else b""
    except OSError as error:
        raise StateError(f"cannot read the state {path}: {error.strerror}") from None
    return unpack_checkpoint(packed, str(path))


@contextlib.contextmanager
def writer_lock(path: Path) -> Iterator[None]:
    """Held by the one process that may write the state. The system frees it after a crash."""
    import filelock

    if not path.parent.is_dir():
        raise StateError(f"cannot write the state {path}: its folder does not exist")
    if path.exists() and not path.is_file():  # a rename would replace a device or a pipe
        raise StateError(f"cannot write the state {path}: it is not a regular file")
    lock = filelock.FileLock(f"{path.resolve()}.lock", blocking=False, thread_local=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise StateError(f"{path} is in use: another trainer is writing it") from None
    except OSError as error:
        raise StateError(f"cannot write the state {path}: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()


def write_atomically(path: Path, packed: bytes | bytearray) -> None:
    """Needs the writer's lock, which is why the draft can have a fixed name."""
    target = path.resolve()
    draft = target.with_name(target.name + ".tmp")
    try:
        with draft.open("wb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode & 0o777)
            file.write(packed)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
        if os.name == "posix":  # the rename is durable only once its folder is
            folder = os.open(target.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise StateError(f"cannot write the state {path}: {error.strerror}") from None
