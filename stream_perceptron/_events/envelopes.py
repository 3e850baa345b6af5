"""The envelopes of Kafka Connect, Debezium and CloudEvents, and the types that they declare."""

import base64
import datetime
import logging
from collections.abc import Callable
from typing import Any

from stream_perceptron._errors import BadEvent
from stream_perceptron._json import decode_json
from stream_perceptron._text import option

log = logging.getLogger("stream_perceptron")

Document = dict[str, Any]
Convert = Callable[[Any], Any]

# Debezium adds these keys to a row that it has taken out of its envelope.
CHANGE_MARKS = ("__deleted", "__op")
OPS_WITHOUT_A_ROW = ("d", "t", "m")  # a deletion, a truncation and a message
# What Debezium writes for a large value that an update left alone, by the column's type.
UNAVAILABLE = "__debezium_unavailable_value"
PLACEHOLDERS = (
    UNAVAILABLE,
    base64.b64encode(UNAVAILABLE.encode()).decode(),
    [UNAVAILABLE],
    list(UNAVAILABLE.encode()),
    {UNAVAILABLE: UNAVAILABLE},
)
MOST_DECIMAL_BYTES = 64
MOST_SCALE = 300
EPOCH = datetime.datetime(1970, 1, 1)
DAY = 86_400 * 10**6  # microseconds
ABSENT = object()


def recognise(document: Document) -> tuple[str, str] | None:
    """What kind of envelope this is, if any, and the path of the event in it."""
    if "payload" in document and "schema" in document:
        payload = document["payload"]
        if type(payload) is not dict:
            return None
        inner = recognise(payload)
        return (inner[0], f"payload.{inner[1]}") if inner else ("Kafka Connect", "payload")
    if "after" in document and "op" in document:
        return "Debezium", "after"
    if "specversion" in document and "data" in document:
        return "CloudEvents", "data"
    return None


class Envelope:
    """Finds the event in a decoded record.

    `unwrap` is the event's path. With a `?` at its end, a record that lacks the path is itself the
    event. With `old_reading`, for a model from before format 3, Connect's times stay numbers and
    Debezium's marks and placeholders stay features.
    """

    def __init__(self, unwrap: str | None, old_reading: bool = False) -> None:
        from .event import Path  # that module imports this one

        name = (unwrap or "").removesuffix("?")
        self.name, self._is_required, self._old_reading = name, name == unwrap, old_reading
        self._path = Path(name) if name else None
        is_debezium = name.rpartition(".")[2] == "after"
        self._op = Path(name.removesuffix("after") + "op") if is_debezium else None
        # Each record repeats its schema, so the last one's converter is kept.
        self._schema: Any = None
        self._convert: Convert | None = None
        self._has_warned = False

    def open(self, document: Document, is_question: bool = False) -> tuple[Document | None, bool]:
        """The event, or None if the record has none, and whether it is an update to an old row.

        A question may come without its envelope. Uses up `document`. Raises BadEvent.
        """
        if "payload" in document and type(document.get("schema")) is dict:
            self._apply_schema(document)
        op = None if self._op is None else self._op.find(document, None)
        if op in OPS_WITHOUT_A_ROW:
            return None, False
        event = self._find_event(document, op is not None, self._is_required and not is_question)
        if event is None:
            return None, False
        if "__deleted" in event or "__op" in event:
            take = event.get if self._old_reading else event.pop
            is_deleted, op = str(take("__deleted", "")).lower() == "true", take("__op", op)
            if is_deleted or op in OPS_WITHOUT_A_ROW:
                return None, False
        elif op != "u":
            return event, False
        if not self._old_reading:
            event.update({name: None for name, value in event.items() if value in PLACEHOLDERS})
        return event, op == "u"

    def warn_of_updates(self) -> None:
        """For a run that learns an update as if it were a new event. Warns once."""
        if not self._has_warned:
            self._has_warned = True
            op = "__op" if self._op is None else self._op.name
            log.warning(
                "Debezium's updates are learned as new events, so a changed row counts again: "
                "leave them out with %s, or give %s to take only their labels",
                option("where", f"@value.{op}=c,r"),
                option("id"),
            )

    def _find_event(self, document: Document, has_op: bool, is_required: bool) -> Document | None:
        if self._path is None:
            return document
        found = self._path.find(document, ABSENT)
        if found is None or type(found) is dict:
            return found
        if has_op and type(found) is str:  # Debezium writes MongoDB's documents as text
            return _from_mongodb(found)
        if not is_required:
            return document
        wanted = option("unwrap", self.name)
        if found is ABSENT:
            keys = f"{list(document)!r:.200}"
            raise BadEvent(f"{wanted} finds nothing in a record of {keys}", "malformed")
        raise BadEvent(f"{wanted} finds {found!r:.40}, not an object", "malformed")

    def _apply_schema(self, envelope: Document) -> None:
        try:
            if envelope["schema"] != self._schema:
                times = {} if self._old_reading else CONNECT_TIMES
                self._convert = _converter(envelope["schema"], times)
                self._schema = envelope["schema"]
            if self._convert is not None and envelope["payload"] is not None:
                envelope["payload"] = self._convert(envelope["payload"])
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise BadEvent(f"a value does not fit the envelope's schema: {error}") from None


