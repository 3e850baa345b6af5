"""Options that say how records are read and labelled, and the sources that they describe."""

import os
import sys
from typing import Any

import click

from stream_perceptron._events.fields import ROLES
from stream_perceptron._events.transform import Transform
from stream_perceptron._state.input import InputSettings
from stream_perceptron.connectors import LateLabels, open_source
from stream_perceptron.connectors._formats.cells import label_value
from stream_perceptron.connectors._formats.choice import FORMATS
from stream_perceptron.connectors._kafka.settings import is_kafka
from stream_perceptron.connectors._labels.settings import where_present
from stream_perceptron.connectors._open import Input, format_of

from .declaring import (
    COUNT,
    Duration,
    Names,
    Options,
    option,
    pick,
    section,
    spelled,
)
from .kafka import kafka_arguments

LATE_OPTIONS = ("label_source", "label_timeout", "default_label", "max_waiting")
# The label source's own options, and the events' option that each stands in for.
OF_THE_LABEL_SOURCE = {
    "label_field": "label",
    "label_id": "id",
    "label_time": "time",
    "label_unwrap": "unwrap",
}

field_options = section(
    "Fields that are not features (a name, a.path, @key, @key.id, @header.NAME or @value.id)",
    option("--label", "The field that holds the label. libsvm needs none.", metavar="FIELD"),
    option("--id", "The field that names an event, and joins a late label to it.", metavar="FIELD"),
    option("--weight", "The field that holds the sample weight.", metavar="FIELD"),
    option("--time", "The field that holds a record's time.", metavar="FIELD"),
    option(
        "--skip",
        "Predict, but neither score nor learn, the events of this time. Repeatable.",
        metavar="FROM..TO",
        multiple=True,
        type=Names(),
        callback=lambda context, parameter, lists: tuple(one for each in lists for one in each),
    ),
)
transform_option = option(
    "--transform",
    "Your function from features to features. A state needs the one that it was made with.",
    metavar="MODULE:FUNCTION",
)
reading_options = section(
    "Reading",
    option("--format", "Default: by extension, else jsonl.", type=click.Choice([*FORMATS])),
    option("--columns", "The columns of a CSV file with no header.", type=Names(), metavar="A,B,…"),
    option("--decimal-comma/--no-decimal-comma", "Whether CSV numbers are written as 1.234,5."),
    option(
        "--delimiter",
        "What separates CSV cells. Default: whichever of , ; | and tab fits.",
        metavar="CHAR|space|tab",
    ),
    option(
        "--encoding", "That of files and stdin, such as cp1252. Default: UTF-8.", metavar="NAME"
    ),
    option("--unwrap", "Where the event is in a record, such as payload.after.", metavar="PATH"),
    option("--schema-registry", "For Avro, Protobuf and JSON Schema on a topic.", metavar="URL"),
    transform_option,
)
late_label_options = section(
    "Late labels, with --id",
    option("--label-source", "Where late labels come from.", metavar="SOURCE"),
    option("--label-field", "The label's field there. Default: --label.", metavar="FIELD"),
    option("--label-value", "Instead, the label that every record there means.", metavar="LABEL"),
    option("--label-id", "The id's field there. Default: --id.", metavar="FIELD"),
    option("--label-time", "The time's field there. Default: --time.", metavar="FIELD"),
    option("--label-unwrap", "The envelope there. Default: --unwrap, if present.", metavar="PATH"),
    option(
        "--label-timeout", "How long an event waits for its label. Default: 10m.", type=Duration()
    ),
    option("--default-label", "The label of an event that timed out.", metavar="LABEL"),
    option("--max-waiting", "How many events may wait. Default: 200000.", **COUNT),
)


def source_from(location: str | list[str], options: Options) -> Input:
    reading = pick(options, *ROLES, "format", "encoding", "unwrap", "transform")
    reading |= pick(options, "columns", "decimal_comma", "delimiter")
    if is_kafka(location) or not is_kafka(options.get("label_source")):
        reading |= pick(options, "schema_registry")
    if "transform" in options:
        _import_from_here()
    return open_source(location, **reading, **kafka_arguments(options))


