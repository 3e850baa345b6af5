"""The first records of a source, and the fields and values in them."""

import difflib
import math
import time
from collections.abc import Iterator, Mapping
from typing import Any

from stream_perceptron._core.features.values import spark_items
from stream_perceptron._errors import BadEvent
from stream_perceptron._events import envelopes
from stream_perceptron._events.event import Path
from stream_perceptron._events.fields import HEADER, is_beside_the_value
from stream_perceptron._text import option
from stream_perceptron.connectors._batch import EventBatch

SAMPLE = 1000  # records
MOST_FIELDS = 2000
MOST_SHOWN = 40  # fields, in a message
MOST_DEPTH = 32
FIRST_ITEMS = 10  # that are looked at in a list of objects or of texts
PLAIN, NESTED = {str, int, bool, float}, {list, dict}
ABSENT = object()

Items = list[tuple[str, Any]]  # every field of a document, at any depth, with its path


class Sample:
    """The fields that the first records of one source have."""

    def __init__(self, wanted: dict[str, str], paths: list[str]) -> None:
        """`wanted` has the option that names each field. Those in `paths` cannot be in a list."""
        self.wanted, self.paths = wanted, {name: Path(name) for name in paths}
        self.size = 0
        self.first_at = math.inf
        self.fields: dict[str, None] = {}  # in the order in which they came
        self.headers: dict[str, None] = {}
        self.envelope: tuple[str, str] | None = None

    def take(self, batch: EventBatch) -> Iterator[tuple[int, dict[Any, Any], Items]]:
        """Notes the documents for which there is room. Gives the index, the document, its items."""
        for index in range(batch.start, batch.stop):
            if self.size == SAMPLE:
                return
            if (document := batch.decoder.document(batch.records, index)) is None:
                continue
            self.size += 1
            self.first_at = min(self.first_at, time.monotonic())
            self.envelope = self.envelope or envelopes.recognise(document)
            if batch.records.headers is not None and len(self.headers) < MOST_FIELDS:
                self.headers |= {HEADER + name: None for name, _ in batch.records.headers[index]}
            items = walk(document)
            if not self.fields.keys() >= dict(items).keys():
                self._note_new_fields(document, items)
            yield index, document, items

    def _note_new_fields(self, document: dict[Any, Any], items: Items) -> None:
        for name, _ in items:
            if name in self.paths and self.paths[name].find(document, ABSENT) is ABSENT:
                continue
            if name in self.wanted or len(self.fields) < MOST_FIELDS:
                self.fields[name] = None

    def missing(self, name: str) -> str:
        seen = [*self.fields, *self.headers]
        listed = ", ".join(f"{other!r:.60}" for other in seen[:MOST_SHOWN])
        if len(seen) > MOST_SHOWN:
            listed += ", …"
        hint = self.hint(name, seen, "unwrap")
        events = "event" if self.size == 1 else f"{self.size:,} events"
        return f"no field {name!r} in the first {events}, only {listed}.{hint}"

    def hint(self, name: str, seen: list[str], unwrap_option: str) -> str:
        if self.envelope is not None and not name.startswith((f"{self.envelope[1]}.", "@")):
            kind, path = self.envelope
            return f" This is a {kind} envelope: try {option(unwrap_option, path)}."
        close = [other for other in seen if other.casefold() == name.casefold()]
        close += [other for other in seen if other.endswith(f".{name}")]
        close += difflib.get_close_matches(name, seen, 1)
        if close:
            return f" Did you mean {close[0]!r}?"
        return " Only a Kafka record has a key and headers." if is_beside_the_value(name) else ""


def walk(event: Mapping[Any, Any], prefix: str = "", depth: int = 0) -> Items:
    """Every field with its path, those that hold others included."""
    items = []
    for key, value in event.items():
        items.append((f"{prefix}{key}", value))
        if type(value) in NESTED and depth < MOST_DEPTH:
            for inner in value[:FIRST_ITEMS] if type(value) is list else [value]:
                if type(inner) is dict:
                    items += walk(inner, f"{prefix}{key}.", depth + 1)
    return items


def leaves(items: Items) -> Iterator[tuple[str, Any]]:
    """Each number, text or list of numbers, by the path of the features that it gives."""
    within: tuple[str, ...] = ()  # a Spark vector, whose parts are no fields
    for path, value in items:
        if within and path.startswith(within):
            continue
        if type(value) in PLAIN:
            if value == value:  # NaN is missing
                yield path, value
            continue
        if type(value) is dict and (numbers := _spark_numbers(value)) is not None:
            within, value = (f"{path}.",), numbers
        if type(value).__name__ == "ndarray" and value.ndim == 1:  # from a transform
            value = value.tolist()
        if type(value) is not list:
            continue
        if value and type(value[0]) in (int, float):
            yield path, [item for item in value if type(item) in (int, float)]
        else:
            yield from ((path, item) for item in value[:FIRST_ITEMS] if type(item) is str)


def _spark_numbers(value: dict[Any, Any]) -> list[Any] | None:
    try:
        items = spark_items(value, "")
    except BadEvent:
        return None
    return None if items is None else [number for _, number in items]
