"""Arrow's columns as the values that JSON would have for them: in arrays, or else in lists."""

import itertools
import uuid
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import types

from stream_perceptron._core.columns import Column

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
# JSON has no infinity: as Python writes it, it costs its row and is named as the cause.
INFINITY, MINUS_INFINITY = msgspec.Raw(b"Infinity"), msgspec.Raw(b"-Infinity")
SMALL_DICTIONARY = 2**12  # entries; a larger one is not worth reading whole for a few rows
FLAT_KINDS = (
    *(types.is_null, types.is_boolean, types.is_integer, types.is_floating),
    *(types.is_string, types.is_large_string, types.is_binary, types.is_large_binary),
    *(types.is_timestamp, types.is_date, types.is_time, types.is_duration),
    *(types.is_string_view, types.is_binary_view),
)

_encode = msgspec.json.Encoder(decimal_format="number").encode_lines


def json_lines(array: Any) -> bytes:
    """A line for each value. Saved positions are checksums of these bytes, so they must stay."""
    values = json_values(array)
    if types.is_float64(array.type) and not array.null_count:
        numbers = _numbers(array)
        if (np.rint(numbers.clip(-1e9, 1e9) * 1e6) / 1e6 == numbers).all():
            # A column with at most six decimals has no exponents, and no minus before a zero.
            for index in np.flatnonzero(np.abs(numbers) < 1e-4):
                text = f"{values[index] + 0.0:.6f}".rstrip("0")
                values[index] = msgspec.Raw(text + "0" if text.endswith(".") else text)
    return _encode(values)


def is_flat(kind: Any) -> bool:
    """Whether `as_column` takes this type. A file's checksum depends on that, so it must stay."""
    if types.is_dictionary(kind):
        return is_flat(kind.value_type)
    if types.is_decimal128(kind):
        return bool(0 <= kind.scale <= 22)  # a double holds these powers of ten exactly
    return kind == pa.uuid() or any(is_kind(kind) for is_kind in FLAT_KINDS)


def as_column(array: Any) -> tuple[Column, bool]:
    """The values that `json_values` gives, and whether they are all plain, and so surely valid."""
    kind = array.type
    if types.is_null(kind) or not len(array):
        return Column.of_nulls(len(array)), True
    is_present = _bits(array, 0) if array.null_count else None
    if types.is_dictionary(kind):
        if _has_large_dictionary(array):
            return as_column(array.dictionary_decode())
        entries, is_plain = as_column(array.dictionary)
        return entries.take(_codes(array), is_present), is_plain
    if types.is_boolean(kind):
        return Column(_bits(array, 1), is_present), True
    if types.is_floating(kind):
        numbers = _numbers(array)
        return Column(numbers, is_present), not np.isinf(numbers).any()
    if types.is_integer(kind):
        numbers = _numbers(array)
        return Column(numbers, is_present), not (types.is_uint64(kind) and (numbers >> 63).any())
    if types.is_decimal128(kind):
        return _decimal_column(array, is_present)
    if types.is_duration(kind):
        return Column(np.array(json_values(array), float)), True
    if types.is_string_view(kind):
        return as_column(array.cast(pa.large_string()))
    if types.is_string(kind) or types.is_large_string(kind):
        return _text_column(array, is_present)
    if types.is_timestamp(kind) or types.is_date(kind):
        texts = _moments(array)
        text = texts.tobytes().replace(b"\0", b"")  # numpy pads them to one size
        return Column(np.char.str_len(texts), is_present, text), True
    return Column.of_texts(json_values(array)), True


def _has_large_dictionary(array: Any) -> bool:
    return len(array.dictionary) > max(len(array), SMALL_DICTIONARY)


def _codes(array: Any) -> NDArray[Any]:
    """Each row's index in the dictionary, and -1 for a null."""
    codes = _numbers(array.indices)
    is_present = _bits(array, 0) if array.null_count else None
    used = codes if is_present is None else codes[is_present]
    if len(used) and not 0 <= used.min() <= used.max() < len(array.dictionary):
        raise pa.ArrowInvalid("a value is not in its column's dictionary")
    return codes if is_present is None else np.where(is_present, codes.astype(np.int64), -1)


def _bits(array: Any, buffer: int) -> NDArray[np.bool_]:
    packed = np.frombuffer(array.buffers()[buffer], np.uint8)
    bits = np.unpackbits(packed, count=array.offset + len(array), bitorder="little")
    return bits[array.offset :].view(np.bool_)


def _numbers(array: Any) -> NDArray[Any]:
    """A view of the buffer, in which a null has any value. `to_numpy` would import pandas."""
    kind = array.type
    letter = "f" if types.is_floating(kind) else "u" if types.is_unsigned_integer(kind) else "i"
    stored = np.frombuffer(
        array.buffers()[1] or b"", f"{letter}{kind.byte_width}", array.offset + len(array)
    )
    return stored[array.offset :]


def _decimal_column(array: Any, is_present: Any) -> tuple[Column, bool]:
    words = np.frombuffer(array.buffers()[1], np.int64, 2 * (array.offset + len(array)))
    low, high = words.reshape(-1, 2)[array.offset :].T
    # Within 53 bits both sides of the division are exact, and so it rounds as the digits would.
    is_exact = (high == low >> 63) & (np.abs(low.astype(float)) < 2**53)
    numbers = low / float(10**array.type.scale) if array.type.scale else low
    return Column(numbers, is_present), bool(is_exact.all())


def text_offsets(array: Any) -> NDArray[Any]:
    """Where each text starts in the array's last buffer, and where the last one ends."""
    is_large = types.is_large_string(array.type) or types.is_large_binary(array.type)
    count, dtype = array.offset + len(array) + 1, np.int64 if is_large else np.int32
    return np.frombuffer(array.buffers()[1], dtype, count)[array.offset :]


def _text_column(array: Any, is_present: Any) -> tuple[Column, bool]:
    offsets = text_offsets(array)
    text = bytes(memoryview(array.buffers()[2] or b"")[offsets[0] : offsets[-1]])
    column = Column(np.diff(offsets), is_present, text)
    try:
        array.validate(full=True)
    except pa.ArrowInvalid:  # it is not UTF-8
        return column, False
    return column, True


def json_values(array: Any) -> list[Any]:
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return _extension(array)
    if types.is_dictionary(kind):
        if _has_large_dictionary(array):
            return json_values(array.dictionary_decode())
        entries = [*json_values(array.dictionary), None]
        return [entries[code] for code in _codes(array).tolist()]
    if types.is_floating(kind):
        return _floats(array)
    if types.is_integer(kind) and not array.null_count:
        return list(_numbers(array).tolist())
    if types.is_timestamp(kind) or types.is_date(kind):
        return _with_nulls(array, _moments(array).astype(str).tolist())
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
    numbers = _numbers(array)
    values: list[Any] = numbers.tolist()
    for index in np.flatnonzero(np.isinf(numbers)):
        values[index] = INFINITY if values[index] > 0 else MINUS_INFINITY
    return _with_nulls(array, values)


def _moments(array: Any) -> NDArray[np.bytes_]:
    """In ISO 8601, as `_trimmed` has it. numpy knows every year, and needs no table of zones."""
    unit = "D" if types.is_date32(array.type) else getattr(array.type, "unit", "ms")
    texts = _numbers(array).astype(f"datetime64[{unit}]").astype(np.bytes_)
    if unit not in ("D", "s"):
        texts = np.char.rstrip(np.char.rstrip(texts, b"0"), b".")
    return np.char.add(texts, b"Z" if getattr(array.type, "tz", None) else b"")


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
    present = _bits(array, 0).tolist()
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
