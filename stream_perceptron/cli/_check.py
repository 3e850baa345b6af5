"""The `check` command: how the first records would be read, and what is in doubt."""

import dataclasses
import math
import threading
import time
from typing import Any

import click
import msgspec

from stream_perceptron._core.features.doubts import Profile
from stream_perceptron._core.features.judge import Doubt
from stream_perceptron._core.scoring import is_missing_label
from stream_perceptron._errors import BadEvent
from stream_perceptron._events.event import Event
from stream_perceptron._model import LinearModel
from stream_perceptron._text import printable
from stream_perceptron.connectors._batch import EventBatch
from stream_perceptron.connectors._inbox.source import Inbox
from stream_perceptron.connectors._kafka.settings import is_kafka
from stream_perceptron.connectors._labels.settings import with_late_labels
from stream_perceptron.connectors._loop.audit import PATIENCE, Audit
from stream_perceptron.connectors._loop.reading import plan_for
from stream_perceptron.connectors._loop.sample import SAMPLE
from stream_perceptron.connectors._sources.source import Source

from . import _running
from ._options.config import config_option
from ._options.declaring import Command, flag, given
from ._options.input import (
    field_options,
    late_label_options,
    late_labels_from,
    reading_options,
    source_from,
)
from ._options.kafka import kafka_options
from ._options.model import model_from, model_options
from ._options.sources import one_or_many, source_argument
from ._signals import stop_on_signals

MOST_SHOWN = 60  # fields in the table
EXAMPLES_WIDTH = 44  # characters


@click.command(cls=Command)
@source_argument
@config_option
@flag("--json", "Write one JSON object instead of text.")
@field_options
@model_options
@reading_options
@late_label_options
@kafka_options
def check(sources: tuple[str, ...], **raw: Any) -> None:
    """Show how `learn` would read the first records of SOURCE, and what is in doubt.

    It learns nothing, and takes the same options as `learn` for the fields and the model.

    \b
    Example:
      stream-perceptron check orders.csv --label y --rule auto
    """
    with _running.one_line_errors(), stop_on_signals() as stop:
        location, options = one_or_many(sources), given(raw)
        if location == Inbox.name:
            raise click.UsageError("an inbox has no records to check: save some events in a file")
        if is_kafka(location):
            options["until_end"] = True
        model, events = model_from(options), source_from(location, options)
        late = late_labels_from(options)
        inputs = events.settings if late is None else with_late_labels(events.settings, late)
        inputs = msgspec.structs.replace(inputs, entities=options.get("entities"))
        audit = Audit(model, inputs, learns=True, has_label_source="label_source" in options)
        checker = Checker(model, audit)
        checker.read(events.source, stop)
        if late is not None and late.source is not None:
            checker.read(late.source.source, stop, holds_labels=True)
        if not checker.records:
            raise click.ClickException(printable(f"there is no record in {events.source.name}"))
        findings = checker.findings()
    click.echo(msgspec.json.encode(findings) if options.get("json") else _describe(findings))


class Checker:
    """Takes the first records as a run would, with a model that is then thrown away."""

    def __init__(self, model: LinearModel, audit: Audit) -> None:
        self.model, self.audit = model, audit
        audit.judge.logs, audit.judge.awaits_sample, audit.values_left = False, True, math.inf
        self.records = self.rejected = self.skipped = 0
        self.first_rejection = ""
        self.is_whole = False  # whether the source has no more records

    def read(self, source: Source, stop: threading.Event, holds_labels: bool = False) -> None:
        plan = plan_for(self.model, [], learns=False, joins_by_id=False)
        try:
            source.open(dataclasses.replace(plan, needs_times=self.audit.inputs.time is not None))
            give_up_at = math.inf  # a pipe that has gone quiet is judged by what has come
            while not (source.ended or stop.is_set() or time.monotonic() > give_up_at):
                if (batch := source.read(0.1)) is None:
                    continue
                give_up_at = time.monotonic() + PATIENCE
                if holds_labels:
                    return self.audit.examine(dataclasses.replace(batch, holds_labels=True))
                self._take(batch)
                if self.records == SAMPLE:
                    return None
            self.is_whole |= source.ended and not holds_labels
        finally:
            source.close()

    def _take(self, batch: EventBatch) -> None:
        batch.stop = min(batch.stop, batch.start + SAMPLE - self.records)
        for index in range(batch.start, batch.stop):
            self.records += 1
            try:
                self._try(batch.events[index])
            except BadEvent as error:
                self.rejected += 1
                place = batch.records.place(index)
                self.first_rejection = self.first_rejection or f"{place}: {error}"
        self.audit.examine(batch)

    def _try(self, event: Any) -> None:
        if isinstance(event, BadEvent):
            raise event
        if not isinstance(event, Event):
            self.skipped += 1
            return
        if not self.audit.sees_features:
            self.audit.note_features(event.features)
        if is_missing_label(event.label):
            self.model.predict_one(event.features)
        else:
            weight = 1 if event.weight is None else event.weight
            self.model.learn_one(event.features, event.label, weight)

    def findings(self) -> dict[str, Any]:
        audit = self.audit
        audit.finish(list(audit.given_labels) if self.is_whole else [])
        if self.rejected:
            message = f"{self.rejected:,} of {self.records:,} records would be rejected, as "
            audit.judge.raise_doubt(Doubt("rejected", None, message + self.first_rejection, None))
        return {
            "records": self.records,
            "rejected": self.rejected,
            "skipped": self.skipped,
            "fields": [_field(profile) for profile in audit.profiles.values()],
            "doubts": [dataclasses.asdict(doubt) for doubt in audit.judge.doubts.values()],
        }


def _field(profile: Profile) -> dict[str, Any]:
    lists = [f"{len(numbers):,} numbers" for numbers in profile.lists]
    different = list(dict.fromkeys([*profile.numbers, *profile.times, *profile.texts, *lists]))
    return {
        "name": profile.path,
        "read_as": profile.reading(),
        "values": profile.present,
        "different": None if lists else len(different),
        "examples": [_spelled(value)[:60] for value in different[:3]],
    }


def _spelled(value: Any) -> str:
    return str(value).removesuffix(".0") if type(value) is float else str(value)


def _shortened(text: str) -> str:
    return text if len(text) <= EXAMPLES_WIDTH else f"{text[: EXAMPLES_WIDTH - 1]}…"


def _describe(findings: dict[str, Any]) -> str:
    fields = findings["fields"]
    rows = [("field", "read as", "values", "different", "such as")] + [
        (
            printable(field["name"]),
            field["read_as"],
            f"{field['values']:,}",
            "" if field["different"] is None else f"{field['different']:,}",
            _shortened(printable(", ".join(field["examples"]))),
        )
        for field in fields[:MOST_SHOWN]
    ]
    name, kind = (max(len(row[column]) for row in rows) for column in (0, 1))
    lines = [f"{a:<{name}}  {b:<{kind}}  {c:>6}  {d:>9}  {e}".rstrip() for a, b, c, d, e in rows]
    if len(fields) > MOST_SHOWN:
        lines.append(f"… and {len(fields) - MOST_SHOWN:,} more fields, which --json lists")
    lines += ["", *(f"doubt: {printable(doubt['message'])}" for doubt in findings["doubts"])]
    counts = [f"{findings[key]:,} {key}" for key in ("rejected", "skipped") if findings[key]]
    doubts = len(findings["doubts"])
    counts.append({0: "no doubts", 1: "1 doubt"}.get(doubts, f"{doubts:,} doubts"))
    return "\n".join([*lines, f"{findings['records']:,} read; {', '.join(counts)}"])
