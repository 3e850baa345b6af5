"""Protobuf, read by Google's library into the values that JSON would have."""

import base64
import binascii
import functools
import importlib
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import DecodeError

from stream_perceptron._errors import BadEvent
from stream_perceptron._events.envelopes import decimal_value

from .schemas import (
    MOST_NESTED_VALUES,
    Allowance,
    Reader,
    Schema,
    Unreachable,
    UnusableSchema,
    as_base64,
    iso_time,
)

File = descriptor_pb2.FileDescriptorProto
Convert = Callable[[Any], Any]

LARGEST = 2**20  # bytes; the library builds all of a message before anything can be counted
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


def protobuf_reader(schema: Schema, references: Mapping[str, Schema]) -> Reader:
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
    converter = _Converter()

    @functools.lru_cache(256)
    def message_class(indexes: tuple[int, ...]) -> Any:
        names, messages = [files[-1].package], files[-1].message_type
        for index in indexes:
            names.append(messages[index].name)
            messages = messages[index].nested_type
        return message_factory.GetMessageClass(
            pool.FindMessageTypeByName(".".join(names).lstrip("."))
        )

    def read(payload: bytes) -> Any:
        if len(payload) > LARGEST:
            raise BadEvent("the Protobuf record is larger than 1 MiB", "limit")
        indexes, start = _message_indexes(payload)
        converter.allowance.left = MOST_NESTED_VALUES
        return converter.message(message_class(indexes).FromString(payload[start:]))

    return read


def _message_indexes(payload: bytes) -> tuple[tuple[int, ...], int]:
    """Which of the schema's messages follows, and where: the last part of Confluent's framing.

    It is a count and that many indexes, each a zigzag varint. A count of 0 means the first message.
    """
    if payload[0] == 0:
        return (0,), 1
    numbers: list[int] = []
    number = shift = 0
    for end, byte in enumerate(payload[:200], 1):
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            numbers.append(number >> 1)
            number = shift = 0
            if len(numbers) > numbers[0]:
                return tuple(numbers[1:]), end
    raise ValueError("it names no message")


class _Converter:
    """Fields come in the schema's order. One that cannot be absent has its zero as a value."""

    def __init__(self) -> None:
        self.allowance = Allowance()
        self._fields: dict[Descriptor, list[tuple[str, bool, Convert | None]]] = {}

    def message(self, message: Any) -> Any:
        descriptor = message.DESCRIPTOR
        if (fields := self._fields.get(descriptor)) is None:
            fields = self._fields[descriptor] = [
                (field.name, field.has_presence, self._for_field(field))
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
            return VALUES.get(field.message_type.full_name, self.message)
        if field.enum_type is not None:
            names = {value.number: value.name for value in reversed(field.enum_type.values)}
            return lambda number: names.get(number) or str(number)
        return as_base64 if field.type == FieldDescriptor.TYPE_BYTES else None


def _from_base64(text: str) -> File | None:
    """A registry gives a schema back as it was sent: as a compiled descriptor, or as source."""
    try:
        return File.FromString(base64.b64decode(text, validate=True))
    except (binascii.Error, ValueError, DecodeError):
        return None


def _compiled(source: str, imports: list[File]) -> File:
    with tempfile.TemporaryDirectory() as name:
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
    return compiled.file[0]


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
