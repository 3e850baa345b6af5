"""The `predict` and `serve` commands, which learn nothing."""

from typing import Any

import click

from stream_perceptron._model import internals
from stream_perceptron._option import FIELD
from stream_perceptron._state.model import restore_model
from stream_perceptron.connectors._kafka.settings import is_kafka
from stream_perceptron.connectors._loop.replica import follow
from stream_perceptron.connectors._places import read_checkpoint

from . import _log, _running, _terminal
from ._options.config import config_option
from ._options.declaring import Command, given, option, pick
from ._options.input import (
    inherit_for_predicting,
    reading_options,
    source_from,
    transform_from,
    transform_option,
)
from ._options.kafka import kafka_config, kafka_from, kafka_options
from ._options.monitor import listen_options
from ._options.outputs import log_format, min_confidence, output_options, saved_state, top_k
from ._options.sources import one_or_many, source_argument

threshold = option(
    "--threshold", "The probability from which POS is predicted. Default: the state's.", type=float
)


@click.command(cls=Command)
@source_argument
@config_option
@saved_state
@threshold
@option("--label", "The label's field, to score against. Default: the state's.", FIELD)
@option("--id", "The field that names an event. Default: the state's.", FIELD)
@option(
    "--follow/--no-follow",
    "Take up the state whenever it changes. Default: with --listen or a state in Kafka.",
)
@reading_options
@kafka_options
@output_options
@listen_options
def predict(sources: tuple[str, ...], **raw: Any) -> None:
    """Write a prediction for each event in SOURCE to stdout. Learns nothing."""
    with _running.one_line_errors():
        source = one_or_many(sources)
        options = {"predictions": "-"} | given(raw)
        _running.refuse_overwriting(source, options)
        checkpoint = read_checkpoint(options["state"], kafka_from(options))
        model = restore_model(checkpoint.model, checkpoint.name)
        internals.change_settings(model, pick(options, "threshold"))
        checkpoint.input.check_transform(options.get("transform"), checkpoint.name)
        inherit_for_predicting(source, options, checkpoint.input)
        # The model alone knows neither the entities nor which blocked events are let through.
        needs_state = bool(checkpoint.input.entities) or checkpoint.input.blocks is not None
        del checkpoint  # a whole copy of the model
        follows = options.get("follow", "listen" in options or is_kafka(options["state"]))
        events = source_from(source, options)
        state = options["state"] if follows or needs_state else None
        report = _running.run(model, events, options, learn=False, state=state, follow=follows)
    if report.rejected and not report.events and report.stopped != "signal":
        raise click.ClickException("nothing was predicted: every record was rejected")
    if raw["label"] is not None and report.events and not report.labelled:
        _log.log.warning("--label: no event has a label in %r", raw["label"])


@click.command(cls=Command)
@config_option
@saved_state
@threshold
@transform_option
@top_k
@min_confidence
@kafka_config
@log_format
@listen_options
def serve(**raw: Any) -> None:
    """Answer POST /predict from a state, and follow it as it changes. Learns nothing."""
    with _running.one_line_errors():
        options: dict[str, Any] = {"listen": "9464"} | given(raw)
        transform = transform_from(options)
        with _running.surroundings(options) as (monitor, stop):
            report = follow(
                options["state"],
                kafka_from(options),
                monitor,
                stop,
                own_settings=pick(options, "threshold"),
                transform=transform,
                top_k=options.get("top_k"),
                min_confidence=options.get("min_confidence"),
            )
        _log.say(_terminal.describe(report))
