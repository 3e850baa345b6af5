"""Looks at the first events and at the classes for signs of a mistaken command."""

import difflib
import logging
import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from stream_perceptron._core.learning.model import class_key
from stream_perceptron._core.scoring import is_missing_label
from stream_perceptron._events import envelopes
from stream_perceptron._events.event import Path
from stream_perceptron._events.fields import HEADER, Fields, is_beside_the_value
from stream_perceptron._model import LinearModel, field_names
from stream_perceptron._state.input import InputSettings
from stream_perceptron._text import option
from stream_perceptron.connectors._batch import EventBatch

log = logging.getLogger("stream_perceptron")

SAMPLE = 1000
PATIENCE = 10  # seconds after which a slow stream's missing fields are named
MOST_FIELDS = 2000
MOST_LISTED = 100_000  # features; listing more would hold up the first prediction
NUMBER = re.compile(r"\s*[+-]?\d*\.?\d+([eE][+-]?\d+)?\s*")
MISSING = frozenset(["", "?", "na", "n/a", "nan", "null", "none", "-"])
FIELD_END = re.compile(r"[=:.\[]")
ABSENT = object()


class Sample:
    """The fields that the first records of one source have."""

    def __init__(self, wanted: dict[str, str], paths: list[str]) -> None:
        """`wanted` has the option that names each field. Those in `paths` cannot be in a list."""
        self.wanted, self.paths = wanted, {name: Path(name) for name in paths}
        self.size = 0
        self.first_at = 0.0
        self.fields: dict[str, None] = {}  # in the order in which they came
        self.headers: dict[str, None] = {}
        self.envelope: tuple[str, str] | None = None

    def take(self, batch: EventBatch) -> Iterator[dict[Any, Any]]:
        """Notes and gives the documents for which there is room."""
        for index in range(batch.start, batch.stop):
            if self.size == SAMPLE:
                return
            if (document := batch.decoder.document(batch.records, index)) is None:
                continue
            self.size += 1
            self.first_at = self.first_at or time.monotonic()
            self.envelope = self.envelope or envelopes.recognise(document)
            if batch.records.headers is not None and len(self.headers) < MOST_FIELDS:
                self.headers |= {HEADER + name: None for name, _ in batch.records.headers[index]}
            for name, _ in _walk(document, "", 0):
                if name in self.paths and self.paths[name].find(document, ABSENT) is ABSENT:
                    continue
                if name in self.wanted or len(self.fields) < MOST_FIELDS:
                    self.fields[name] = None
            yield document

    def missing(self, name: str, unwrap_option: str) -> str:
        seen = [*self.fields, *self.headers]
        listed = ", ".join(f"{other!r:.60}" for other in seen[:40])
        if len(seen) > 40:
            listed += ", …"
        hint = self.hint(name, seen, unwrap_option)
        return f"no field {name!r} in the first {self.size:,} events, only {listed}.{hint}"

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


