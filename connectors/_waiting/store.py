"""The join's tables, whose older entries go to FILE.waiting, or to a temporary file."""

import contextlib
import logging
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path

from stream_perceptron._errors import StateError
from stream_perceptron._monitor.status import Gauge
from stream_perceptron._state.companions import WAITING, beside, database_files
from stream_perceptron._state.marks import StoreMark
from stream_perceptron._state.waiting import TABLES, Entries
from stream_perceptron.connectors._stores.database import bytes_on_disk, connect, naming_failures

from .disk import DiskTable
from .spilling import SpillingTable

log = logging.getLogger("stream_perceptron")

# The entries and bytes that one table keeps in memory. Every checkpoint has to copy that much.
LIMITS, LIMITS_WITHOUT_A_STATE = (100_000, 8 * 2**20), (200_000, 96 * 2**20)
MORE_ON_A_FULL_DISK = 4  # times as much
WRITTEN_AT_ONCE = 8000  # entries; requests wait meanwhile
TRIMMED_AT_ONCE = 2 * WRITTEN_AT_ONCE  # more, so that trimming catches up
RETRY_AFTER = 2.0  # seconds after a failed write

KeptMarks = Callable[[], list[StoreMark] | None]


class WaitingStore:
    """`kept_marks` gives the marks of all checkpoints on disk, or None while those are unknown."""

    def __init__(self, state: Path | None = None) -> None:
        self._state, self._path = state, None if state is None else beside(state, WAITING)
        self._name = str(self._path or "the temporary file of waiting events")
        self.kept_marks: KeptMarks = self._own_marks if state is None else lambda: None
        self._connection: sqlite3.Connection | None = None
        self._disks = {name: DiskTable(name, self._database, self._name) for name in TABLES}
        limits = LIMITS_WITHOUT_A_STATE if state is None else LIMITS
        self._tables = {
            name: SpillingTable(disk, self._spill, *limits) for name, disk in self._disks.items()
        }
        self._retry_at = 0.0
        self._failure: StateError | None = None  # of the last write

    def table(self, name: str) -> SpillingTable:
        return self._tables[name]

    def gauges(self) -> list[Gauge]:
        return [("waiting_store_bytes", {}, bytes_on_disk(self._path))] if self._path else []

    def _database(self) -> sqlite3.Connection:
        if self._connection is None:
            self._connection = connect(self._path, like=self._state)
        return self._connection

    def _spill(self, table: SpillingTable) -> None:
        """Called in the middle of an event, so a failure leaves the entries in memory."""
        if time.monotonic() < self._retry_at:
            return
        try:
            with naming_failures(f"cannot write {self._name}"):
                if self._connection is not None:
                    self._trim()
                table.write_oldest(WRITTEN_AT_ONCE)
        except StateError as error:
            if self._failure is None:
                log.error("%s; the events wait in memory meanwhile", error)
            self._failure, self._retry_at = error, time.monotonic() + RETRY_AFTER
        else:
            self._failure = None

    def check_room(self) -> None:
        """Ends the run between two batches, before a full disk fills the memory too."""
        if self._failure is None:
            return
        if any(table.fullness() > MORE_ON_A_FULL_DISK for table in self._tables.values()):
            raise self._failure

    def _trim(self) -> None:
        if (marks := self.kept_marks()) is None:
            return
        for name, disk in self._disks.items():
            if disk.exists():
                needed = [mark.tables[name] for mark in marks if name in mark.tables]
                disk.trim(needed, TRIMMED_AT_ONCE)

    def _own_marks(self) -> list[StoreMark]:
        return [StoreMark({name: disk.mark() for name, disk in self._disks.items()})]

    def dump(self) -> tuple[dict[str, Entries], StoreMark | None]:
        marks = {name: disk.mark() for name, disk in self._disks.items()}
        marks = {name: mark for name, mark in marks.items() if mark.spans}
        in_memory = {name: table.items() for name, table in self._tables.items()}
        return in_memory, StoreMark(marks) if marks else None

    def restore(self, in_memory: dict[str, Entries], mark: StoreMark | None) -> None:
        self.check(mark)
        marks = mark.tables if mark else {}
        with naming_failures(f"cannot read {self._name}"):
            for name, table in self._tables.items():
                table.restore(in_memory.get(name, []), marks.get(name))

    def check(self, mark: StoreMark | None) -> None:
        """Refuses a checkpoint whose waiting events are not all here."""
        if mark is None or not mark.total:
            return
        needs = f"{self._state} keeps {mark.total:,} waiting events and labels in {self._name}"
        if self._path is None or not self._path.exists():
            raise StateError(
                f"{needs}, which is missing: put it back, "
                "or `export` the model to go on without them"
            )
        with naming_failures(f"{needs}, which cannot be read"):
            for name, table in mark.tables.items():
                disk = self._disks.get(name)
                if table.count and not (disk and disk.has_all_of(table)):
                    raise StateError(
                        f"{needs}, but that store is another state's, or from another time: "
                        "restore the two from one backup"
                    )

    def close(self) -> None:
        """Removes the file if no checkpoint needs it."""
        if self._connection is None:
            return
        self._connection.close()
        marks = self.kept_marks()
        if self._path and marks is not None and not any(mark.total for mark in marks):
            with contextlib.suppress(OSError):
                for path in database_files(self._path):
                    path.unlink(missing_ok=True)
