"""The older entries of one table of the join, in SQLite.

A row is never changed, so every checkpoint that is kept finds the table as it was:

- Each entry has a place, a number that is never used again, even after a kill or a rollback.
- A checkpoint lists the spans of places that are its own. Removing the oldest entry only moves the
  start of the first span.
- Any other change is a row of its own, which also takes a place, and counts only within the spans.

Entries are written in blocks, since a row costs more than its bytes do. The index of ids is split
into epochs of consecutive places, so that a write touches only the newest few megabytes of it. A
Bloom filter for each epoch says which epochs a lookup has to try.
"""

import secrets
import sqlite3
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import msgspec
from crc32c import crc32c

from stream_perceptron._errors import StateError
from stream_perceptron._state.envelope import refusing_damage
from stream_perceptron._state.marks import Span, TableMark
from stream_perceptron._state.waiting import Entries, Waiting, pack_waiting, unpack_waiting

from .spilling import Filters, checksum_of

# A row of the index is one integer: an epoch, the top bits of a checksum, and a place in the epoch.
HASH_BITS, EPOCH_BITS = 24, 18
BLOCK = 32  # entries
READ_AT_ONCE = 512  # places
CHANGE_BYTES = 200  # what a change takes in memory, besides its entry

SCHEMA = """
CREATE TABLE IF NOT EXISTS {0}_blocks (stop INTEGER PRIMARY KEY, checksum, entries);
CREATE TABLE IF NOT EXISTS {0}_changes (place, written, entry, PRIMARY KEY (place, written));
CREATE TABLE IF NOT EXISTS {0}_index (slot INTEGER PRIMARY KEY);
CREATE TABLE IF NOT EXISTS {0}_filters (epoch INTEGER PRIMARY KEY, bits);
CREATE TABLE IF NOT EXISTS {0}_spans (id INTEGER PRIMARY KEY, start, stop);
"""

_split_block = msgspec.msgpack.Decoder(list[msgspec.Raw]).decode
_unpack_item = msgspec.msgpack.Decoder(tuple[str, Waiting]).decode


class Found(NamedTuple):
    key: str
    entry: Waiting
    place: int


