"""A record of a group's topics, compressed whole or as its difference from an earlier one."""

import sys
import uuid
from typing import Any

import msgspec
import numpy as np

from . import envelope
from .envelope import Body
from .migrations import FORMAT_VERSION, upgrade

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LONGEST_LIST = 1000  # a longer one holds names or events, and no tables


class Compressed(msgspec.Struct, frozen=True, omit_defaults=True):
    zstd: bytes  # of MessagePack
    format: int
    id: bytes
    base: bytes | None = None  # the id of the whole record that this one differs from
    learned_from: dict[str, int] | None = None  # a model's, so that it need not be expanded


def compress(packed: bytes | bytearray, base: Compressed | None = None) -> Compressed:
    """`packed` comes from `envelope.pack`."""
    encoded: bytes | memoryview = memoryview(packed)[envelope.HEADER.size :]
    if base is not None:
        encoded = msgspec.msgpack.encode(_xor(msgspec.msgpack.decode(encoded), _decode(base)))
    small = zstd.compress(encoded, level=1)
    return Compressed(small, FORMAT_VERSION, uuid.uuid4().bytes, base.id if base else None)


def expand(whole: Compressed, patch: Compressed | None, name: str, kind: type[Body]) -> Body:
    """`name` is for messages."""
    with envelope.refusing_damage(name):
        body = _decode(whole) if patch is None else _xor(_decode(patch), _decode(whole))
        return msgspec.convert(upgrade(body, whole.format), kind)


def _decode(record: Compressed) -> Any:
    try:
        return msgspec.msgpack.decode(zstd.decompress(record.zstd))
    except zstd.ZstdError as error:
        raise ValueError(error) from None


def _xor(body: Any, base: Any) -> Any:
    """`body`, with each table XORed with the one at the same place in `base`.

    What has not changed becomes zeros, which compress to nothing. Doing so again gives it back.
    """
    if isinstance(body, dict) and isinstance(base, dict):
        return {name: _xor(value, base.get(name)) for name, value in body.items()}
    if isinstance(body, list) and isinstance(base, list) and len(body) <= LONGEST_LIST:
        return [*map(_xor, body, base), *body[len(base) :]]
    if isinstance(body, bytes) and isinstance(base, bytes):
        table, shared = np.frombuffer(body, np.uint8).copy(), min(len(body), len(base))
        table[:shared] ^= np.frombuffer(base, np.uint8)[:shared]
        return table.tobytes()
    return body