# Declared types, as the values that JSON would have for them


def decimal_value(unscaled: bytes, scale: int) -> int | float:
    """The number that JSON would give for the same digits. Raises ValueError."""
    if len(unscaled) > MOST_DECIMAL_BYTES or abs(scale) > MOST_SCALE:
        raise ValueError("a decimal is out of range")
    whole = int.from_bytes(unscaled, signed=True)
    power: int = 10 ** abs(scale)
    return whole / power if scale > 0 else whole * power


def iso_time(microseconds: int, zone: str = "Z") -> str | None:
    """Missing outside the years 1 to 9999, which is how databases write "infinity"."""
    try:
        return (EPOCH + datetime.timedelta(microseconds=microseconds)).isoformat() + zone
    except OverflowError:
        return None


def iso_date(days: int) -> str | None:
    time = iso_time(days * DAY)
    return time and time.partition("T")[0]


def iso_time_of_day(microseconds: int) -> str:
    return (EPOCH + datetime.timedelta(microseconds=microseconds % DAY)).time().isoformat()


# By the name of the type in a schema of Kafka Connect. Each takes a whole number.
CONNECT_TIMES: dict[str, Convert] = {
    "org.apache.kafka.connect.data.Timestamp": lambda count: iso_time(count * 1000),
    "org.apache.kafka.connect.data.Date": iso_date,
    "org.apache.kafka.connect.data.Time": lambda count: iso_time_of_day(count * 1000),
    "io.debezium.time.Timestamp": lambda count: iso_time(count * 1000, zone=""),
    "io.debezium.time.MicroTimestamp": lambda count: iso_time(count, zone=""),
    "io.debezium.time.NanoTimestamp": lambda count: iso_time(count // 1000, zone=""),
    "io.debezium.time.Date": iso_date,
    "io.debezium.time.Time": lambda count: iso_time_of_day(count * 1000),
    "io.debezium.time.MicroTime": iso_time_of_day,
    "io.debezium.time.NanoTime": lambda count: iso_time_of_day(count // 1000),
}


def _converter(schema: Any, times: dict[str, Convert]) -> Convert | None:
    """For a value of this Connect schema. None if JSON has all of its parts right already."""
    match schema:
        case {"name": str(name)} if name in times:
            return lambda value: times[name](value) if type(value) is int else value
        case {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": scale}}:
            # With decimal.format=NUMERIC it is a number already.
            return lambda value: _from_base64(value, int(scale)) if type(value) is str else value
        case {"name": "io.debezium.data.VariableScaleDecimal"}:
            return lambda value: _from_base64(value["value"], value["scale"])
        case {"type": "struct", "fields": list(fields)}:
            inner = {f["field"]: convert for f in fields if (convert := _converter(f, times))}
            return (lambda struct: _converted(struct, inner)) if inner else None
        case {"type": "array", "items": items} if each := _converter(items, times):
            return lambda array: [item if item is None else each(item) for item in array]
        case {"type": "map", "keys": {"type": "string"}, "values": values}:
            if of_value := _converter(values, times):
                return lambda entries: _converted(entries, dict.fromkeys(entries, of_value))
    return None


def _converted(struct: Document, converters: dict[str, Convert]) -> Document:
    for name, convert in converters.items():
        if struct.get(name) is not None:
            struct[name] = convert(struct[name])
    return struct


def _from_base64(text: str, scale: int) -> int | float:
    return decimal_value(base64.b64decode(text, validate=True), scale)


# MongoDB's extended JSON declares a type by an object with one of these as its only key.
MONGODB_TYPES: dict[str, Convert] = {
    "$oid": str,
    "$uuid": str,
    "$numberInt": int,
    "$numberLong": int,
    "$numberDouble": float,
    "$numberDecimal": float,
    "$date": lambda at: at if type(at) is str else iso_time(at * 1000),
}


def _from_mongodb(text: str) -> Document:
    def plain(value: Any) -> Any:
        if type(value) is list:
            return [plain(item) for item in value]
        if type(value) is not dict:
            return value
        fields = {name: plain(inner) for name, inner in value.items()}
        if len(fields) == 1 and (kind := next(iter(fields))) in MONGODB_TYPES:
            return MONGODB_TYPES[kind](fields[kind])
        return fields

    document = decode_json(text.encode(errors="replace"))
    try:
        return {name: plain(value) for name, value in document.items()}
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise BadEvent(f"a value does not fit its MongoDB type: {error}", "malformed") from None
