"""Options that say how records are read and labelled, and the sources that they describe."""

import os
import sys
from typing import Any

import click

from stream_perceptron._events.fields import ROLES
from stream_perceptron._events.transform import Transform
from stream_perceptron._option import LABEL
from stream_perceptron._state.input import (
    FIELD_SECTION,
    LATE_SECTION,
    OPTIONS,
    READING_SECTION,
    InputSettings,
)
from stream_perceptron.connectors import LateLabels, open_source
from stream_perceptron.connectors._formats.text import label_value
from stream_perceptron.connectors._kafka.settings import is_kafka
from stream_perceptron.connectors._labels.settings import ARGUMENTS, where_present
from stream_perceptron.connectors._open import Input, format_of

from .declaring import Decorator, Options, arguments_of, options_for, pick, section, spelled
from .kafka import kafka_arguments

# The label source's own options, and the events' option that each stands in for.
OF_THE_LABEL_SOURCE = {
    "label_field": "label",
    "label_id": "id",
    "label_time": "time",
    "label_unwrap": "unwrap",
}


def _section(title: str) -> Decorator:
    names = [name for name, declaration in OPTIONS.items() if declaration.section == title]
    return section(title, options_for(OPTIONS, *names))


field_options = _section(FIELD_SECTION)
reading_options = _section(READING_SECTION)
late_label_options = _section(LATE_SECTION)
transform_option = options_for(OPTIONS, "transform")


def source_from(location: str | list[str], options: Options) -> Input:
    arguments = arguments_of(open_source, options) | kafka_arguments(options)
    if is_kafka(options.get("label_source")) and not is_kafka(location):
        arguments.pop("schema_registry", None)  # it is for the labels alone
    if "transform" in options:
        _import_from_here()
    return open_source(location, **arguments)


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
    if "shuffle" in inherited:
        inherited["shuffle"], inherited["seed"] = True, inherited["shuffle"]
    unwanted = {"skip"}  # `feed` takes it from the state
    if "label_source" not in options:
        unwanted |= {name for name in OPTIONS if OPTIONS[name].needs == "label_source"}
    if "label_field" in options or "label_value" in options:
        unwanted |= {"label_field", "label_value"}
    for name in inherited.keys() - unwanted:
        options.setdefault(name, inherited[name])


def check_for_learning(source: str | list[str], options: Options) -> None:
    for name in pick(options, *OPTIONS):
        needed = OPTIONS[name].needs
        if needed == "id" and name != "label_source" and "label_delay" in options:
            continue  # a delayed label finds its event without an id
        if needed is not None and needed not in options and options[name] is not False:
            raise click.UsageError(f"{spelled(name)} needs {spelled(needed)}")
    if "label_field" in options and "label_value" in options:
        raise click.UsageError("give --label-field or --label-value, not both")
    if (
        not pick(options, "label", "label_field", "label_value")
        and options.get("format", format_of(source)) != "libsvm"
    ):
        hint = "" if "format" in options or format_of(source) else ", or else --format libsvm"
        raise click.UsageError(f"--label is needed: the field that holds each event's label{hint}")


def inherit_for_predicting(source: str | list[str], options: Options, saved: InputSettings) -> None:
    """Records are read as in training, unless the source's name or an option says otherwise."""
    for role in (*ROLES, "compare"):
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
    if saved.source == source and saved.where is not None:
        options.setdefault("where", saved.where)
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
    if not pick(options, "id", "label_delay"):
        return None
    settings: Options = {"max_waiting": None}
    for name, value in pick(options, *ARGUMENTS).items():
        is_typed_label = OPTIONS[name].form is LABEL and isinstance(value, str)
        settings[ARGUMENTS[name]] = label_value(value) if is_typed_label else value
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
