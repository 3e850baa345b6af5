"""SQLite, as the store of waiting events and the inbox's log both use it."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from stream_perceptron._errors import StateError
from stream_perceptron._state.companions import database_files

SETTINGS = """
PRAGMA page_size = 8192;
PRAGMA auto_vacuum = {};
PRAGMA journal_mode = WAL;  -- a backup can read while the trainer writes
PRAGMA synchronous = FULL;  -- a commit survives a loss of power
PRAGMA fullfsync = ON;  -- on macOS too
PRAGMA secure_delete = OFF;  -- some builds would write each deleted page again
PRAGMA cache_size = -16000;  -- 16 MB
PRAGMA journal_size_limit = 67108864;  -- 64 MiB
"""


def connect(path: Path | None, like: Path | None, shrinks: bool = False) -> sqlite3.Connection:
    """Without a path the database is temporary. A new file gets the permissions of `like`.

    A file that `shrinks` gives the room of deleted rows back, instead of keeping it for new rows.
    """
    if path is not None and not path.exists() and like is not None and like.exists():
        path.touch(like.stat().st_mode & 0o777)
    connection = sqlite3.connect(path or "", check_same_thread=False)
    try:
        connection.executescript(SETTINGS.format("FULL" if shrinks else "NONE"))
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def bytes_on_disk(path: Path) -> int:
    """Of a database and its write-ahead log, either of which may not exist."""
    total = 0
    for file in database_files(path):
        with contextlib.suppress(OSError):
            total += file.stat().st_size
    return total


@contextlib.contextmanager
def naming_failures(what: str) -> Iterator[None]:
    """`what` is such as "cannot read m.state.waiting"."""
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise StateError(f"{what}: {getattr(error, 'strerror', None) or error}") from None
