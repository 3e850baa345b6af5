"""Protobuf, read by Google's library into the values that JSON would have."""

import base64
import binascii
import contextlib
import datetime
import functools
import importlib
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from stream_perceptron._errors import BadEvent, ConnectorError
from stream_perceptron._events.envelopes import decimal_value, iso_time, iso_time_of_day

from .schemas import (
    MOST_NESTED_VALUES,
    Allowance,
    Reader,
    Schema,
    Unreachable,
    UnusableSchema,
    as_base64,
)

File = descriptor_pb2.FileDescriptorProto
Convert = Callable[[Any], Any]

MOST_MESSAGE_BYTES = 2**20  # since the library builds a whole message before we can count
MOST_INDEX_BYTES = 200  # of the path to a nested message, which takes about one for each level
COMPILING_TIME = 20  # seconds
# The modules of the files that a schema may import without registering them.
BUILT_IN = {
    "google.protobuf": "any api descriptor duration empty field_mask source_context struct "
    "timestamp type wrappers",
    "google.type": "calendar_period color date datetime dayofweek decimal expr fraction interval "
    "latlng localized_text money month phone_number postal_address quaternion timeofday",
    "confluent_kafka.schema_registry.confluent": "meta types.decimal",
}
WRAPPED = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String")
# The messages that stand for one value.
VALUES: dict[str, Convert] = {
    **{f"google.protobuf.{kind}Value": lambda wrapper: wrapper.value for kind in WRAPPED},
    "google.protobuf.BytesValue": lambda wrapper: as_base64(wrapper.value),
    "google.protobuf.Timestamp": lambda at: iso_time(at.seconds * 10**6 + at.nanos // 1000),
    "google.protobuf.Duration": lambda duration: duration.seconds + duration.nanos / 1e9,
    "google.protobuf.Struct": json_format.MessageToDict,
    "google.protobuf.Value": json_format.MessageToDict,
    "google.protobuf.ListValue": json_format.MessageToDict,
    "google.type.Date": lambda date: f"{date.year:04}-{date.month:02}-{date.day:02}",
    "google.type.Decimal": lambda decimal: float(decimal.value or 0),
    "confluent.type.Decimal": lambda decimal: decimal_value(decimal.value, decimal.scale),
}
# A model from before format 3 has learned these as nested fields.
NEWER_VALUES: dict[str, Convert] = {
    "google.type.TimeOfDay": lambda at: iso_time_of_day(
        (at.hours * 3600 + at.minutes * 60 + at.seconds) * 10**6 + at.nanos // 1000
    ),
    "google.type.DateTime": lambda at: _iso_date_time(at),
}
# Older registries spell a map out as a message with this option, which protoc refuses in source.
MAP_ENTRY = re.compile(r"\boption\s+map_entry\s*=\s*true\b")
MAP_ENTRY_STAND_IN = "option no_standard_descriptor_accessor = true"


def protobuf_reader(schema: Schema, references: Mapping[str, Schema], old_reading: bool) -> Reader:
    pool, files = descriptor_pool.DescriptorPool(), list(_built_in_files())
    for name, each in (*references.items(), ("stream_perceptron_record.proto", schema)):
        file = _from_base64(each.text) or _compiled(each.text, files)
        file.name = name
        files.append(file)
    try:
        for file in files:
            pool.Add(file)
    except TypeError as error:
        raise UnusableSchema(f"it is not valid Protobuf: {error}") from None
    converter = _Converter(VALUES if old_reading else VALUES | NEWER_VALUES)
    # Writers disagree on whether the entry type of a map counts among the nested messages. Java's
    # registers source, and counts the messages written there. Others register a descriptor, and
    # count all. A registry may turn a descriptor into source, so the other count is tried too.
    shows_entries = _from_base64(schema.text) is not None or bool(MAP_ENTRY.search(schema.text))

    @functools.lru_cache(256)
    def message_classes(indexes: tuple[int, ...]) -> list[Any]:
        names = [_name_at(files[-1], indexes, c) for c in (shows_entries, not shows_entries)]
        found = [pool.FindMessageTypeByName(name) for name in dict.fromkeys(names) if name]
        if not found:
            raise ValueError(f"the schema has no message at {list(indexes)}")
        return [message_factory.GetMessageClass(descriptor) for descriptor in found]

    def read(payload: bytes) -> Any:
        if len(payload) > MOST_MESSAGE_BYTES:
            raise BadEvent("the Protobuf record is larger than 1 MiB", "limit")
        indexes, start = _message_indexes(payload)
        converter.allowance.left = MOST_NESTED_VALUES
        return converter.message(_parse(message_classes(indexes), payload[start:]))

    return read


def _name_at(file: File, indexes: tuple[int, ...], counts_map_entries: bool) -> str | None:
    """The full name of the message that the indexes lead to, if they lead to one."""
    names, messages = [file.package], list(file.message_type)
    for index in indexes:
        if not counts_map_entries:
            messages = [message for message in messages if not message.options.map_entry]
        if index >= len(messages) or messages[index].options.map_entry:
            return None
        names.append(messages[index].name)
        messages = list(messages[index].nested_type)
    return ".".join(names).lstrip(".")


def _parse(classes: list[Any], payload: bytes) -> Any:
    """As the first of the classes that knows all the fields, or else as the very first."""
    if len(classes) > 1:
        for kind in classes:
            with contextlib.suppress(DecodeError):
                message = kind.FromString(payload)
                if not len(UnknownFieldSet(message)):
                    return message
    return classes[0].FromString(payload)


def _message_indexes(payload: bytes) -> tuple[tuple[int, ...], int]:
    """Which of the schema's messages follows, and where: the last part of Confluent's framing.

    It is a count and that many indexes, each a zigzag varint. A count of 0 means the first message.
    """
    if payload[0] == 0:
        return (0,), 1
    numbers: list[int] = []
    number = shift = 0
    for end, byte in enumerate(payload[:MOST_INDEX_BYTES], 1):
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            numbers.append(number >> 1)
            number = shift = 0
            if len(numbers) > numbers[0]:
                return tuple(numbers[1:]), end
    raise ValueError("it names no message")


class _FieldReading(NamedTuple):
    name: str
    may_be_absent: bool
    convert: Convert | None  # None where the library's value is JSON's already


class _Converter:
    """Fields come in the schema's order. One that cannot be absent has its zero as a value."""

    def __init__(self, values: Mapping[str, Convert]) -> None:
        self.allowance, self._values = Allowance(), values
        self._fields: dict[Descriptor, list[_FieldReading]] = {}

    def message(self, message: Any) -> Any:
        descriptor = message.DESCRIPTOR
        if (fields := self._fields.get(descriptor)) is None:
            fields = self._fields[descriptor] = [
                _FieldReading(field.name, field.has_presence, self._for_field(field))
                for field in descriptor.fields
            ]
        self.allowance.spend(len(fields) + 1)
        document = {}
        for name, may_be_absent, convert in fields:
            if not may_be_absent or message.HasField(name):
                value = getattr(message, name)
                document[name] = value if convert is None else convert(value)
        return document

    def _for_field(self, field: Any) -> Convert | None:
        if field.message_type is not None and field.message_type.GetOptions().map_entry:
            of_value = self._for_one(field.message_type.fields_by_name["value"]) or (lambda v: v)
            # Sorted, since the library's order differs from one process to the next.
            return lambda entries: {str(key): of_value(entries[key]) for key in sorted(entries)}
        convert = self._for_one(field)
        if not field.is_repeated:
            return convert
        return list if convert is None else lambda values: list(map(convert, values))

    def _for_one(self, field: Any) -> Convert | None:
        if field.message_type is not None:
            return self._values.get(field.message_type.full_name, self.message)
        if field.enum_type is not None:
            names = {value.number: value.name for value in reversed(field.enum_type.values)}
            return lambda number: names.get(number) or str(number)
        return as_base64 if field.type == FieldDescriptor.TYPE_BYTES else None


def _iso_date_time(at: Any) -> str:
    """A named time zone is left out, which keeps the local hour."""
    offset = datetime.timedelta(seconds=at.utc_offset.seconds)
    zone = datetime.timezone(offset) if at.HasField("utc_offset") else None
    parts = at.year or 1970, at.month or 1, at.day or 1, at.hours, at.minutes, at.seconds
    return datetime.datetime(*parts, at.nanos // 1000, zone).isoformat()


def _from_base64(text: str) -> File | None:
    """A registry gives a schema back as it was sent: as a compiled descriptor, or as source."""
    try:
        return File.FromString(base64.b64decode(text, validate=True))
    except (binascii.Error, ValueError, DecodeError):
        return None


def _compiled(source: str, imports: list[File]) -> File:
    source, spelled_out_maps = MAP_ENTRY.subn(MAP_ENTRY_STAND_IN, source)
    try:
        temporary = tempfile.TemporaryDirectory()
    except OSError:
        raise ConnectorError(
            "compiling a Protobuf schema needs a temporary folder: set TMPDIR to a writable one"
        ) from None
    with temporary as name:
        folder = Path(name)
        (folder / "schema.proto").write_text(source, encoding="utf-8")
        known = descriptor_pb2.FileDescriptorSet(file=imports)
        (folder / "imports").write_bytes(known.SerializeToString())
        arguments = ["-I.", "--descriptor_set_in=imports", "--descriptor_set_out=compiled"]
        command = [sys.executable, "-m", "grpc_tools.protoc", *arguments, "schema.proto"]
        try:
            done = subprocess.run(command, cwd=folder, capture_output=True, timeout=COMPILING_TIME)
        except subprocess.TimeoutExpired:
            raise Unreachable("compiling a Protobuf schema took too long") from None
        if done.returncode < 0:
            raise Unreachable("the Protobuf compiler was killed")
        if done.returncode:
            raise UnusableSchema(f"it does not compile: {done.stderr.decode(errors='replace')}")
        compiled = descriptor_pb2.FileDescriptorSet.FromString((folder / "compiled").read_bytes())
    if spelled_out_maps:
        for message in _all_messages(compiled.file[0].message_type):
            if message.options.no_standard_descriptor_accessor:
                message.options.map_entry = True
    return compiled.file[0]


def _all_messages(messages: Iterable[Any]) -> Iterator[Any]:
    for message in messages:
        yield message
        yield from _all_messages(message.nested_type)


@functools.cache
def _built_in_files() -> tuple[File, ...]:
    """Each after those that it imports."""
    files: dict[str, File] = {}

    def add(descriptor: Any) -> None:
        for imported in descriptor.dependencies:
            add(imported)
        files.setdefault(descriptor.name, File.FromString(descriptor.serialized_pb))

    for package, names in BUILT_IN.items():
        for name in names.split():
            add(importlib.import_module(f"{package}.{name}_pb2").DESCRIPTOR)
    return tuple(files.values())
