"""A checksummed, versioned envelope around MessagePack."""

import contextlib
import struct
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec
from crc32c import crc32c

from stream_perceptron._errors import StateError
from stream_perceptron._text import plain

from .migrations import FORMAT_VERSION, upgrade

Body = TypeVar("Body")

MAGIC = b"STREAMPERCEPTRON"
HEADER = struct.Struct("<16sIIQ")  # magic, version, CRC-32C of the body, size of the body


def checksum_of(encoded: bytes | memoryview, version: int = FORMAT_VERSION) -> int:
    """From format 3 on it starts from the version, so that a flipped bit there is noticed too."""
    return crc32c(encoded, version if version >= 3 else 0)


def pack(body: object) -> bytearray:
    packed = bytearray(HEADER.size)
    try:
        msgspec.msgpack.Encoder(enc_hook=plain).encode_into(body, packed, HEADER.size)
    except (TypeError, OverflowError, UnicodeError) as error:
        raise StateError(f"cannot save the state: {error}") from None
    with memoryview(packed)[HEADER.size :] as encoded:
        header = HEADER.pack(MAGIC, FORMAT_VERSION, checksum_of(encoded), len(encoded))
    packed[: HEADER.size] = header
    return packed


def unpack(packed: bytes | bytearray, name: str, kind: type[Body]) -> Body:
    """The body, upgraded to the present format. `name` is for messages."""
    if not packed.startswith(MAGIC) or len(packed) < HEADER.size:
        raise StateError(f"{name} is not a stream-perceptron state, or is damaged")
    _, version, checksum, size = HEADER.unpack_from(packed)
    if version > FORMAT_VERSION:
        raise StateError(
            f"{name} has format {version}, newer than this release's {FORMAT_VERSION}: upgrade"
        )
    encoded = memoryview(packed)[HEADER.size :]
    if version < 1 or size != len(encoded) or checksum != checksum_of(encoded, version):
        raise StateError(f"{name} is damaged: its checksum does not match")
    with refusing_damage(name):
        body = msgspec.msgpack.decode(encoded, type=dict[str, Any])
        return msgspec.convert(upgrade(body, version), kind)


@contextlib.contextmanager
def refusing_damage(name: str) -> Iterator[None]:
    """Names the state when contents that passed the checksum fail a check.

    Checks raise ValueError. Any other error is a fault of ours, and is left as it is.
    """
    try:
        yield
    except ValueError as error:
        raise StateError(f"{name} is damaged: {error!s:.200}") from None
    except RecursionError:
        raise StateError(f"{name} is damaged: it is nested too deep") from None