def transform_from(options: Options) -> Transform | None:
    if "transform" not in options:
        return None
    _import_from_here()
    return Transform.of(options["transform"])


def _import_from_here() -> None:
    """Last, so that a file in the working folder hides no installed module."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())


def inherit_for_learning(options: Options, inherited: dict[str, Any]) -> None:
    """Fills in the options that were left out."""
    unwanted = {"skip"}  # `feed` takes it from the state
    if "label_source" not in options:
        unwanted |= {*OF_THE_LABEL_SOURCE, "label_value"}
    if "label_field" in options or "label_value" in options:
        unwanted |= {"label_field", "label_value"}
    for name in inherited.keys() - unwanted:
        options.setdefault(name, inherited[name])


def check_for_learning(source: str | list[str], options: Options) -> None:
    for name in pick(options, *OF_THE_LABEL_SOURCE, "label_value"):
        if "label_source" not in options:
            raise click.UsageError(f"{spelled(name)} needs --label-source")
    if "label_field" in options and "label_value" in options:
        raise click.UsageError("give --label-field or --label-value, not both")
    if (
        not pick(options, "label", "label_field", "label_value")
        and options.get("format", format_of(source)) != "libsvm"
    ):
        hint = "" if "format" in options or format_of(source) else ", or else --format libsvm"
        raise click.UsageError(f"--label is needed: the field that holds each event's label{hint}")
    for name in LATE_OPTIONS:
        if name in options and "id" not in options:
            raise click.UsageError(f"{spelled(name)} needs --id")


def inherit_for_predicting(source: str | list[str], options: Options, saved: InputSettings) -> None:
    """Records are read as in training, unless the source's name or an option says otherwise."""
    for role in ROLES:
        if getattr(saved, role) is not None:
            options.setdefault(role, getattr(saved, role))
    kind = options.get("format") or (
        "csv" if pick(options, "columns", "delimiter") else format_of(source)
    )
    # Whatever file a model learned from, people pipe JSON into it.
    if kind is None and (source != "-" or saved.source == "stdin"):
        kind = options["format"] = saved.format
    if kind in ("jsonl", None) and saved.unwrap is not None:
        is_same = saved.source == source
        options.setdefault("unwrap", saved.unwrap if is_same else where_present(saved.unwrap))
    if is_kafka(source) and saved.schema_registry is not None:
        options.setdefault("schema_registry", saved.schema_registry)
    if kind == "csv":
        options.setdefault("columns", saved.columns)
        options.setdefault("decimal_comma", saved.decimal_comma)
        options.setdefault("delimiter", saved.delimiter)
    is_like_training = source != "-" if saved.format is None else kind == saved.format
    if is_like_training and not is_kafka(source):
        options.setdefault("encoding", saved.encoding)


def late_labels_from(options: Options) -> LateLabels | None:
    if "id" not in options:
        return None
    settings = pick(options, "max_waiting")
    if "label_timeout" in options:
        settings["timeout"] = options["label_timeout"]
    for name, argument in (("default_label", "default"), ("label_value", "value")):
        if (label := options.get(name)) is not None:
            settings[argument] = label_value(label) if isinstance(label, str) else label
    if "label_source" in options:
        settings["source"] = _label_source_from(options["label_source"], options)
    return LateLabels(**settings)


def _label_source_from(location: str | list[str], options: Options) -> Input:
    own = pick(options, *ROLES)
    own["format"] = format_of(location) or options.get("format")
    own["unwrap"] = where_present(options.get("unwrap"))
    if is_kafka(location):
        own |= pick(options, "schema_registry")
    elif own["format"] == "csv":
        own |= pick(options, "encoding", "delimiter")
    for name, stands_for in OF_THE_LABEL_SOURCE.items():
        if name in options:
            own[stands_for] = options[name]
    if "label_value" in options:
        own["label"] = None
    return open_source(location, **own, **kafka_arguments(options))