class Audit:
    def __init__(self, model: Any, inputs: InputSettings, learns: bool) -> None:
        self.model, self.inputs, self.learns = model, inputs, learns
        self.is_ours = isinstance(model, LinearModel)
        self.warns_of_third = self.is_ours and len(model.labels) <= 2
        parts = {name: role for role, name in inputs.fields.by_role().items()}
        # The model's fields are those after the transform, which is not run a second time for this.
        self.sees_features = self.is_ours and inputs.transform is None
        self.events = Sample((_model_roles(model) if self.sees_features else {}) | parts, [*parts])
        self.labels = Sample({}, [])
        self.unchecked = [
            name for name, role in self.events.wanted.items() if role not in self._optional_roles()
        ]
        self.first_text: dict[str, str] = {}  # by field, if it came before any number
        self.numeric: set[str] = set()
        self.text_after_number: set[str] = set()
        self.given_labels: Counter[Any] = Counter()
        self.done = self.has_checked_labels = False

    def _optional_roles(self) -> tuple[str, ...]:
        """Those whose field this source need not have."""
        if not self.learns:
            return "label", "weight", "time", "ignore"
        return ("label",) if self.inputs.label_timeout is not None else ()

    def examine(self, batch: EventBatch) -> None:
        if batch.holds_labels:
            if not self.labels.size and next(self.labels.take(batch), None) is not None:
                self._check_label_source()
            return
        if self.done:
            return
        for document in self.events.take(batch):
            self._note_values(document)
        if self.events.size == SAMPLE:
            self.conclude()

    def _note_values(self, document: dict[Any, Any]) -> None:
        for name, value in _walk(document, "", 0):
            if name == self.inputs.label:
                if type(value) in (str, int, float, bool) and not is_missing_label(value):
                    self.given_labels[value] += 1
            elif name not in self.events.fields:
                continue
            elif type(value) in (int, float):
                self.numeric.add(name)
            elif type(value) is str and value.strip().lower() not in MISSING:
                if name in self.numeric:
                    self.text_after_number.add(name)
                else:
                    self.first_text.setdefault(name, value[:200])

    def tick(self) -> None:
        """Called while the source is idle."""
        if self.events.size and time.monotonic() - self.events.first_at > PATIENCE:
            self._check_expected()

    def conclude(self) -> None:
        if self.done or not self.events.size:
            return
        self.done = True
        self._check_expected()
        if not self.sees_features:
            return
        roles = self.events.wanted
        plain = [
            name
            for name in self.events.fields
            if not any(name == parent or name.startswith(f"{parent}.") for parent in roles)
        ]
        for name in plain:
            self._check_text_before_numbers(name)
        if not self.learns:
            _check_known_fields(self.model, plain)

    def _check_expected(self) -> None:
        """Says each thing once, and so is also right for a stream that is too slow to conclude."""
        events, has_advised = self.events, False
        for name in self.unchecked:
            if name not in events.fields:
                log.warning("%s: %s", option(events.wanted[name]), events.missing(name, "unwrap"))
                has_advised = True
        self.unchecked = []
        if self.has_checked_labels:
            return
        self.has_checked_labels = True
        if not self.learns:
            if self.is_ours:
                _check_known_labels(self.model, self.given_labels)
        elif not self._check_joined_label() and not has_advised:
            self._check_envelope()

    def _check_joined_label(self) -> bool:
        """Whether it warned. Late labels may not have come yet, but a default would hide a typo."""
        inputs, events = self.inputs, self.events
        label = inputs.label
        if inputs.label_timeout is None or label is None or label in events.fields:
            return False
        has_source = self.labels.size or inputs.label_field or inputs.label_value is not None
        if has_source:
            return False
        message = events.missing(label, "unwrap")
        if inputs.default_label is not None:
            message += f" Until labels come, every event is learned as {inputs.default_label!r}."
        elif not message.endswith("?") and events.envelope is None:
            return False
        log.warning("%s: %s", option("label"), message)
        return True

    def _check_envelope(self) -> None:
        if self.events.envelope is not None and self.inputs.transform is None:
            kind, path = self.events.envelope
            whole = f"{self.inputs.unwrap}.{path}" if self.inputs.unwrap else path
            log.warning(
                "the records are in a %s envelope, whose own fields are taken as features: try %s",
                *(kind, option("unwrap", whole)),
            )

    def _check_label_source(self) -> None:
        """By its first record, since labels can be too rare to wait for a sample."""
        inputs = self.inputs
        own = Fields(inputs.label_field or inputs.label, inputs.label_id or inputs.id)
        for role, name in own.by_role().items():
            if name not in self.labels.fields and (role == "id" or inputs.label_value is None):
                flag = option("label_field" if role == "label" else "label_id")
                hint = self.labels.hint(name, list(self.labels.fields), "label_unwrap")
                if role == "label" and not hint:
                    hint = f" If being there is the label, give {option('label_value')}."
                log.warning(
                    "the label source has no field %r, only %.300r: its own name goes in %s.%s",
                    *(name, list(self.labels.fields), flag, hint),
                )

    def _check_text_before_numbers(self, name: str) -> None:
        """The model itself warns of text that follows a number."""
        text = self.first_text.get(name)
        if text is None or name not in self.numeric or name in self.text_after_number:
            return
        if not NUMBER.fullmatch(text):
            log.warning(
                "%.60r holds numbers, but also text such as %.40r, taken as a category", name, text
            )

    def why_no_labels(self, records: int) -> str:
        label = self.inputs.label
        if self.events.size and label is not None and label not in self.events.fields:
            return self.events.missing(label, "unwrap")
        return f"all {records:,} records were rejected or have no label"

    def check_classes(self, labels: list[Any]) -> None:
        if self.warns_of_third and len(labels) > 2:
            self.warns_of_third = False
            log.warning(
                "a third label, %.60r, makes the model multi-class; %s rejects other labels",
                *(labels[2], option("classes")),
            )


def _model_roles(model: LinearModel) -> dict[Any, str]:
    """By field, the option of the model that names it."""
    roles = {name: "cross" for names in model.cross or () for name in names}
    for role in ("text", "categorical", "numeric", "ignore"):
        roles |= dict.fromkeys(field_names(getattr(model, role)), role)
    return roles


def _check_known_labels(model: LinearModel, given: Counter[Any]) -> None:
    known = set(map(class_key, model.labels))
    unknown = [label for label, _ in given.most_common() if class_key(label) not in known]
    if unknown:
        log.warning(
            "the model does not know the labels %.300r, so they count as mistakes; "
            "its classes are %.300r",
            *(unknown, model.labels),
        )


def _check_known_fields(model: LinearModel, fields: list[str]) -> None:
    """Fields under other names than in training would silently count for nothing."""
    unknown = [name for name in fields if not model._vectorizer.has_field(name)]
    is_miscased = any(
        model._vectorizer.has_field(spelling)
        for name in unknown
        for spelling in (name.lower(), name.upper(), name.title())
    )
    if not (is_miscased or 2 * len(unknown) > len(fields)):
        return
    known = ""
    if model._facts()["named"] <= MOST_LISTED:
        names = {FIELD_END.split(str(name), 1)[0] for name in model._names()}
        known = f"; its fields are {sorted(name for name in names if name[:1] != '@')!r:.300}"
    log.warning("the model has learned nothing from %.300r%s", unknown, known)


def _walk(event: Mapping[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in event.items():
        yield f"{prefix}{key}", value
        for inner in value[:10] if type(value) is list else [value]:
            if type(inner) is dict and depth < 32:
                yield from _walk(inner, f"{prefix}{key}.", depth + 1)
