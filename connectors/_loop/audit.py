"""Shows the judge a run's first records, and checks that they have what the command names."""

import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from stream_perceptron._core.features import doubts
from stream_perceptron._core.features.doubts import Profile
from stream_perceptron._core.features.judge import Doubt, Judge, log
from stream_perceptron._core.features.values import is_within
from stream_perceptron._core.learning.model import class_key
from stream_perceptron._core.scoring import is_missing_label
from stream_perceptron._events import times
from stream_perceptron._events.event import Extractor, Path
from stream_perceptron._events.fields import Fields, values_by_field
from stream_perceptron._model import LinearModel, field_names
from stream_perceptron._model.settings import ROLES, fields_with
from stream_perceptron._state.input import InputSettings
from stream_perceptron._text import option
from stream_perceptron.connectors._batch import EventBatch
from stream_perceptron.connectors._inbox.source import Inbox

from .sample import MOST_FIELDS, SAMPLE, Items, Sample, leaves, walk

PATIENCE = 10  # seconds after which a slow stream is judged by what has come
LOOK_EVERY = 1.0  # seconds between looks at one later record, for fields with a new spelling
MOST_VALUES = 10_000  # that are profiled, so that wide records do not hold up the start
LEAST_OF_ONE_CLASS = 100  # labels; among fewer, a rare class may well be absent
MOST_NAMED = 10  # values that `--where` left out, in a message
MOST_LISTED = 100_000  # features; listing more would hold up the first prediction
FIELD_END = re.compile(r"[=:.\[]")
DERIVED_PART = re.compile(r"(\.hour|\.weekday|\[\d+\])$")
DOTS_FOR_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")


