"""Named values of any size as the records of a compacted topic. Nothing here talks to Kafka."""

import struct
import uuid
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import msgspec

from stream_perceptron._errors import StateError
from stream_perceptron._state.compressed import Compressed, compress, expand
from stream_perceptron._state.envelope import Body, pack, refusing_damage, unpack

Record = tuple[str, bytes, bytes | None]  # topic, key, value

MOST_CHUNK_BYTES = 2**19
CHUNK_HEADER = struct.Struct("<16sI")  # the id of the write, and its number of chunks
KEY_SUFFIX_BYTES = 10  # for "#" and the chunk's number
PATCH = "+"  # after a name: its difference from the whole value


class NamedValues:
    """The latest whole value under each name that is wanted."""

    def __init__(self, name: str, is_wanted: Callable[[str], bool] = bool) -> None:
        self.name, self._is_wanted = name, is_wanted
        self.chunk_counts: dict[str, int] = {}  # by name, as the topic has them
        self.changes = self.bytes_read = 0
        self._packed: dict[str, bytes] = {}  # each is emptied once it is unpacked
        self._unpacked: dict[str, Compressed | dict[str, Any]] = {}
        self._decoded: dict[str, Any] = {}
        self._chunks: dict[str, dict[int, bytes]] = {}  # of writes that are not yet whole
        self._order: dict[str, int] = {}

    @property
    def is_whole(self) -> bool:
        """False while only some chunks of a value have been read."""
        return not self._chunks

    def take(self, key: bytes, value: bytes | None) -> None:
        name, _, number = key.decode(errors="replace").rpartition("#")
        if not (name and number.isdecimal() and (value is None or len(value) > CHUNK_HEADER.size)):
            raise StateError(f"{self.name} is not a stream-perceptron state topic")
        self.bytes_read += len(value or b"")
        if not self._is_wanted(name):
            return
        if value is None:
            if int(number) == 0:
                self._set(name, None, 0)
            return
        self._order.setdefault(name, len(self._order))
        write, count = CHUNK_HEADER.unpack_from(value)
        # Compaction can leave the tail of an older write ahead of the start of a newer one.
        chunks = {i: c for i, c in self._chunks.get(name, {}).items() if c.startswith(write)}
        chunks[int(number)] = value
        self._chunks[name] = chunks
        if len(chunks) == count:
            parts = [memoryview(chunks[i])[CHUNK_HEADER.size :] for i in sorted(chunks)]
            self._set(name, b"".join(parts), count)

    def _set(self, name: str, packed: bytes | None, count: int) -> None:
        for table in (self._chunks, self._packed, self._unpacked, self.chunk_counts):
            table.pop(name, None)
        self._decoded.pop(name.removesuffix(PATCH), None)
        if packed is not None:
            self._packed[name], self.chunk_counts[name] = packed, count
        self.changes += 1

    def __contains__(self, name: str) -> bool:
        return name in self._packed

    def names(self, prefix: str) -> list[str]:
        """In the order in which they were first written."""
        found = [n for n in self._packed if n.startswith(prefix) and not n.endswith(PATCH)]
        return sorted(found, key=self._order.__getitem__)

    def get(self, name: str, kind: type[Body]) -> Body:
        """The same object, until the value changes."""
        if name not in self._decoded:
            self._decoded[name] = self.value(name).read(kind)
        body: Body = self._decoded[name]
        return body

    def value(self, name: str) -> "StoredValue":
        whole = self._unpack(name)
        patch = self._unpack(name + PATCH) if name + PATCH in self else None
        if (
            isinstance(whole, Compressed)
            and isinstance(patch, Compressed)
            and patch.base == whole.id
        ):
            return StoredValue(whole, patch, self.name)
        return StoredValue(whole, None, self.name)

    def _unpack(self, name: str) -> Compressed | dict[str, Any]:
        if name not in self._unpacked:
            body = unpack(self._packed[name], self.name, dict[str, Any])
            with refusing_damage(self.name):
                self._unpacked[name] = msgspec.convert(body, Compressed) if "zstd" in body else body
            self._packed[name] = b""
        return self._unpacked[name]


class StoredValue(NamedTuple):
    """What a name held at one moment, not yet expanded."""

    whole: Compressed | dict[str, Any]
    patch: Compressed | None
    place: str

    def read(self, kind: type[Body]) -> Body:
        if isinstance(self.whole, Compressed):
            return expand(self.whole, self.patch, self.place, kind)
        with refusing_damage(self.place):
            return msgspec.convert(self.whole, kind)

    def learned_from(self) -> dict[str, int] | None:
        """For a model: its events by shard, which are kept where they need no expanding."""
        return (
            (self.patch or self.whole).learned_from if isinstance(self.whole, Compressed) else None
        )


class ValueWriter:
    """Makes the records for names that nobody else writes. After a failed commit, use a new one."""

    def __init__(self, topic: str, chunk_counts: Mapping[str, int], most_bytes: int) -> None:
        self.topic, self.bytes_written = topic, 0
        self._chunk_counts, self._most_bytes = dict(chunk_counts), most_bytes
        self._wholes: dict[str, Compressed] = {}
        self._patched_bytes: dict[str, int] = {}  # since each whole

    def plain(self, name: str, body: object) -> list[Record]:
        return self._chunks(name, pack(body))

    def compressed(self, name: str, packed: bytes | bytearray) -> list[Record]:
        return self.plain(name, compress(packed))

    def patched(
        self, name: str, packed: bytes | bytearray, learned_from: Mapping[str, int] | None = None
    ) -> list[Record]:
        """Writes only the changes since the last whole value, for as long as that saves bytes."""
        whole, events_by_shard = self._wholes.get(name), dict(learned_from or {})
        if whole is not None:
            patch = msgspec.structs.replace(compress(packed, whole), learned_from=events_by_shard)
            self._patched_bytes[name] += len(patch.zstd)
            # Each patch holds all changes since the whole value, so patches grow until a new
            # whole value is cheaper.
            is_small = len(patch.zstd) < len(whole.zstd) / 2
            if is_small and self._patched_bytes[name] < 2 * len(whole.zstd):
                return self.plain(name + PATCH, patch)
        whole = msgspec.structs.replace(compress(packed), learned_from=events_by_shard)
        self._wholes[name], self._patched_bytes[name] = whole, 0
        return self.plain(name, whole) + self._chunks(name + PATCH, b"")

    def delete(self, name: str) -> list[Record]:
        self._wholes.pop(name, None)
        return self._chunks(name, b"") + self._chunks(name + PATCH, b"")

    def _chunks(self, name: str, packed: bytes | bytearray) -> list[Record]:
        """With a tombstone for each chunk that the name no longer needs."""
        room = self._most_bytes - CHUNK_HEADER.size - len(name) - KEY_SUFFIX_BYTES
        size = min(room, MOST_CHUNK_BYTES)
        if size < 1:
            raise StateError(f"the topic {self.topic!r} needs a larger max.message.bytes")
        count = -(-len(packed) // size)
        header = CHUNK_HEADER.pack(uuid.uuid4().bytes, count)
        records: list[Record] = []
        for index in range(max(count, self._chunk_counts.get(name, 0))):
            chunk = packed[index * size : (index + 1) * size]
            records.append(
                (self.topic, f"{name}#{index}".encode(), header + chunk if chunk else None)
            )
        self._chunk_counts[name] = count
        self.bytes_written += len(packed)
        return records
