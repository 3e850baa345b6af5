"""The inbox's records on disk, in the order in which the run takes them."""

import secrets
from pathlib import Path
from typing import NamedTuple

import msgspec
from crc32c import crc32c

from stream_perceptron._state.envelope import refusing_damage
from stream_perceptron.connectors._stores.database import connect, naming_failures

SCHEMA = """
CREATE TABLE IF NOT EXISTS log (id, first);
CREATE TABLE IF NOT EXISTS entries (
    stop INTEGER PRIMARY KEY, time, clock, holds_labels, checksum, records
);
"""


class Entry(NamedTuple):
    """The events, or the labels, that shared one sync. Records are numbered through all entries."""

    start: int
    time: float  # of their arrival
    clock: float | None  # the join's at that moment, which runs on while nothing comes
    holds_labels: bool
    records: list[bytes]

    @property
    def stop(self) -> int:
        return self.start + len(self.records)


class Log:
    """Holds the records numbered from `first` to before `end`."""

    def __init__(self, path: Path, like: Path) -> None:
        self.path = path
        with naming_failures(f"cannot open {path}"):
            self._database = database = connect(path, like, shrinks=True)
            with database:
                database.executescript(SCHEMA)
                if not database.execute("SELECT 1 FROM log").fetchall():
                    database.execute("INSERT INTO log VALUES (?, 0)", (secrets.token_hex(8),))
            [(self.id, self.first)] = database.execute("SELECT id, first FROM log")
            [(last,)] = database.execute("SELECT max(stop) FROM entries")
        self.end: int = last or self.first

    def append(self, entries: list[Entry]) -> None:
        """Returns once they are safe, or raises StateError and has kept none."""
        rows = []
        for entry in entries:
            packed = msgspec.msgpack.encode(entry.records)
            header = entry.stop, entry.time, entry.clock, entry.holds_labels
            rows.append((*header, crc32c(packed), packed))
        with naming_failures(f"cannot write {self.path}"), self._database as database:
            database.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?)", rows)
        self.end = entries[-1].stop

    def read(self, start: int) -> Entry:
        """The records from the number `start`, which is before `end`, to the end of their entry."""
        query = "SELECT * FROM entries WHERE stop > ? ORDER BY stop LIMIT 1"
        with naming_failures(f"cannot read {self.path}"), refusing_damage(str(self.path)):
            [row] = self._database.execute(query, (start,))
            stop, time, clock, holds_labels, checksum, packed = row
            if crc32c(packed) != checksum:
                raise ValueError(f"record {start + 1} fails its checksum")
            records = msgspec.msgpack.decode(packed, type=list[bytes])[start - stop :]
        return Entry(stop - len(records), time, clock, bool(holds_labels), records)

    def trim(self, first: int) -> None:
        with naming_failures(f"cannot trim {self.path}"), self._database as database:
            database.execute("DELETE FROM entries WHERE stop <= ?", (first,))
            database.execute("UPDATE log SET first = ?", (first,))
        self.first = first

    def close(self) -> None:
        self._database.close()