class Audit:
    """Raises a run's doubts. The loop shows it each batch, and it takes the first as a sample."""

    def __init__(
        self, model: Any, inputs: InputSettings, learns: bool, has_label_source: bool = False
    ) -> None:
        self.model, self.inputs, self.learns = model, inputs, learns
        self._has_label_source = has_label_source
        self.is_ours = isinstance(model, LinearModel)
        self.judge: Judge = model._vectorizer.judge if self.is_ours else Judge()
        self.judge.doubts.clear()  # those of an earlier run
        # The model's fields are those after the transform, which is not run a second time for this.
        self.sees_features = self.is_ours and inputs.transform is None
        self.parts = {name: role for role, name in inputs.fields.by_role().items()}
        self.parts |= dict.fromkeys(inputs.entities or (), "entities")
        self.conditions = values_by_field(inputs.where or ())
        self.where = Extractor(Fields(), where=inputs.where)
        named = dict.fromkeys(self.conditions, "where") | self.parts
        self.events = Sample((_model_roles(model) if self.sees_features else {}) | named, [*named])
        self.labels = Sample({}, [])
        self.profiles: dict[str, Profile] = {}
        self.given_labels: Counter[Any] = Counter()
        self.values_left: float = MOST_VALUES
        self.admitted = 0  # documents of the sample that meet the conditions
        self.left_out: dict[str, dict[Any, None]] = {name: {} for name in self.conditions}
        self._judged_size = 0  # the size of the sample when it was last judged
        self._is_done = False
        self._is_inbox = inputs.source == Inbox.name  # whose labels are checked as they are posted
        self._awaits_third_class = self.is_ours and len(model.labels) <= 2
        self._names_met: set[str] = set()
        self._spellings: dict[str, str] = {}  # each field's name, by its `spelling_key`
        self._last_file, self._next_look_at = "", 0.0
        self._delimiter: str | None = None  # of a CSV file

    @property
    def doubts(self) -> list[str]:
        return [doubt.message for doubt in self.judge.doubts.values()]

    @property
    def is_label_in_doubt(self) -> bool:
        fields = {doubt.field for doubt in self.judge.doubts.values()}
        return self.inputs.label is not None and self.inputs.label in fields

    def _doubt(self, name: str, field: str | None, message: str, fix: str | None = None) -> None:
        self.judge.raise_doubt(Doubt(name, field, message, fix))

    # Taking the sample

    def examine(self, batch: EventBatch) -> None:
        """Call it before the batch is learned."""
        if self.is_ours:
            self.model._vectorizer.judge = self.judge
        if batch.holds_labels:
            is_first = not (self.labels.size or self._is_inbox)
            if is_first and next(self.labels.take(batch), None) is not None:
                self._check_label_source()
        elif self._is_done:
            self._look_again(batch)
        else:
            self.judge.awaits_sample = self.sees_features and self.learns and not self._judged_size
            declared = batch.decoder.declared()
            self.judge.declared |= {name for name in declared if declared[name] == "category"}
            for index, document, items in self.events.take(batch):
                self._note(batch, index, document, items)
            if self.events.size == SAMPLE:
                self.conclude()
            elif not self._judged_size:
                self.tick()

    def _note(self, batch: EventBatch, index: int, document: dict[Any, Any], items: Items) -> None:
        if self.conditions and not self.where.admits(document):
            for name, seen in self.left_out.items():
                if len(seen) < MOST_NAMED:
                    seen[repr(Path(name).find(document, None))[:40]] = None
            return
        self.admitted += 1
        if self.inputs.label is not None:
            label = self.events.paths[self.inputs.label].find(document, None)
            if type(label) in (str, int, float, bool) and not is_missing_label(label):
                self.given_labels[label] += 1
        self._check_spellings(items)
        if self.learns and self.values_left > 0:
            self.values_left -= len(items)
            self._note_values(items, only_parts=not self.sees_features)
            self._note_cells(batch, index, document)

    def note_features(self, features: Mapping[Any, Any]) -> None:
        """For a caller that has what the transform gave."""
        self._note_values(walk(features), only_parts=False)

    def _note_values(self, items: Items, only_parts: bool) -> None:
        for path, value in leaves(items):
            if path not in self.profiles:
                if len(self.profiles) >= MOST_FIELDS or (only_parts and path not in self.parts):
                    continue
                self.profiles[path] = self.judge.new_profile(path)
                for name, role in self.parts.items():
                    if is_within(path, name):
                        self.profiles[path].role = role
            self.judge.note(self.profiles[path], value)

    def _note_cells(self, batch: EventBatch, index: int, document: dict[Any, Any]) -> None:
        """How a CSV file writes the numbers, which shows what reading them has lost."""
        cells = batch.decoder.written(batch.records, index)
        self._delimiter = batch.decoder.delimiter
        for name, cell in cells.items():
            if (field := self.profiles.get(name)) is not None:
                field.is_csv = True
                if type(document.get(name)) in (int, float):
                    field.cells.append(cell.strip())

    def _look_again(self, batch: EventBatch) -> None:
        file, now = batch.records.file, time.monotonic()
        if batch.start == batch.stop or not self.sees_features:
            return
        if file != self._last_file or now > self._next_look_at:
            self._last_file, self._next_look_at = file, now + LOOK_EVERY
            document = batch.decoder.document(batch.records, batch.start)
            self._check_spellings(walk(document or {}))

    # Judging

    def tick(self) -> None:
        """Called while the source is idle."""
        if not self._is_done and time.monotonic() - self.events.first_at > PATIENCE:
            self._judge_the_sample()

    def conclude(self) -> None:
        if not self._is_done and self.events.size:
            self._is_done = True
            self._judge_the_sample()
            if self.sees_features and not self.learns:
                self._check_known_fields()

    def finish(self, labels: list[Any]) -> None:
        """At the end of a run, with the model's classes."""
        self.conclude()
        name = self.inputs.label
        is_alone = len(labels) == 1 and self.given_labels.total() >= LEAST_OF_ONE_CLASS
        if self.learns and is_alone and name is not None and self.inputs.label_timeout is None:
            message = (
                f"the label {name!r:.60} has only been {labels[0]!r:.40}, so there is nothing to "
                f"tell apart, and the error says nothing: check {option('label')}"
            )
            self.judge.raise_doubt(Doubt("one_class", name, message, option("label")), "label")

    def _judge_the_sample(self) -> None:
        """The judge says each thing once, so a slow stream can be judged as its sample grows."""
        if self._judged_size == self.events.size:
            return
        self._judged_size, self.judge.awaits_sample = self.events.size, False
        missing = [*self._missing_fields(), *self._missing_late_label()]
        for doubt in missing:
            self.judge.raise_doubt(doubt)
        if not self.learns:
            self._check_known_labels()
            return
        if self._takes_envelope_for_features():
            if not missing:  # whose messages name the envelope
                self._name_the_envelope()
            return  # the envelope's own fields would each draw a doubt
        self._check_header()
        self._check_conditions()
        self._check_time()
        if self.inputs.label is not None:
            is_awaited = self.inputs.label_timeout is not None
            unlabelled = 0 if is_awaited else self.admitted - self.given_labels.total()
            self.judge.weigh_labels(self.inputs.label, self.given_labels, unlabelled)
        may_have_dots_for_thousands = self._may_have_dots_for_thousands()
        for field in self.profiles.values():
            # Semicolons come with decimal commas. Elsewhere, it takes a 950 beside the 2.210.
            is_suspect = self._delimiter == ";" or not all("." in cell for cell in field.cells)
            field.may_have_dots_for_thousands = may_have_dots_for_thousands and is_suspect
            self.judge.weigh(field)

    def _may_have_dots_for_thousands(self) -> bool:
        """One dot that cannot mark thousands, in any column, settles it for the whole file."""
        if self.inputs.decimal_comma or self._delimiter == ",":
            return False
        cells = (cell for field in self.profiles.values() for cell in field.cells if "." in cell)
        return all(map(DOTS_FOR_THOUSANDS.fullmatch, cells))

    def _missing_fields(self) -> Iterator[Doubt]:
        """A doubt for each field that an option names, and the sample lacks."""
        optional = ["label"] if self.inputs.label_timeout is not None else []
        if not self.learns:
            optional = ["label", "weight", "time", "ignore", "compare"]
        for name, role in self.events.wanted.items():
            if not (role in optional or name in self.events.fields or self._is_derived(name)):
                message = f"{option(role)}: {self.events.missing(name)}"
                yield Doubt("no_such_field", name, message, option(role))

    def _is_derived(self, name: str) -> bool:
        """Whether the name is that of a time's part, a list's item or an entity's feature."""
        if any(f"{entity}'s " in name for entity in self.inputs.entities or ()):
            return True
        return name not in self.parts and DERIVED_PART.sub("", name) in self.events.fields

    def _missing_late_label(self) -> Iterator[Doubt]:
        """Late labels may not have come yet, but a default label would hide a typo."""
        inputs, events, label = self.inputs, self.events, self.inputs.label
        if inputs.label_timeout is None or label is None or label in events.fields:
            return
        if self._has_label_source or self._is_inbox or not self.learns:
            return
        message = f"{option('label')}: {events.missing(label)}"
        if inputs.default_label is not None:
            message += f" Until labels come, every event is learned as {inputs.default_label!r}."
        has_hint = message.endswith("?") or events.envelope is not None
        if has_hint or inputs.default_label is not None:
            yield Doubt("no_such_field", label, message, option("label"))

    def _takes_envelope_for_features(self) -> bool:
        if self.events.envelope is None or self.inputs.transform is not None:
            return False
        _, inside = self.events.envelope
        roles = [field.role for path, field in self.profiles.items() if not is_within(path, inside)]
        return None in roles or not self.sees_features

    def _name_the_envelope(self) -> None:
        assert self.events.envelope is not None
        kind, path = self.events.envelope
        fix = option("unwrap", f"{self.inputs.unwrap}.{path}" if self.inputs.unwrap else path)
        seen = f"the records are in a {kind} envelope, whose own fields are taken as features"
        self._doubt("envelope", None, f"{seen}: try {fix}", fix)

    def _check_header(self) -> None:
        fields = [field for field in self.profiles.values() if field.is_csv]
        if self.inputs.columns is None and doubts.are_named_by_a_record(fields):
            names = ", ".join(f"{field.path!r:.30}" for field in fields[:4])
            fix = option("columns")
            seen = f"the columns' names, such as {names}, look like a record"
            self._doubt("no_header", None, f"{seen}: if there is no header, say {fix}", fix)

    def _check_conditions(self) -> None:
        if self.admitted or not self.left_out.keys() <= self.events.fields.keys():
            return
        seen = "; ".join(f"{name!r} is {', '.join(had)}" for name, had in self.left_out.items())
        message = f"{option('where')} skips all of the first {self.events.size:,} records: {seen}"
        self._doubt("where", None, message, option("where"))

    def _check_time(self) -> None:
        name = self.inputs.time
        patterns = times.patterns_of(self.model.datetime if self.is_ours else ())
        if name not in self.profiles or patterns.get(name):
            return
        field = self.profiles[name]
        first = next(iter([*field.numbers, *field.texts]), None)
        if (date := times.compact_date(first)) is not None:
            digits = str(first).removesuffix(".0")
            fix = option("datetime", f"{name}={times.COMPACT[len(digits)]}")
            unit = "s" if len(digits) == 8 else "ms"
            message = (
                f"{name!r:.60} is {digits}, which is read as {date}: if it counts from 1970, say "
                f"{option('datetime', f'{name}={unit}')}; if the date is right, say {fix}"
            )
            self._doubt("compact_date", name, message, fix)

    def _check_spellings(self, items: Items) -> None:
        """Of two names that differ only in spelling, each gets weights of its own."""
        if not (self.sees_features and self.learns) or len(self._names_met) >= MOST_FIELDS:
            return
        names = dict(items)
        for name in sorted(names.keys() - self._names_met):
            self._names_met.add(name)
            key = re.sub("[_ -]", "", doubts.spelling_key(name))
            if key not in self._spellings:
                self._spellings[key] = self._as_learned(name)
            first = self._spellings[key]
            if first in names or len(name) == 1:  # x and X are plainly meant to be two
                continue
            if self.judge.new_profile(name).role != "ignore":
                message = (
                    f"the fields {doubts.shown(first, name)} are learned apart: if they are one, "
                    f"rename one in the source or in a {option('transform')}"
                )
                self._doubt("name_spelling", name, message, option("transform"))

    def _as_learned(self, name: str) -> str:
        """The name in the case in which an earlier run learned it."""
        if name.lower() == name.upper() or not self.model.n_updates:
            return name
        if self.model._facts()["named"] > MOST_LISTED:
            return name
        spellings = name, name.lower(), name.upper(), name.title()
        return next(filter(self.model._vectorizer.has_field, spellings), name)

    def _check_label_source(self) -> None:
        """By its first record, since labels can be too rare to wait for a sample."""
        inputs, seen = self.inputs, list(self.labels.fields)
        own = Fields(inputs.label_field or inputs.label, inputs.label_id or inputs.id)
        for role, name in own.by_role().items():
            if name not in seen and (role == "id" or inputs.label_value is None):
                flag = option("label_field" if role == "label" else "label_id")
                hint = self.labels.hint(name, seen, "label_unwrap")
                if role == "label" and not hint:
                    hint = f" If being there is the label, give {option('label_value')}."
                message = (
                    f"the label source has no field {name!r}, only {seen!r:.300}: "
                    f"its own name goes in {flag}.{hint}"
                )
                self._doubt("label_source", name, message, flag)

    def check_classes(self, labels: list[Any]) -> None:
        if self._awaits_third_class and len(labels) > 2:
            self._awaits_third_class = False
            log.warning(
                "a third label, %.60r, makes the model multi-class; %s rejects other labels",
                *(labels[2], option("classes")),
            )

    def _check_known_labels(self) -> None:
        if not self.is_ours:
            return
        known = set(map(class_key, self.model.labels))
        unknown = [y for y, _ in self.given_labels.most_common() if class_key(y) not in known]
        if unknown:
            message = (
                f"the model does not know the labels {unknown!r:.300}, so they count as mistakes; "
                f"its classes are {self.model.labels!r:.300}"
            )
            self._doubt("unknown_labels", self.inputs.label, message)

    def _check_known_fields(self) -> None:
        """Fields under other names than in training would silently count for nothing."""
        has_field = self.model._vectorizer.has_field
        fields = [
            name
            for name in self.events.fields
            if not any(is_within(name, named) for named in self.events.wanted)
        ]
        unknown = [name for name in fields if not has_field(name)]
        spellings = [
            each for name in unknown for each in (name.lower(), name.upper(), name.title())
        ]
        if not (any(map(has_field, spellings)) or 2 * len(unknown) > len(fields)):
            return
        message = f"the model has learned nothing from {unknown!r:.300}"
        if self.model._facts()["named"] <= MOST_LISTED:
            names = {FIELD_END.split(str(name), 1)[0] for name in self.model._names()}
            message += (
                f"; its fields are {sorted(name for name in names if name[:1] != '@')!r:.300}"
            )
        self._doubt("unknown_fields", None, message)

    def why_nothing_learned(self, records: int, counts: Mapping[str, int]) -> str:
        """`counts` are those of this process."""
        self.conclude()
        label, inputs = self.inputs.label, self.inputs
        if in_range := counts.get("skipped/in_range"):
            return f"{in_range:,} of {records:,} events lie in the times of {option('skip')}"
        if (unmatched := counts.get("late/unmatched")) and counts.get("late/expired"):
            return (
                f"{unmatched:,} labels found no waiting event: they came later than "
                f"{option('label_timeout')}, {inputs.label_timeout:g} s, or their ids differ"
            )
        if unmatched:
            return f"none of the {unmatched:,} labels has the id of an event"
        if self.events.size and label is not None and label not in self.events.fields:
            return self.events.missing(label)
        return f"all {records:,} records were rejected or have no label"


def _model_roles(model: LinearModel) -> dict[Any, str]:
    """By field, the option of the model that names it."""
    roles = {name: "cross" for names in model.cross or () for name in field_names(names)}
    for role in ROLES:
        roles |= dict.fromkeys(fields_with(role, model._settings()), role)
    return roles
