"""Avro, read by fastavro.

The writer's schema is first rewritten into one that reads the same bytes, with logical types of our
own. Those give values as JSON has them, and stop a record that expands beyond the limit.
"""

import io
import itertools
from collections.abc import Callable, Mapping
from typing import Any

import fastavro
import msgspec
from fastavro.read import LOGICAL_READERS
from fastavro.schema import SchemaParseException

from stream_perceptron._events.envelopes import (
    CONNECT_TIMES,
    decimal_value,
    iso_date,
    iso_time,
    iso_time_of_day,
)

from .schemas import (
    MOST_NESTED_VALUES,
    Allowance,
    Reader,
    Schema,
    UnusableSchema,
    as_base64,
)

MOST_DEPTH = 100
RECURSION_COST = 200  # so that a record holds its own type at most 500 times
OUR_LOGICAL_TYPE = "stream-perceptron"

Convert = Callable[[Any], Any]

# Each of these takes at least a byte, so the size of a record limits an array of them.
NEVER_EMPTY = ("boolean", "int", "long", "float", "double", "string")
TIMES: dict[str, Convert] = {
    "timestamp-millis": lambda count: iso_time(count * 1000),
    "timestamp-micros": iso_time,
    "timestamp-nanos": lambda count: iso_time(count // 1000),
    "local-timestamp-millis": lambda count: iso_time(count * 1000, zone=""),
    "local-timestamp-micros": lambda count: iso_time(count, zone=""),
    "local-timestamp-nanos": lambda count: iso_time(count // 1000, zone=""),
    "date": iso_date,
    "time-millis": lambda count: iso_time_of_day(count * 1000),
    "time-micros": iso_time_of_day,
}


def _convert(value: Any, schema: Any, _: object) -> Any:
    return schema["convert"](value)


for _kind in ("null", "int", "long", "bytes", "fixed", "record"):
    LOGICAL_READERS[f"{_kind}-{OUR_LOGICAL_TYPE}"] = _convert


def avro_reader(schema: Schema, references: Mapping[str, Schema], old_reading: bool) -> Reader:
    read_next = avro_stream_reader(schema, references, old_reading)

    def read(payload: bytes) -> Any:
        stream = io.BytesIO(payload)
        value = read_next(stream)
        if stream.tell() < len(payload):
            raise ValueError("bytes are left over")
        return value

    return read


def avro_stream_reader(
    schema: Schema, references: Mapping[str, Schema], old_reading: bool = False
) -> Callable[[io.BytesIO], Any]:
    """Reads one record from a stream, and leaves the rest."""
    allowance, named = Allowance(), dict[str, Any]()
    rewriter = _Rewriter(allowance, old_reading)
    try:
        for each in (*references.values(), schema):
            rewritten, _ = rewriter.rewrite(msgspec.json.decode(each.text), "", 0)
            if type(rewritten) is not dict or rewritten["type"] != "record":
                # fastavro finds referenced types only from within a record.
                rewritten = rewriter.counted(rewritten, 0)
            parsed = fastavro.parse_schema(rewritten, named)
    except (SchemaParseException, ValueError, KeyError, TypeError, RecursionError) as error:
        raise UnusableSchema(f"it is not valid Avro: {error}") from None

    def read_next(stream: io.BytesIO) -> Any:
        allowance.left = MOST_NESTED_VALUES
        return fastavro.schemaless_reader(stream, parsed)

    return read_next


class _Rewriter:
    """Keeps only what reading needs. Each method also gives how many values the type expands to."""

    def __init__(self, allowance: Allowance, old_reading: bool) -> None:
        self._allowance, self._old_reading = allowance, old_reading
        self._sizes: dict[str, int | None] = {}  # by full name; None while it is being defined
        self._depths: dict[str, int] = {}  # how far below its top each named type reaches
        self._deepest = 0
        self._numbers = itertools.count()

    def rewrite(self, schema: Any, namespace: str, depth: int) -> tuple[Any, int]:
        self._reach(depth)
        match schema:
            case "bytes":
                return _converted({"type": "bytes"}, as_base64), 1
            case str() if schema in (*NEVER_EMPTY, "null"):
                return schema, 1
            case str():
                return self._named(_full_name(schema, namespace), schema, depth)
            case list():
                branches = [self.rewrite(branch, namespace, depth) for branch in schema]
                return [branch for branch, _ in branches], max(size for _, size in branches)
            case {"type": "array" | "map" as kind}:
                key = "items" if kind == "array" else "values"
                item, size = self.rewrite(schema[key], namespace, depth + 1)
                return {
                    "type": kind,
                    key: item if item in NEVER_EMPTY else self.counted(item, size),
                }, 1
            case {"type": "record" | "error" | "enum" | "fixed"}:
                return self._definition(schema, namespace, depth)
            case {"type": "bytes", "logicalType": "big-decimal"} if not self._old_reading:
                return _converted({"type": "bytes"}, _big_decimal), 1
            case {"type": "bytes"}:
                return _converted({"type": "bytes"}, _from_bytes(schema)), 1
            case {"type": "int" | "long" as kind, "logicalType": str(name)} if name in TIMES:
                return _converted({"type": kind}, TIMES[name]), 1
            case {"type": "int" | "long" as kind, "connect.name": str(name)}:
                if name in CONNECT_TIMES and not self._old_reading:
                    return _converted({"type": kind}, CONNECT_TIMES[name]), 1
        return self.rewrite(schema["type"], namespace, depth)

    def _reach(self, depth: int) -> None:
        self._deepest = max(self._deepest, depth)
        if depth > MOST_DEPTH:
            raise UnusableSchema(f"it is nested more than {MOST_DEPTH} deep")

    def _named(self, name: str, spelled: str, depth: int) -> tuple[Any, int]:
        name = name if name in self._sizes else spelled
        if name not in self._sizes:
            raise UnusableSchema(f"it has the unknown type {name}")
        if (size := self._sizes[name]) is None:
            # fastavro recurses in C, where nothing else would stop it short of a crash.
            return self.counted(name, RECURSION_COST * (depth + 1) // 2), 1
        self._reach(depth + self._depths[name])
        return name, size

    def _definition(self, schema: dict[str, Any], namespace: str, depth: int) -> tuple[Any, int]:
        name = _full_name(schema["name"], schema.get("namespace", namespace) or "")
        if self._sizes.get(name) is not None:  # two references may both define it
            return self._named(name, name, depth)
        # The empty namespace keeps fastavro from taking the enclosing one.
        named: dict[str, Any] = {"type": schema["type"], "name": name, "namespace": ""}
        self._sizes[name], size = None, 1
        outer_deepest, self._deepest = self._deepest, depth
        if schema["type"] == "enum":
            named["symbols"] = schema["symbols"]
        elif schema["type"] == "fixed":
            named = _converted(named | {"size": schema["size"]}, _from_bytes(schema))
        else:
            named |= {"type": "record", "fields": []}
            for field in schema["fields"]:
                kind, inner = self.rewrite(field["type"], name.rpartition(".")[0], depth + 1)
                named["fields"].append({"name": field["name"], "type": kind})
                size += inner
            if name == "io.debezium.data.VariableScaleDecimal":
                _, unscaled = named["fields"]
                unscaled["type"] = "bytes"  # and not base64
                named = _converted(named, lambda v: decimal_value(v["value"], v["scale"]))
        if size > MOST_NESTED_VALUES:
            raise UnusableSchema(f"it expands to over {MOST_NESTED_VALUES:,} values")
        self._sizes[name], self._depths[name] = size, self._deepest - depth
        self._deepest = max(self._deepest, outer_deepest)
        return named, size

    def counted(self, schema: Any, cost: int) -> dict[str, Any]:
        """The same value, after a null that takes no bytes and charges the allowance."""
        toll = _converted({"type": "null"}, lambda _: self._allowance.spend(cost))
        wrapper = {
            "type": "record",
            "name": f"stream_perceptron_counted_{next(self._numbers)}",
            "namespace": "",
            "fields": [{"name": "toll", "type": toll}, {"name": "value", "type": schema}],
        }
        return _converted(wrapper, lambda record: record["value"])


def _full_name(name: str, namespace: str) -> str:
    return name if "." in name or not namespace else f"{namespace}.{name}"


def _converted(schema: dict[str, Any], convert: Convert) -> dict[str, Any]:
    return schema | {"logicalType": OUR_LOGICAL_TYPE, "convert": convert}


def _from_bytes(schema: dict[str, Any]) -> Convert:
    if schema.get("logicalType") == "decimal":
        scale = int(schema.get("scale", 0))
        return lambda unscaled: decimal_value(unscaled, scale)
    return as_base64


def _big_decimal(packed: bytes) -> int | float:
    """The bytes hold two Avro values: the unscaled number as bytes, and the scale."""
    stream = io.BytesIO(packed)
    unscaled: Any = fastavro.schemaless_reader(stream, "bytes")
    scale: Any = fastavro.schemaless_reader(stream, "int")
    return decimal_value(unscaled, scale)
