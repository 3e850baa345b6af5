"""The `inspect` and `export` commands."""

import heapq
from collections import Counter
from pathlib import Path
from typing import Any

import click
import msgspec

from stream_perceptron import _state
from stream_perceptron._core.scoring.tally import class_name
from stream_perceptron._core.scoring.trainer import Trainer
from stream_perceptron._model import AutoPerceptron, LinearModel
from stream_perceptron._text import printable
from stream_perceptron.connectors import Report
from stream_perceptron.connectors._loop.report import mistakes_per_pass, summarize
from stream_perceptron.connectors._sinks.file import ENCODER, for_terminal
from stream_perceptron.connectors._stores.follower import read_state

from . import _options, _running, _terminal
from ._options import flag, option

CLASSES_WITH_WEIGHTS = 10  # the most common ones


def saved_report(state: dict[str, Any], model: LinearModel) -> Report:
    """The summary as it stood when the state was saved."""
    run = state.get("run") or {}
    own = {"mistakes": model.n_mistakes, "updates": model.n_updates}
    own |= dict.fromkeys(("events", "labelled"), model._facts()["events"])
    counts, frozen = Counter(state.get("totals", own)), False
    if run:
        tally, budget = Trainer(model, 1).tally, run["budget"]
        tally.restore(run["tally"])
        tally.set_budget(budget["max_mistakes"], budget["per"])
        counts, frozen = tally.counts(), tally.spent and budget["on_budget"] == "freeze"
    return summarize(
        model,
        counts,
        model.labels,
        counts_updates=True,
        mistakes_per_pass=mistakes_per_pass(run.get("pass_starts", [[0, 0, 0]]), counts),
        stopped=run.get("stopped"),
        frozen=frozen,
        waiting=len(run["waiting"]["events"]) if run.get("waiting") else None,
    )


def strongest_weights(model: LinearModel, top: int) -> dict[str, dict[str, float]]:
    """By the class that a positive weight speaks for."""
    labels, weights = model._labels(), model.weights
    positive = "the positive side" if labels[1] is None else labels[1]
    by_class = weights if len(labels) > 2 else {positive: weights}
    return {
        class_name(label): {
            str(name): weight
            for name, weight in heapq.nlargest(top, of.items(), key=lambda item: abs(item[1]))
        }
        for label, of in by_class.items()
    }


@click.command()
@_options.saved_state
@option("--top", "Weights to show for a class. Default: 10.", type=click.IntRange(0), metavar="N")
@option("--event", "Instead, show what drives the prediction for this event.", metavar="JSON")
@flag("--json", "Write one JSON object.")
@_options.kafka_config
def inspect(**raw: Any) -> None:
    """Show a state's settings, counters, classes and strongest weights."""
    with _running.one_line_errors():
        options = _options.given(raw)
        state = read_state(options["state"], _options.kafka_from(options))
        model = _state.restore_model(state, options["state"])
        with _state.reading(options["state"]):
            inputs, report = dict(state.get("input", {})), saved_report(state, model)
        if "event" in options:
            try:
                event = msgspec.json.decode(options["event"], type=dict[str, Any])
            except ValueError as error:
                raise click.UsageError(f"--event is a JSON object: {error}") from None
            for name in ("label", "id", "weight", "time"):
                event.pop(inputs.get(name, ""), None)
            click.echo(model.debug_one(event))
            return
        bias = model.bias
        facts = {
            "settings": state["model"]["settings"],
            "input": inputs,
            "budget": state["run"]["budget"] if state.get("run") else {},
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
        lines += [printable(f"{section.title()}: {', '.join(pairs)}")] * bool(pairs)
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


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@_options.saved_state
@_options.kafka_config
def export(file: Path, **raw: Any) -> None:
    """Save a state's model, such as a group's, to a new state FILE."""
    with _running.one_line_errors():
        options = _options.given(raw)
        state = read_state(options["state"], _options.kafka_from(options))
        model = _state.restore_model(state, options["state"])
        with _state.writer_lock(file):
            if file.exists() and "run" in _state.read(file):
                raise click.UsageError(f"{file} holds a trainer's run, which this would replace")
            exported = {"model": _state.dump_model(model), "input": state.get("input", {})}
            _state.write_atomically(file, _state.pack(exported))
