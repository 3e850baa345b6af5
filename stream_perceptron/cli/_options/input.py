"""Options that say how records are read and labelled, and the sources that they describe."""

import click

from stream_perceptron._events.fields import ROLES
from stream_perceptron._state.input import InputSettings
from stream_perceptron.connectors import LateLabels, open_source
from stream_perceptron.connectors._formats.cells import label_value
from stream_perceptron.connectors._open import FORMATS, Input, format_of

from .declaring import (
    COUNT,
    Decorator,
    Duration,
    Names,
    Options,
    option,
    pick,
    section,
    spelled,
)
from .kafka import kafka_arguments

LATE_OPTIONS = ("label_source", "label_timeout", "default_label", "max_waiting", "time")

source_argument: Decorator = click.argument(
    "source", default="-", envvar="STREAM_PERCEPTRON_SOURCE"
)
field_options = section(
    "Fields that are not features",
    option("--label", "The field that holds the label. libsvm needs none.", metavar="FIELD"),
    option("--id", "The field that names an event, and joins a late label to it.", metavar="FIELD"),
    option("--weight", "The field that holds the sample weight.", metavar="FIELD"),
    option("--time", "The field that holds a record's time.", metavar="FIELD"),
)
reading_options = section(
    "Reading",
    option("--format", "Default: by extension, else jsonl.", type=click.Choice(FORMATS)),
    option("--columns", "The columns of a CSV file with no header.", type=Names(), metavar="A,B,…"),
    option("--decimal-comma/--no-decimal-comma", "Whether CSV numbers are written as 1.234,5."),
)
late_label_options = section(
    "Late labels, with --id",
    option("--label-source", "Where late labels come from.", metavar="SOURCE"),
    option(
        "--label-timeout", "How long an event waits for its label. Default: 10m.", type=Duration()
    ),
    option("--default-label", "The label of an event that timed out.", metavar="LABEL"),
    option("--max-waiting", "How many events may wait. Default: 200000.", **COUNT),
)


def source_from(location: str, options: Options) -> Input:
    reading = pick(options, *ROLES, "format", "columns", "decimal_comma")
    return open_source(location, **reading, **kafka_arguments(options))


def check_for_learning(source: str, options: Options) -> None:
    if "label" not in options and options.get("format", format_of(source)) != "libsvm":
        hint = "" if "format" in options or format_of(source) else ", or else --format libsvm"
        raise click.UsageError(f"--label is needed: the field that holds each event's label{hint}")
    for name in LATE_OPTIONS:
        if name in options and "id" not in options:
            raise click.UsageError(f"{spelled(name)} needs --id")


def inherit_for_predicting(source: str, options: Options, saved: InputSettings) -> None:
    """Records are read as in training, unless the source's name or an option says otherwise."""
    for role in ROLES:
        if getattr(saved, role) is not None:
            options.setdefault(role, getattr(saved, role))
    kind = options.get("format") or ("csv" if "columns" in options else format_of(source))
    # Whatever file a model learned from, people pipe JSON into it.
    if kind is None and (source != "-" or saved.source == "stdin"):
        kind = options["format"] = saved.format
    if kind == "csv":
        options.setdefault("columns", saved.columns)
        options.setdefault("decimal_comma", saved.decimal_comma)


def late_labels_from(options: Options) -> LateLabels | None:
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
        settings["source"] = source_from(location, own)
    return LateLabels(**settings)
