"""The `learn` command."""

import os
import sys
from typing import Any

import click

from stream_perceptron import _state
from stream_perceptron._core.learning.classes import class_key
from stream_perceptron._model import LinearModel
from stream_perceptron.connectors import Group, LateLabels, Report
from stream_perceptron.connectors._formats.cells import label_value
from stream_perceptron.connectors._kafka.settings import is_kafka
from stream_perceptron.connectors._open import format_of
from stream_perceptron.connectors._stores.file import same_source

from . import _options, _running, _settings, _terminal
from ._options import Duration, Options, option, pick

BUDGET_SPENT = 3
LATE_OPTIONS = ("label_source", "label_timeout", "default_label", "max_waiting", "time")


@click.command()
@_options.source_argument
@option("--label", "The field that holds the label. libsvm needs none.", metavar="FIELD")
@option("--id", "The field that names an event, and joins a late label to it.", metavar="FIELD")
@option("--weight", "The field that holds the sample weight.", metavar="FIELD")
@_settings.model_options
@_settings.budget_options
@option("--state", "The file to save to and continue from.", metavar="FILE")
@option("--checkpoint-every", "Default: 10s; in a group, 2s.", type=Duration())
@option("--label-source", "Where late labels come from.", metavar="SOURCE")
@option("--label-timeout", "How long an event waits for its label. Default: 10m.", type=Duration())
@option("--default-label", "The label of an event that timed out.", metavar="LABEL")
@option("--max-waiting", "How many events may wait. Default: 200000.", **_settings.COUNT)
@option("--time", "The field that holds a record's time, for late labels.", metavar="FIELD")
@option("--group", "Be one worker of this Kafka group.", metavar="NAME")
@option("--start-from", "The state file that a new group starts from.", metavar="FILE")
@_options.source_options
@_options.output_options
def learn(source: str, **raw: Any) -> None:
    """Learn from SOURCE: - (stdin), a file, or kafka://HOST:PORT/TOPIC.

    Each event is predicted, scored, and then learned. Exits with 3 if the mistake budget is spent.
    """
    with _running.one_line_errors():
        options = _options.given(raw)
        _running.refuse_overwriting(source, options)
        saved_model, saved_budget = _inherit(source, options)
        _check(source, options)
        model = _settings.build_model(options, saved_model)
        budget = _settings.build_budget(options, saved_budget)
        events = _running.source_from(source, options)
        group = None
        if "group" in options:
            group = Group(name=options["group"], start_from=options.get("start_from"))
        report = _running.run(
            model.clone(),  # `feed` fills it from the state, once it holds the lock
            events,
            options,
            budget=budget,
            late_labels=_late_labels(options),
            group=group,
            **pick(options, "shuffle", "seed", "state", "checkpoint_every"),
        )
    _check_class_weights(model, report)
    if report.stopped == "budget":
        sys.exit(BUDGET_SPENT)


def _check_class_weights(model: LinearModel, report: Report) -> None:
    seen = set(map(class_key, report.classes))
    for label in model.class_weight if isinstance(model.class_weight, dict) else ():
        if report.labelled and class_key(label) not in seen:
            _terminal.log.warning(
                "--class-weight names %r, which is not among %.300r", label, report.classes
            )


def _inherit(source: str, options: Options) -> tuple[LinearModel | None, dict[str, Any]]:
    """Fills in the options left out from the state, and returns its empty model and budget."""
    path = options.get("start_from" if "group" in options else "state")
    if path is None or ("group" not in options and not os.path.exists(path)):
        return None, {}
    state = _state.read(path)
    with _state.reading(path):
        model = _state.build_model(state["model"]["settings"])
        if "group" in options or not state.get("run"):
            return model, {}
        saved, budget = state["input"], dict(state["run"]["budget"])
        names = ["label", "id", "weight", "time", "label_timeout", "default_label", "max_waiting"]
        if same_source(saved["source"], "stdin" if source == "-" else source):
            names += ["format", "columns", "decimal_comma"]
            if saved["shuffle"] is not None:
                options.setdefault("shuffle", True)
                options.setdefault("seed", saved["shuffle"])
        else:
            del budget["max_passes"], budget["tolerance"]  # they were about the other source
        if not state["run"]["tally"]["counts"]["labelled"] and "label" in options:
            names.remove("label")
        for name in names:
            if saved[name] is not None:
                options.setdefault(name, saved[name])
        for name in ("label", "id", "weight", "time"):
            if name in names and saved[name] not in (None, options.get(name)):
                raise click.UsageError(f"--{name} conflicts with the state's {saved[name]!r}")
    return model, budget


def _check(source: str, options: Options) -> None:
    if "label" not in options and options.get("format", format_of(source)) != "libsvm":
        hint = "" if "format" in options or format_of(source) else ", or else --format libsvm"
        raise click.UsageError(f"--label is needed: the field that holds each event's label{hint}")
    for name in LATE_OPTIONS:
        if name in options and "id" not in options:
            raise click.UsageError(f"{_settings.spelled(name)} needs --id")
    if "start_from" in options and "group" not in options:
        raise click.UsageError("--start-from needs --group; a single trainer takes --state")
    if "checkpoint_every" in options and not pick(options, "state", "group"):
        raise click.UsageError("--checkpoint-every needs --state or --group")
    if not is_kafka(source) and not is_kafka(options.get("label_source")):
        for name in filter(options.get, ("start", "accept_gaps")):
            raise click.UsageError(f"{_settings.spelled(name)} applies only to Kafka")


def _late_labels(options: Options) -> LateLabels | None:
    if "id" not in options:
        return None
    settings = pick(options, "max_waiting")
    if "label_timeout" in options:
        settings["timeout"] = options["label_timeout"]
    if (default := options.get("default_label")) is not None:
        settings["default"] = label_value(default) if isinstance(default, str) else default
    if (location := options.get("label_source")) is not None:
        own = {name: value for name, value in options.items() if name != "columns"}
        own["format"] = format_of(location) or options.get("format")
        own["decimal_comma"] = False
        settings["source"] = _running.source_from(location, own)
    return LateLabels(**settings)
