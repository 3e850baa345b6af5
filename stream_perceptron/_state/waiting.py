"""The events and labels that wait for each other, as a state holds them."""

import datetime
from collections.abc import Callable, Mapping
from copy import copy
from typing import Annotated, Any

import msgspec
from msgspec.msgpack import Ext

from stream_perceptron._core.features.values import simplify
from stream_perceptron._core.scoring import Scored
from stream_perceptron._errors import BadEvent
from stream_perceptron._text import plain

from .marks import StoreMark
from .positions import Count

TABLES = ("events", "assumed", "labels", "joined", "delayed")


class Waiting(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """An event with the answer that it was served, or only a label."""

    since: float
    partition: int
    event: bytes = b""  # packed, a fifth of the size of a dict
    weight: Any = None
    answer: Any = None
    probabilities: dict[str, float] = {}
    label: Any = None  # one that came, never the default
    served: bytes | None = None  # the scores behind the answer, as the model wants them back
    time: float | None = None  # the event's own
    is_skipped: bool = False
    id: Any = None  # as the record had it
    version: Count = 0  # of the model that answered; for a delayed label, its event's number
    scored: Scored | None = None  # once it has been learned
    trace: bytes | None = None  # what the entities want back with the label
    compared: Any = None  # another model's answer
    stands_for: Annotated[int, msgspec.Meta(ge=0, le=2**31)] = 1
    is_blocked: bool = False
    is_let_through: bool = False
    is_asked: bool = False
    unseen_fields: list[str] | None = None  # part of the inbox's answer, which a retry gets again


Entries = list[tuple[str, Waiting]]  # with their keys, oldest first


class SavedShapes(msgspec.Struct, frozen=True):
    """The sets of fields that events, and labels among them, were seen to have."""

    events: list[list[str]] = []
    labels: list[list[str]] = []
    has_repeated: bool = False  # whether two events had the same


class SavedPace(msgspec.Struct, frozen=True):
    """What the clock knows of the records' times, to tell a stray one by."""

    latest: float
    mean_step: float
    steps: Count
    before_leap: float
    doubted: list[str | None]


class SavedWaiting(msgspec.Struct, frozen=True):
    now: float = msgspec.field(name="clock")
    dated: bool  # whether `now` follows the records' times
    events: Entries
    labels: Entries
    joined: Entries
    shapes: SavedShapes = SavedShapes()
    assumed: Entries = []
    delayed: Entries = []
    store: StoreMark | None = None  # the entries that are on disk, and older than those here
    pace: SavedPace | None = None
    held_back: Count = 0  # how many events have had their own label delayed
    eagerness: Annotated[float, msgspec.Meta(gt=0)] | None = None  # to ask

    @property
    def count(self) -> int:
        """How many events wait."""
        on_disk = self.store.counts if self.store else {}
        in_memory = len(self.events) + len(self.assumed)
        return in_memory + on_disk.get("events", 0) + on_disk.get("assumed", 0)

    def of_partition(self, partition: int) -> "SavedWaiting":
        shares = {
            name: [item for item in getattr(self, name) if item[1].partition == partition]
            for name in TABLES
        }
        return msgspec.structs.replace(self, **shares)


def pooled(parts: list[SavedWaiting], *, is_from_a_group: bool) -> SavedWaiting:
    """The parts as one, with copies of their entries, and the clock that is furthest behind."""
    if not parts:
        return SavedWaiting(now=0.0, dated=False, events=[], labels=[], joined=[])
    tables: dict[str, Entries] = {}
    for name in TABLES:
        entries = [(key, copy(entry)) for part in parts for key, entry in getattr(part, name)]
        for key, entry in entries:
            if entry.id is None and (entry.event or name == "labels"):  # format 2 has only the key
                entry.id = key
            if is_from_a_group and entry.scored is not None:
                entry.scored = entry.scored.in_another_window()
        if len(parts) > 1:
            entries.sort(key=lambda item: item[1].since)
        tables[name] = entries
    earliest = min([part for part in parts if part.dated] or parts, key=lambda part: part.now)
    return msgspec.structs.replace(earliest, **tables)


# MessagePack would give these back as text, or not take them. By the code of their extension:
_DATETIME, _DATE, _TIME, _TIMEDELTA, _LONG_INTEGER = range(1, 6)
_READERS: dict[int, Callable[[str], Any]] = {
    _DATETIME: datetime.datetime.fromisoformat,
    _DATE: datetime.date.fromisoformat,
    _TIME: datetime.time.fromisoformat,
    _TIMEDELTA: lambda text: datetime.timedelta(microseconds=int(text)),
    _LONG_INTEGER: lambda text: int(text, 16),
}


def _encodable(value: Any) -> Any:
    """In the join's memory, an entry's `event` may be what only stands in for its bytes."""
    return bytes(value) if hasattr(value, "__bytes__") else plain(value)


_ENCODER = msgspec.msgpack.Encoder(enc_hook=_encodable, decimal_format="number")
_FEATURES = msgspec.msgpack.Decoder(ext_hook=lambda code, data: _READERS[code](str(data, "ascii")))
_WAITING = msgspec.msgpack.Decoder(Waiting)


def pack_waiting(entry: Waiting | Entries) -> bytes:
    return _ENCODER.encode(entry)


def unpack_waiting(packed: bytes) -> Waiting:
    return _WAITING.decode(packed)


def pack_features(features: Any) -> bytes:
    """Raises BadEvent."""
    try:
        return _without_spare_room(_ENCODER.encode(_packable(features)))
    except RecursionError:
        raise BadEvent("the event is nested too deep", "limit") from None
    except (TypeError, ValueError) as error:
        raise BadEvent(f"the event cannot be kept for its label: {error}") from None


def pack_plain_features(features: Any) -> bytes:
    """Quicker, for values that are all of JSON's types."""
    try:
        return _without_spare_room(_ENCODER.encode(features))
    except (OverflowError, RecursionError, ValueError):  # such as an integer past 64 bits
        return pack_features(features)


def _without_spare_room(packed: bytes) -> bytes:
    return bytes(memoryview(packed))


def unpack_features(packed: bytes) -> Any:
    """Format 1 has only JSON. Raises BadEvent."""
    try:
        if packed.startswith(b"{"):
            return msgspec.json.decode(packed, type=dict)
        return _FEATURES.decode(packed)
    except (ValueError, KeyError, OverflowError, RecursionError) as error:
        raise BadEvent(f"the event that waited is damaged: {error}", "malformed") from None


def _packable(value: Any) -> Any:
    """The value in a form that comes back from MessagePack as the same features."""
    if value is None or type(value) in (str, float, bool, bytes):
        return value
    if isinstance(value, int):
        fits = -(2**63) <= value < 2**64
        return int(value) if fits else Ext(_LONG_INTEGER, hex(value).encode())
    if isinstance(value, list | tuple):
        return [_packable(item) for item in value]
    if isinstance(value, Mapping):
        return {k if type(k) is int else str(k): _packable(item) for k, item in value.items()}
    if isinstance(value, datetime.timedelta):
        return Ext(_TIMEDELTA, b"%d" % (value // datetime.timedelta(microseconds=1)))
    for code, kind in (
        (_DATETIME, datetime.datetime),
        (_DATE, datetime.date),
        (_TIME, datetime.time),
    ):
        if isinstance(value, kind) and value == value:  # pandas' NaT is a datetime too
            return Ext(code, value.isoformat().encode())
    return _packable(float(value) if isinstance(value, float) else simplify(value, "a value"))
