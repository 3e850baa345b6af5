"""The `inspect` and `export` commands."""

import heapq
from dataclasses import asdict
from typing import Any

import click
import msgspec

from stream_perceptron._core.scoring.tally import class_name
from stream_perceptron._model import AutoPerceptron, LinearModel, internals
from stream_perceptron._state.model import restore_model
from stream_perceptron._text import printable
from stream_perceptron.connectors import Report
from stream_perceptron.connectors._loop.report import saved_report
from stream_perceptron.connectors._places import read_checkpoint
from stream_perceptron.connectors._sinks.sink import ENCODER, for_terminal

from . import _running, _terminal
from ._options.declaring import Command, flag, given, option
from ._options.input import transform_from, transform_option
from ._options.kafka import kafka_config, kafka_from
from ._options.outputs import saved_state

CLASSES_WITH_WEIGHTS = 10  # the most common ones


def strongest_weights(model: LinearModel, top: int) -> dict[str, dict[str, float]]:
    """By the class that a positive weight speaks for."""
    labels, weights = internals.labels_by_index(model), model.weights
    positive = "the positive side" if labels[1] is None else labels[1]
    by_class = weights if len(labels) > 2 else {positive: weights}
    return {
        class_name(label): {
            str(name): weight
            for name, weight in heapq.nlargest(top, of.items(), key=lambda item: abs(item[1]))
        }
        for label, of in by_class.items()
    }


@click.command(cls=Command)
@saved_state
@option("--top", "Weights to show for a class. Default: 10.", type=click.IntRange(0), metavar="N")
@option("--event", "Instead, show what drives the prediction for this event.", metavar="JSON")
@flag("--json", "Write one JSON object.")
@transform_option
@kafka_config
def inspect(**raw: Any) -> None:
    """Show a state's settings, counters, classes and strongest weights."""
    with _running.one_line_errors():
        options = given(raw)
        checkpoint = read_checkpoint(options["state"], kafka_from(options))
        model = restore_model(checkpoint.model, checkpoint.name)
        report = saved_report(checkpoint, model)
        if "event" in options:
            try:
                event = msgspec.json.decode(options["event"], type=dict[str, Any])
            except ValueError as error:
                raise click.UsageError(f"--event is a JSON object: {error}") from None
            checkpoint.input.check_transform(options.get("transform"), checkpoint.name)
            extractor = checkpoint.input.extractor(transform_from(options))
            click.echo(model.debug_one(extractor.split(event).features))
            return
        bias = model.bias
        facts = {
            "settings": checkpoint.model.settings,
            "input": msgspec.to_builtins(checkpoint.input),
            "budget": asdict(checkpoint.run.budget) if checkpoint.run else {},
            **report.to_dict(),
            "leader": model.leader if isinstance(model, AutoPerceptron) else None,
            "bias": {class_name(k): v for k, v in bias.items()} if isinstance(bias, dict) else bias,
            "weights": strongest_weights(model, options.get("top", 10)),
        }
        if options.get("json"):
            click.echo(for_terminal(ENCODER.encode(msgspec.to_builtins(facts, str_keys=True))))
        else:
            click.echo(_readable(facts, report))


def _readable(facts: dict[str, Any], report: Report) -> str:
    lines = []
    for section in ("settings", "input", "budget"):
        pairs = [
            f"{k}={v!r}" for k, v in facts[section].items() if v is not None and v is not False
        ]
        if pairs:
            lines.append(printable(f"{section.title()}: {', '.join(pairs)}"))
    lines.append(_terminal.describe(report))
    names = [f"{class_name(label):.40}" for label in report.classes]
    listed = ", ".join(names[: _terminal.SHOWN_CLASSES]) or "none yet"
    more = len(names) - _terminal.SHOWN_CLASSES
    lines.append(printable(f"Classes: {listed}" + f" and {more:,} more" * (more > 0)))
    leader = f"; the leading member is {facts['leader']}" if facts["leader"] else ""
    lines.append(f"Features: {report.features:,}{leader}")
    shown = list(facts["weights"])
    if len(shown) > CLASSES_WITH_WEIGHTS:
        shown.sort(key=lambda name: -report.per_class[name]["labelled"])
    for name in shown[:CLASSES_WITH_WEIGHTS]:
        weights = facts["weights"][name]
        bias = facts["bias"][name] if isinstance(facts["bias"], dict) else facts["bias"]
        lines.append(printable(f"Strongest weights for {name} (bias {bias:+.5g}):"))
        lines += [f"  {weight:>+12.5g}  {printable(key)}" for key, weight in weights.items()]
    if (more := len(shown) - CLASSES_WITH_WEIGHTS) > 0:
        lines.append(f"--json has the weights of the other {more:,} classes too.")
    if leader and any(key.startswith("@") for name in shown for key in facts["weights"][name]):
        lines.append("@0:x to @7:x are bands of x, from far below its mean to far above.")
    return "\n".join(lines)