class DiskTable:
    """`database` gives the connection, which is made when it is first needed."""

    def __init__(self, name: str, database: Callable[[], sqlite3.Connection], where: str) -> None:
        self.name, self._database, self._where = name, database, where
        self._span_id = secrets.randbits(62)  # of what this process writes
        self._next_place: int | None = None  # None until the table has been opened
        self.filters = Filters(1 << EPOCH_BITS)
        self.count = 0
        self._spans: list[Span] = []
        self._head = 0  # the places before this one are gone
        self._changes: dict[int, bytes | None] = {}
        self.unwritten_bytes = 0  # roughly, what those changes take in memory
        self._front: OrderedDict[str, Found] = OrderedDict()  # the oldest entries, read ahead
        self._last_found: Found | None = None  # a `get` is often followed by a change

    # Reading

    def get(self, key: str) -> Waiting | None:
        found = self._find(key)
        return None if found is None else found.entry

    def _find(self, key: str) -> Found | None:
        if key in self._front:
            return self._front[key]
        if self._last_found is not None and self._last_found.key == key:
            return self._last_found
        checksum = checksum_of(key)
        for epoch in self.filters.epochs_with(checksum):
            first = _slot(epoch << EPOCH_BITS, checksum)
            query = f"SELECT slot FROM {self.name}_index WHERE slot >= ? AND slot < ?"
            for (slot,) in self._read(query, first, first + (1 << EPOCH_BITS)):
                place = (epoch << EPOCH_BITS) + slot - first
                for found in self._select(place, place + 1):
                    if found.key == key:
                        self._last_found = found
                        return found
        return None

    def oldest(self) -> tuple[str, Waiting]:
        while not self._front:
            self._read_ahead()
        key, entry, _ = next(iter(self._front.values()))
        return key, entry

    def _read_ahead(self) -> None:
        span = next((span for span in self._spans if span.stop > self._head), None)
        if span is None:
            raise StateError(f"{self._where} is damaged: it lacks {self.count:,} entries")
        start = max(span.start, self._head)
        stop = min(start + READ_AT_ONCE, span.stop)
        for found in self._select(start, stop):
            self._front[found.key] = found
        if not self._front:
            self._head = stop

    def newest(self) -> Iterator[tuple[str, Waiting]]:
        for span in reversed(self._live_spans()):
            for stop in range(span.stop, span.start, -READ_AT_ONCE):
                start = max(stop - READ_AT_ONCE, span.start)
                for key, entry, _ in reversed(self._select(start, stop)):
                    yield key, entry

    def _select(self, start: int, stop: int) -> list[Found]:
        """The entries that this run's history has at those places, each with its latest change."""
        if not self._holds(start):  # and so none of them, since callers stay within one span
            return []
        query = f"SELECT * FROM {self.name}_changes WHERE place >= ? AND place < ? ORDER BY 1, 2"
        rows = self._read(query, start, stop)
        written_changes = {place: entry for place, written, entry in rows if self._holds(written)}
        query = f"SELECT * FROM {self.name}_blocks WHERE stop > ? AND stop < ?"
        found = []
        with refusing_damage(self._where):
            for block_stop, checksum, block in self._read(query, start, stop + BLOCK):
                if crc32c(block) != checksum:
                    raise ValueError("a block fails its checksum")
                items = _split_block(block)
                block_start = block_stop - len(items)
                for place in range(max(start, block_start), min(stop, block_stop)):
                    key, entry = _unpack_item(items[place - block_start])
                    changes = self._changes if place in self._changes else written_changes
                    if place not in changes:
                        found.append(Found(key, entry, place))
                    elif (changed := changes[place]) is not None:
                        found.append(Found(key, unpack_waiting(changed), place))
        return found

    def _read(self, query: str, start: int, stop: int) -> list[Any]:
        try:
            return self._database().execute(query, (start, stop)).fetchall()
        except sqlite3.Error as error:
            raise StateError(f"cannot read {self._where}: {error}") from None

    def _holds(self, place: int) -> bool:
        for span in self._spans:
            if place < span.stop:
                return place >= span.start and place >= self._head
        return False

    # Changing

    def replace(self, key: str, entry: Waiting) -> None:
        place = self._to_change(key).place
        self._change(place, pack_waiting(entry))
        if key in self._front:
            self._front[key] = Found(key, entry, place)

    def pop(self, key: str) -> Waiting:
        _, entry, place = self._to_change(key)
        if key == next(iter(self._front), None):
            self._head = place + 1
            self._changes.pop(place, None)
        else:
            self._change(place, None)
        self._front.pop(key, None)
        self.count -= 1
        if not self.count:
            self.clear()
        return entry

    def _to_change(self, key: str) -> Found:
        found, self._last_found = self._find(key), None
        if found is None:
            raise KeyError(key)
        return found

    def _change(self, place: int, packed: bytes | None) -> None:
        self._changes[place] = packed
        self.unwritten_bytes += CHANGE_BYTES + len(packed or b"")

    def clear(self) -> None:
        self._head = self._spans[-1].stop if self._spans else 0
        self.count, self._last_found = 0, None
        self._changes, self.unwritten_bytes = {}, 0
        self._front.clear()

    # Writing

    def write(self, entries: Entries) -> None:
        """Appends the entries and writes the changes, or raises and leaves all as it was."""
        database, name, start = self._database(), self.name, self._open()
        places = range(start, start + len(entries))
        stop = places.stop + 1  # the changes take the last place
        blocks = []
        for at in range(0, len(entries), BLOCK):
            block = entries[at : at + BLOCK]
            packed = pack_waiting(block)
            blocks.append((start + at + len(block), crc32c(packed), packed))
        changes = [(place, stop - 1, entry) for place, entry in self._live_changes().items()]
        checksums = [checksum_of(key) for key, _ in entries]
        slots = sorted(map(_slot, places, checksums))
        filters = self.filters.add(checksums, [place >> EPOCH_BITS for place in places])
        with database:
            database.executemany(f"INSERT INTO {name}_blocks VALUES (?, ?, ?)", blocks)
            database.executemany(f"INSERT INTO {name}_index VALUES (?)", zip(slots))
            database.executemany(f"INSERT INTO {name}_changes VALUES (?, ?, ?)", changes)
            database.executemany(f"REPLACE INTO {name}_filters VALUES (?, ?)", filters.items())
            database.execute(
                f"INSERT INTO {name}_spans VALUES (?, ?, ?) "
                "ON CONFLICT (id) DO UPDATE SET stop = ?",
                (self._span_id, start, stop, stop),
            )
        self._spans = self._live_spans()
        if self._spans and self._spans[-1].id == self._span_id:
            start = self._spans.pop().start
        self._spans.append(Span(self._span_id, start, stop))
        self._next_place, self._changes, self.unwritten_bytes = stop, {}, 0
        self.count += len(entries)
        self.filters.drop_before(self._spans[0].start >> EPOCH_BITS)

    def trim(self, marks: Iterable[TableMark], most: int) -> None:
        """Deletes up to `most` places that none of the marks has. SQLite reuses their pages."""
        database, name = self._database(), self.name
        needed: dict[int, int] = {}  # by span, the first place that a mark has
        for span in (span for mark in marks for span in mark.spans):
            needed[span.id] = min(span.start, needed.get(span.id, span.start))
        needed.setdefault(self._span_id, 0)  # no checkpoint has seen this span yet
        with database:
            spans = f"SELECT id, start, stop FROM {name}_spans WHERE start < stop ORDER BY start"
            for id_, start, stop in database.execute(spans).fetchall():
                cut = min(needed.get(id_, stop), start + most)
                if cut <= start:
                    continue
                most -= cut - start
                for rows in (
                    f"{name}_blocks WHERE stop > ? AND stop <= ?",
                    f"{name}_changes WHERE place >= ? AND place < ?",
                ):
                    database.execute(f"DELETE FROM {rows}", (start, cut))
                database.execute(f"UPDATE {name}_spans SET start = ? WHERE id = ?", (cut, id_))
            epoch = f"(SELECT min(start) >> {EPOCH_BITS} FROM {name}_spans WHERE start < stop)"
            first_slot = f"{epoch} << {HASH_BITS + EPOCH_BITS}"
            database.execute(f"DELETE FROM {name}_filters WHERE epoch < {epoch}")
            database.execute(f"DELETE FROM {name}_index WHERE slot < ({first_slot})")

    def _open(self) -> int:
        """Makes the tables if they are new, and gives the first place that was never used."""
        if self._next_place is None:
            database, name = self._database(), self.name
            database.executescript(SCHEMA.format(name, EPOCH_BITS))
            [(unused,)] = database.execute(f"SELECT coalesce(max(stop), 0) FROM {name}_spans")
            first = self._spans[0].start if self._spans else unused
            filters = f"SELECT epoch, bits FROM {name}_filters WHERE epoch >= ?"
            with refusing_damage(self._where):
                self.filters.restore(database.execute(filters, (first >> EPOCH_BITS,)))
            self._next_place = unused
        return self._next_place

    # Checkpoints

    def mark(self) -> TableMark:
        return TableMark(self.count, self._live_spans(), self._live_changes())

    def restore(self, mark: TableMark) -> None:
        """For a new table, and a mark that `has_all_of` has accepted."""
        self.count, self._spans, self._changes = mark.count, list(mark.spans), {}
        for place, packed in mark.changes.items():
            self._change(place, packed)
        self._open()

    def has_all_of(self, mark: TableMark) -> bool:
        covering = f"SELECT 1 FROM {self.name}_spans WHERE id = ? AND start <= ? AND stop >= ?"
        database = self._database()
        return self.exists() and all(database.execute(covering, s).fetchall() for s in mark.spans)

    def exists(self) -> bool:
        query = "SELECT 1 FROM sqlite_master WHERE name = ?"
        return bool(self._database().execute(query, (f"{self.name}_spans",)).fetchall())

    def _live_spans(self) -> list[Span]:
        """This process's own span stays even when empty, to tell `trim` how far it has got."""
        return [
            span._replace(start=max(span.start, self._head))
            for span in self._spans
            if span.stop > self._head or span.id == self._span_id
        ]

    def _live_changes(self) -> dict[int, bytes | None]:
        return {place: entry for place, entry in self._changes.items() if place >= self._head}


def _slot(place: int, checksum: int) -> int:
    epoch, offset = divmod(place, 1 << EPOCH_BITS)
    return (epoch << HASH_BITS | checksum >> (32 - HASH_BITS)) << EPOCH_BITS | offset
