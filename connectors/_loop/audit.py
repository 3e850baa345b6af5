"""Looks at the first events and at the classes for signs of a mistaken command."""

import difflib
import logging
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from stream_perceptron._events.fields import Fields
from stream_perceptron._model import LinearModel, field_names, internals
from stream_perceptron._text import option
from stream_perceptron.connectors._batch import EventBatch

log = logging.getLogger("stream_perceptron")

SAMPLE = 1000
PATIENCE = 10  # seconds after which a slow stream's missing fields are named
MOST_FIELDS = 2000
MOST_WEIGHTS = 200_000  # listing more would hold up the first prediction
NUMBER = re.compile(r"\s*[+-]?\d*\.?\d+([eE][+-]?\d+)?\s*")
# Such as $1,200, 15%, (3.5), 17- or 1 234.
FORMATTED = re.compile(r"[\s(+−-]*[$€£¥₹]?[\s−-]*\d+([,' ]\d{3})*([.,]\d+)?\s?[$€£¥₹%)-]?\s*")
MISSING = frozenset(["", "?", "na", "n/a", "nan", "null", "none", "-"])
FIELD_END = re.compile(r"[=:.\[]")


class Audit:
    def __init__(self, model: Any, fields: Fields, learns: bool, joins_labels: bool) -> None:
        self.model, self.learns = model, learns
        self.is_ours = isinstance(model, LinearModel)
        self.top_level = {name: role for role, name in vars(fields).items() if name}
        self.roles = {
            name: role
            for role in ("text", "categorical", "ignore")
            for name in field_names(getattr(model, role) if self.is_ours else None)
        } | self.top_level
        optional: tuple[str, ...] = ()  # the roles whose field this source need not have
        if not learns:
            optional = ("label", "weight", "time", "ignore")
        elif joins_labels:
            optional = ("label",)
        self.label = fields.label
        self.expected = [name for name, role in self.roles.items() if role not in optional]
        self.warns_of_third = self.is_ours and len(model.labels) <= 2
        self.strings: defaultdict[str, list[str]] = defaultdict(list)  # by field, for all seen
        self.first_number: dict[str, int] = {}  # by field, how many strings came before it
        self.examined = 0
        self.first_at = 0.0
        self.done = False

    def examine(self, batch: EventBatch) -> None:
        if self.done or batch.holds_labels:
            return
        for index in range(batch.start, batch.stop)[: SAMPLE - self.examined]:
            if (document := batch.decoder.document(batch.records, index)) is not None:
                self.examined += 1
                self.first_at = self.first_at or time.monotonic()
                self._note(document)
        if self.examined == SAMPLE:
            self.conclude()

    def _note(self, x: dict[Any, Any]) -> None:
        for name, value in _walk(x, "", 0):
            if name in self.top_level and name not in x:
                continue
            if name in self.strings or name in self.roles or len(self.strings) < MOST_FIELDS:
                values = self.strings[name]
                if type(value) is not str:
                    if type(value) in (int, float):
                        self.first_number.setdefault(name, len(values))
                elif value.strip().lower() not in MISSING:
                    values.append(value[:200])

    def tick(self) -> None:
        """Called while the source is idle."""
        if self.expected and self.examined and time.monotonic() - self.first_at > PATIENCE:
            self._check_expected()

    def conclude(self) -> None:
        if self.done or not self.examined:
            return
        self.done = True
        self._check_expected()
        if not self.is_ours:
            return
        plain = [
            name
            for name in self.strings
            if not any(name == parent or name.startswith(f"{parent}.") for parent in self.roles)
        ]
        for name in plain:
            _check_strings(name, self.strings[name], self.first_number.get(name))
        if not self.learns:
            _check_known(self.model, plain)
        for values in self.strings.values():
            values.clear()

    def _check_expected(self) -> None:
        for name in self.expected:
            if name not in self.strings:
                log.warning("%s: %s", option(self.roles[name]), self.missing(name))
        self.expected = []

    def why_no_labels(self, records: int) -> str:
        if self.examined and self.label is not None and self.label not in self.strings:
            return self.missing(self.label)
        return f"all {records:,} records were rejected or have no label"

    def missing(self, name: str) -> str:
        seen = list(self.strings)
        close = [other for other in seen if other.casefold() == name.casefold()]
        close += difflib.get_close_matches(name, seen, 1)
        listed = ", ".join(f"{other!r:.60}" for other in seen[:40])
        if len(seen) > 40:
            listed += ", …"
        hint = f" Did you mean {close[0]!r}?" if close else ""
        if name in self.top_level and "." in name and name.partition(".")[0] in seen:
            hint = f" The {self.top_level[name]} cannot be a nested field."
        return f"no field {name!r} in the first {self.examined:,} events, only {listed}.{hint}"

    def check_classes(self, labels: list[Any]) -> None:
        if self.warns_of_third and len(labels) > 2:
            self.warns_of_third = False
            log.warning(
                "a third label, %.60r, makes the model multi-class; %s rejects other labels",
                *(labels[2], option("classes")),
            )


def _check_strings(name: str, values: list[str], first_number: int | None) -> None:
    if first_number is not None:
        # The model itself warns of text that follows a number.
        if first_number == len(values) > 0 and not NUMBER.fullmatch(values[0]):
            log.warning(
                "%.60r holds numbers, but also text such as %.40r, taken as a category",
                *(name, values[0]),
            )


def _check_known(model: LinearModel, fields: list[str]) -> None:
    """Fields under other names than in training would silently count for nothing."""
    facts = internals.facts(model)
    if facts.hashed_features or facts.named_features * max(len(model.labels), 2) > MOST_WEIGHTS:
        return
    known = {FIELD_END.split(str(name), 1)[0] for name in internals.feature_names(model)}
    folded = {name.casefold() for name in known}
    unknown = [name for name in fields if FIELD_END.split(name, 1)[0] not in known]
    if 2 * len(unknown) > len(fields) or any(name.casefold() in folded for name in unknown):
        log.warning(
            "the model has learned nothing from %.300r; its fields are %.300r",
            *(unknown, sorted(name for name in known if not name.startswith("@"))),
        )


def _walk(event: Mapping[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in event.items():
        yield f"{prefix}{key}", value
        for inner in value[:10] if type(value) is list else [value]:
            if type(inner) is dict and depth < 32:
                yield from _walk(inner, f"{prefix}{key}.", depth + 1)
