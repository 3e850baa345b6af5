"""The envelopes that Kafka Connect, Debezium and CloudEvents put around an event."""

import base64
from collections.abc import Callable
from typing import Any

from stream_perceptron._errors import BadEvent

MOST_DECIMAL_BYTES = 64
MOST_SCALE = 300

Convert = Callable[[Any], Any]


def is_connect(document: dict[str, Any]) -> bool:
    return "payload" in document and type(document.get("schema")) is dict


def recognise(document: dict[str, Any]) -> tuple[str, str] | None:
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


def decimal_value(unscaled: bytes, scale: int) -> int | float:
    """The number that JSON would give for the same digits. Raises ValueError."""
    if len(unscaled) > MOST_DECIMAL_BYTES or abs(scale) > MOST_SCALE:
        raise ValueError("a decimal is out of range")
    whole = int.from_bytes(unscaled, signed=True)
    power: int = 10 ** abs(scale)
    return whole / power if scale > 0 else whole * power


class ConnectDecimals:
    """Makes numbers of the base64 text that Connect writes for decimals, where its schema says."""

    def __init__(self) -> None:
        self._latest: tuple[Any, Convert | None] = (None, None)  # every record repeats its schema

    def restore(self, envelope: dict[str, Any]) -> None:
        schema, convert = self._latest
        try:
            if envelope["schema"] != schema:
                convert = _converter(envelope["schema"])
                self._latest = envelope["schema"], convert
            if convert is not None and envelope["payload"] is not None:
                envelope["payload"] = convert(envelope["payload"])
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise BadEvent(f"a decimal does not fit the envelope's schema: {error}") from None


def _converter(schema: Any) -> Convert | None:
    """None if there is no decimal in it."""
    match schema:
        case {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": scale}}:
            # With decimal.format=NUMERIC it is a number already.
            return lambda value: _from_base64(value, int(scale)) if type(value) is str else value
        case {"name": "io.debezium.data.VariableScaleDecimal"}:
            return lambda value: _from_base64(value["value"], value["scale"])
        case {"type": "struct", "fields": list(fields)}:
            inner = {field["field"]: convert for field in fields if (convert := _converter(field))}
            return (lambda struct: _converted(struct, inner)) if inner else None
        case {"type": "array", "items": items} if of_item := _converter(items):
            return lambda array: [item if item is None else of_item(item) for item in array]
        case {"type": "map", "keys": {"type": "string"}, "values": of} if each := _converter(of):
            return lambda entries: _converted(entries, dict.fromkeys(entries, each))
    return None


def _converted(struct: dict[str, Any], converters: dict[str, Convert]) -> dict[str, Any]:
    for name, convert in converters.items():
        if struct.get(name) is not None:
            struct[name] = convert(struct[name])
    return struct


def _from_base64(text: str, scale: int) -> int | float:
    return decimal_value(base64.b64decode(text, validate=True), scale)
