"""The `learn` command."""

import os
import sys
from datetime import timedelta
from typing import Any

import click

from stream_perceptron._core.learning.model import class_key
from stream_perceptron._errors import StateError
from stream_perceptron._events.fields import ROLES, Fields
from stream_perceptron._model import LinearModel, internals
from stream_perceptron._model.changes import FIXED_ONCE_SEEN
from stream_perceptron._state.checkpoint import Checkpoint
from stream_perceptron._state.file import read_file
from stream_perceptron._state.model import blank_model, restore_model
from stream_perceptron._text import printable
from stream_perceptron.connectors import Group, Report
from stream_perceptron.connectors._kafka.settings import is_kafka
from stream_perceptron.connectors._loop import resuming
from stream_perceptron.connectors._sources.files import name_of_several

from . import _log, _running
from ._options import inbox
from ._options.budget import budget_from, budget_options
from ._options.config import config_option
from ._options.declaring import Command, Options, given, pick
from ._options.input import (
    check_for_learning,
    field_options,
    inherit_for_learning,
    late_label_options,
    late_labels_from,
    reading_options,
    source_from,
)
from ._options.kafka import group_options, kafka_options
from ._options.model import model_from, model_options
from ._options.monitor import listen_options
from ._options.outputs import output_options, state_options
from ._options.sources import one_or_many, source_argument

BUDGET_SPENT = 3


@click.command(cls=Command)
@source_argument
@inbox.inbox_option
@config_option
@field_options
@model_options
@budget_options
@state_options
@reading_options
@late_label_options
@kafka_options
@group_options
@output_options
@listen_options
def learn(sources: tuple[str, ...], **raw: Any) -> None:
    """Learn from SOURCE: - (stdin), files, a folder, a glob, or kafka://HOST:PORT/TOPIC.

    Each event is predicted, scored, and then learned. Exits with 3 if the mistake budget is spent.

    \b
    Examples:
      stream-perceptron learn orders.csv --label y --rule auto --state orders.state
      stream-perceptron learn kafka://localhost:9092/orders --state orders.state --listen 9464
      stream-perceptron learn --inbox --rule auto --text body --state tickets.state --listen 9464
    """
    with _running.one_line_errors():
        source, options = one_or_many(sources), given(raw)
        if options.get("inbox"):
            source = inbox.inbox_location(sources, options)
        _running.refuse_overwriting(source, options)
        checkpoint = _saved_checkpoint(options)
        saved_model = blank_model(checkpoint.model, checkpoint.name) if checkpoint else None
        # A group takes only the model from the state that it starts from.
        continued = None if "group" in options else checkpoint
        saved_budget = _inherit(continued, source, options) if continued else {}
        if options.get("inbox"):
            options = inbox.DEFAULTS | options
        if continued:
            _check_fields(continued, source, options)
        _check(source, options)
        model = model_from(options, saved_model)
        if continued:
            _check_roles(continued, model)
        del checkpoint, continued  # frees a whole copy of the model before the run
        events = source_from(source, options)
        if isinstance(options.get("label_delay"), float):
            options["label_delay"] = timedelta(seconds=options["label_delay"])
        group = None
        if "group" in options:
            group = Group(name=options["group"], start_from=options.get("start_from"))
        report = _running.run(
            model.clone(),  # `feed` fills it from the state, once it holds the lock
            events,
            options,
            budget=budget_from(options, saved_budget),
            late_labels=late_labels_from(options),
            group=group,
        )
    _check_class_weights(model, report)
    if report.stopped == "budget":
        sys.exit(BUDGET_SPENT)


def _check_class_weights(model: LinearModel, report: Report) -> None:
    seen = set(map(class_key, report.classes))
    for label in model.class_weight if isinstance(model.class_weight, dict) else ():
        if report.labelled and class_key(label) not in seen:
            _log.log.warning(
                "--class-weight names %r, which is not among %.300r", label, report.classes
            )


def _saved_checkpoint(options: Options) -> Checkpoint | None:
    if "group" in options:
        return read_file(options["start_from"]) if "start_from" in options else None
    if "state" in options and os.path.exists(options["state"]):
        return read_file(options["state"])
    return None


def _inherit(checkpoint: Checkpoint, source: str | list[str], options: Options) -> Options:
    """Fills in the options left out from the state, and returns the state's budget.

    A `--config` is the whole truth, so with one nothing is taken from the state.
    """
    if "config" in options:
        for name in ("skip", "entities"):  # without a value, `feed` would take the state's
            options.setdefault(name, [])
        return {}
    inherited = resuming.inherited_input(checkpoint, _name_of(source))
    if options.get("inbox") and checkpoint.input.source != source:
        inherited.pop("label_timeout", None)  # people label more slowly than a history does
    inherit_for_learning(options, inherited)
    return resuming.inherited_budget(checkpoint, _name_of(source))


def _check_fields(checkpoint: Checkpoint, source: str | list[str], options: Options) -> None:
    """Refuses a changed label, id, weight or time as wrong usage, before any source is opened."""
    try:
        resuming.check_fields(checkpoint, Fields(**pick(options, *ROLES)), _name_of(source))
    except StateError as conflict:
        raise click.UsageError(printable(str(conflict))) from None


def _check_roles(checkpoint: Checkpoint, model: LinearModel) -> None:
    """A field may get another role only if it was never seen, which a blank model cannot tell."""
    roles = pick(model._settings(), *FIXED_ONCE_SEEN)
    if internals.change_settings(blank_model(checkpoint.model, checkpoint.name), roles):
        internals.change_settings(restore_model(checkpoint.model, checkpoint.name), roles)


def _name_of(source: str | list[str]) -> str:
    """The name under which a state saves the source."""
    if isinstance(source, list):
        return name_of_several(source)
    return "stdin" if source == "-" else source


def _check(source: str | list[str], options: Options) -> None:
    check_for_learning(source, options)
    if "start_from" in options and "group" not in options:
        raise click.UsageError("--start-from needs --group; a single trainer takes --state")
    if "checkpoint_every" in options and not pick(options, "state", "group"):
        raise click.UsageError("--checkpoint-every needs --state or --group")
    if "keep_every" in options and "keep" not in options:
        raise click.UsageError("--keep-every needs --keep")
    reads_kafka = is_kafka(source) or is_kafka(options.get("label_source"))
    if options.get("start") and not reads_kafka:
        raise click.UsageError("--start applies only to Kafka")
    if options.get("accept_gaps") and not reads_kafka and not options.get("inbox"):
        raise click.UsageError("--accept-gaps applies only to Kafka and --inbox")
