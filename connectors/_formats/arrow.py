"""Arrow's columns as the values that JSON would have for them."""

import itertools
import uuid
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from pyarrow import types

from .json import PER_UNIT, decimal_lines

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
# JSON has no infinity: as Python writes it, it costs its row and is named as the cause.
INFINITY, MINUS_INFINITY = msgspec.Raw(b"Infinity"), msgspec.Raw(b"-Infinity")

_encode = msgspec.json.Encoder(decimal_format="number").encode_lines


def json_lines(array: Any) -> bytes:
    """A line for each value."""
    if types.is_float64(array.type) and not array.null_count:
        numbers = array.to_numpy()
        millionths = np.rint(numbers.clip(-1e9, 1e9) * PER_UNIT)
        # Prices and readings mostly have few decimals, and these then give back the same bits.
        if (millionths / PER_UNIT == numbers).all():
            return decimal_lines(millionths.astype(np.int64))
    return _encode(json_values(array))


def json_values(array: Any) -> list[Any]:
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return _extension(array)
    if types.is_dictionary(kind):
        return json_values(array.dictionary_decode())
    if types.is_floating(kind):
        return _floats(array)
    if types.is_integer(kind) and not array.null_count:
        return list(array.to_numpy().tolist())
    if types.is_timestamp(kind) or types.is_date(kind):
        return _with_nulls(array, _moments(array))
    if types.is_duration(kind):
        ticks = array.view(pa.int64()).to_pylist()
        return [None if tick is None else tick / PER_SECOND[kind.unit] for tick in ticks]
    if types.is_time(kind):
        return [text and _trimmed(text) for text in array.cast(pa.string()).to_pylist()]
    if types.is_struct(kind):
        columns = {field.name: json_values(array.field(i)) for i, field in enumerate(kind)}
        rows = zip(*columns.values(), strict=True)
        return _with_nulls(array, [dict(zip(columns, row, strict=True)) for row in rows])
    if types.is_map(kind):
        return _maps(array)
    if types.is_nested(kind):
        return _lists(array)
    if "binary" in str(kind):
        return [_text_or_hex(value) for value in array.to_pylist()]
    try:
        return list(array.to_pylist())
    except UnicodeDecodeError:
        return [_text_or_damage(value) for value in array.cast(pa.large_binary()).to_pylist()]


def _extension(array: Any) -> list[Any]:
    if array.type.extension_name == "arrow.uuid":
        return [value and str(uuid.UUID(bytes=value)) for value in array.storage.to_pylist()]
    return json_values(array.storage)


def _floats(array: Any) -> list[Any]:
    numbers = array.to_numpy(zero_copy_only=False)  # a null becomes NaN, which is written as null
    values: list[Any] = numbers.tolist()
    for index in np.flatnonzero(np.isinf(numbers)):
        values[index] = INFINITY if values[index] > 0 else MINUS_INFINITY
    return values


def _moments(array: Any) -> list[str]:
    """In ISO 8601. numpy knows every year, and needs no table of time zones."""
    zone = "Z" if getattr(array.type, "tz", None) else ""
    texts = np.datetime_as_string(array.to_numpy(zero_copy_only=False)).tolist()
    return [_trimmed(text) + zone for text in texts]


def _trimmed(time: str) -> str:
    """The same time reads the same, whichever unit it was stored in."""
    return time.rstrip("0").removesuffix(".") if "." in time else time


def _lists(array: Any) -> list[Any]:
    items = iter(json_values(array.flatten()))
    return [
        None if length is None else list(itertools.islice(items, length))
        for length in array.value_lengths().to_pylist()
    ]


def _maps(array: Any) -> list[Any]:
    pair = pa.struct([array.type.key_field, array.type.item_field])
    entries = _lists(array.cast(pa.list_(pair)))
    key, item = (field.name for field in pair)
    return [
        None if row is None else {_key(entry[key]): entry[item] for entry in row} for row in entries
    ]


def _key(value: Any) -> str:
    return value if type(value) is str else msgspec.json.encode(value).decode(errors="replace")


def _with_nulls(array: Any, values: list[Any]) -> list[Any]:
    if not array.null_count:
        return values
    present = array.is_valid().to_pylist()
    return [value if is_valid else None for value, is_valid in zip(values, present, strict=True)]


def _text_or_hex(value: bytes | None) -> str | None:
    """Older writers store text as plain bytes."""
    if value is None:
        return None
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.hex()


def _text_or_damage(value: bytes | None) -> Any:
    if value is None:
        return None
    try:
        return value.decode()
    except UnicodeDecodeError:
        return msgspec.Raw(msgspec.json.encode(value.decode("latin-1")).decode().encode("latin-1"))
