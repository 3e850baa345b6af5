"""The events and labels that wait for each other, as a state holds them."""

from typing import Any

import msgspec

from stream_perceptron._errors import BadEvent
from stream_perceptron._text import plain


class Waiting(msgspec.Struct, array_like=True, gc=False):
    since: float
    partition: int
    event: bytes = b""  # packed, a fifth of the size of a dict
    weight: Any = None
    answer: Any = None
    probabilities: dict[str, float] = {}
    label: Any = None
    served: bytes | None = None  # the scores behind the answer, as the model wants them back
    time: float | None = None  # the event's own
    is_skipped: bool = False


_ENCODER = msgspec.msgpack.Encoder(enc_hook=plain, decimal_format="number")
_DECODER = msgspec.msgpack.Decoder(dict)


def pack_features(features: dict[Any, Any]) -> bytes:
    """As MessagePack, or as JSON where that has an integer of over 64 bits. Raises TypeError."""
    try:
        packed = _ENCODER.encode(features)
    except OverflowError:
        packed = msgspec.json.encode(features, enc_hook=plain)
    return bytes(memoryview(packed))  # a copy, without the spare room


def unpack_features(packed: bytes) -> dict[Any, Any]:
    """Format 1 has only JSON. Raises BadEvent."""
    try:
        if packed.startswith(b"{"):
            return msgspec.json.decode(packed, type=dict)
        return _DECODER.decode(packed)
    except (ValueError, RecursionError) as error:
        raise BadEvent(f"the event that waited is damaged: {error}", "malformed") from None


Entries = list[tuple[str, Waiting]]  # with their ids, oldest first


class SavedShapes(msgspec.Struct, frozen=True):
    """The sets of fields that events, and labels among them, were seen to have."""

    events: list[list[str]] = []
    labels: list[list[str]] = []
    has_repeated: bool = False  # whether two events had the same


class SavedWaiting(msgspec.Struct, frozen=True):
    now: float = msgspec.field(name="clock")
    dated: bool  # whether `now` follows the records' times
    events: Entries
    labels: Entries
    joined: Entries
    shapes: SavedShapes = SavedShapes()

    def of_partition(self, partition: int) -> "SavedWaiting":
        def share(entries: Entries) -> Entries:
            return [(key, entry) for key, entry in entries if entry.partition == partition]

        return msgspec.structs.replace(
            self, events=share(self.events), labels=share(self.labels), joined=share(self.joined)
        )
