"""The `learn` command."""

import os
import sys
from datetime import timedelta
from typing import Any

import click

from stream_perceptron._core.learning.model import class_key
from stream_perceptron._errors import StateError
from stream_perceptron._events.fields import ROLES, Fields
from stream_perceptron._model import LinearModel
from stream_perceptron._state.file import read_file
from stream_perceptron._state.model import blank_model
from stream_perceptron._text import printable
from stream_perceptron.connectors import Group, Report
from stream_perceptron.connectors._kafka.settings import is_kafka
from stream_perceptron.connectors._loop import resuming
from stream_perceptron.connectors._sources.files import name_of_several

from . import _log, _running
from ._options.budget import budget_from, budget_options
from ._options.config import config_option
from ._options.declaring import Command, Options, given, pick, spelled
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
    """
    with _running.one_line_errors():
        source, options = one_or_many(sources), given(raw)
        _running.refuse_overwriting(source, options)
        saved_model, saved_budget = _inherit(source, options)
        _check(source, options)
        model = model_from(options, saved_model)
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


def _inherit(
    source: str | list[str], options: Options
) -> tuple[LinearModel | None, dict[str, Any]]:
    """Fills in the options left out from the state, and returns its blank model and budget.

    A `--config` is the whole truth, so with one nothing is filled in.
    """
    path = options.get("start_from" if "group" in options else "state")
    if path is None or ("group" not in options and not os.path.exists(path)):
        return None, {}
    checkpoint = read_file(path)
    model = blank_model(checkpoint.model, checkpoint.name)
    if "group" in options:
        return model, {}
    name = "stdin" if source == "-" else source
    if not isinstance(name, str):
        name = name_of_several(name)
    if "config" in options:
        options.setdefault("skip", [])  # without it, `feed` would take the state's
        budget = {}
    else:
        inherit_for_learning(options, resuming.inherited_input(checkpoint, name))
        budget = resuming.inherited_budget(checkpoint, name)
    try:
        resuming.check_fields(checkpoint, Fields(**pick(options, *ROLES)), name)
    except StateError as conflict:
        raise click.UsageError(printable(str(conflict))) from None
    return model, budget


def _check(source: str | list[str], options: Options) -> None:
    check_for_learning(source, options)
    if "start_from" in options and "group" not in options:
        raise click.UsageError("--start-from needs --group; a single trainer takes --state")
    if "checkpoint_every" in options and not pick(options, "state", "group"):
        raise click.UsageError("--checkpoint-every needs --state or --group")
    if "keep_every" in options and "keep" not in options:
        raise click.UsageError("--keep-every needs --keep")
    if not is_kafka(source) and not is_kafka(options.get("label_source")):
        for name in filter(options.get, ("start", "accept_gaps")):
            raise click.UsageError(f"{spelled(name)} applies only to Kafka")
