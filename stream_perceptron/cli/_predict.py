"""The `predict` and `serve` commands, which learn nothing."""

import time
from typing import Any

import click

from stream_perceptron import _state
from stream_perceptron._model import LinearModel
from stream_perceptron.connectors._kafka.settings import KafkaOptions, is_kafka
from stream_perceptron.connectors._open import format_of
from stream_perceptron.connectors._sources.source import Batch, Fields, Plan, Source
from stream_perceptron.connectors._stores.follower import read_state

from . import _options, _running, _terminal
from ._options import Options, option

FIELDS = ("label", "id", "weight", "time")


@click.command()
@_options.source_argument
@_options.saved_state
@option("--label", "The label's field, to score against. Default: the state's.", metavar="FIELD")
@option("--id", "The field that names an event. Default: the state's.", metavar="FIELD")
@option(
    "--follow/--no-follow",
    "Take up the state whenever it changes. Default: with --listen or a state in Kafka.",
)
@_options.source_options
@_options.output_options
def predict(source: str, **raw: Any) -> None:
    """Write a prediction for each event in SOURCE to stdout. Learns nothing."""
    with _running.one_line_errors():
        options = {"predictions": "-"} | _options.given(raw)
        _running.refuse_overwriting(source, options)
        model, saved = _load(options)
        _inherit_layout(source, options, saved)
        follows = options.get("follow", "listen" in options or is_kafka(options["state"]))
        events = _running.source_from(source, options)
        report = _running.run(
            model, events, options, learn=False, state=options["state"] if follows else None
        )
    if report.rejected and not report.events and report.stopped != "signal":
        raise click.ClickException("nothing was predicted: every record was rejected")
    if raw["label"] is not None and report.events and not report.labelled:
        _terminal.log.warning("--label: no event has a label in %r", raw["label"])


def _inherit_layout(source: str, options: Options, saved: dict[str, Any]) -> None:
    """A file is read as the training data was, unless its name or an option says otherwise."""
    kind = options.get("format") or ("csv" if "columns" in options else format_of(source))
    # Whatever file a model learned from, people pipe JSON into it.
    if kind is None and (source != "-" or saved.get("source") == "stdin"):
        kind = options["format"] = saved.get("format")
    if kind == "csv":
        for name in filter(saved.get, ("columns", "decimal_comma")):
            options.setdefault(name, saved[name])


@click.command()
@_options.saved_state
@_options.listen_options
@_options.kafka_config
def serve(**raw: Any) -> None:
    """Answer POST /predict from a state, and follow it as it changes. Learns nothing."""
    with _running.one_line_errors():
        options = {"listen": "9464"} | _options.given(raw)
        model, _ = _load(options)
        silence = _Silence(Fields(**_options.pick(options, *FIELDS)), _options.kafka_from(options))
        _running.run(model, silence, options, learn=False, state=options["state"])


def _load(options: Options) -> tuple[LinearModel, dict[str, Any]]:
    """The model and its input settings, whose fields become the default for the options."""
    state = read_state(options["state"], _options.kafka_from(options))
    model = _state.restore_model(state, options["state"])
    with _state.reading(options["state"]):
        saved = dict(state.get("input", {}))
    for name in FIELDS:
        if saved.get(name) is not None:
            options.setdefault(name, saved[name])
    return model, saved


class _Silence(Source):
    name = "nothing"

    def __init__(self, fields: Fields, kafka: KafkaOptions) -> None:
        self.fields, self.kafka = fields, kafka

    def open(self, plan: Plan) -> bool:
        return False

    def read(self, timeout: float) -> Batch | None:
        time.sleep(timeout)
        return None
