"""The `inspect` command."""

import os
import threading
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import click
import msgspec

from stream_perceptron._core.scoring import AtConfidence, Trainer, class_name, threshold_table
from stream_perceptron._entities import Entities
from stream_perceptron._errors import BadEvent
from stream_perceptron._json import decode_json
from stream_perceptron._model import AutoPerceptron, LinearModel
from stream_perceptron._monitor.notices import COMMON_CLASS
from stream_perceptron._predictor import Predictor, meaning_of, strongest_weights
from stream_perceptron._state.checkpoint import Checkpoint
from stream_perceptron._state.model import restore_model
from stream_perceptron._text import printable
from stream_perceptron.connectors import Report
from stream_perceptron.connectors._loop.report import saved_ranking, saved_report, saved_tally
from stream_perceptron.connectors._places import read_checkpoint
from stream_perceptron.connectors._sinks.sink import ENCODER, for_terminal

from . import _running, _terminal
from ._options.config import as_config
from ._options.declaring import Command, Options, flag, given, option, spelled
from ._options.input import transform_from, transform_option
from ._options.kafka import kafka_config, kafka_from
from ._options.outputs import saved_state

CLASSES_WITH_WEIGHTS = 10  # the most common ones
LONGEST_CELL = 40

Shown = tuple[dict[str, Any], str]  # what --json writes, and the same as text


@click.command(cls=Command)
@saved_state
@option("--top", "Weights to show for a class. Default: 10.", type=click.IntRange(0), metavar="N")
@option("--event", "Instead, show what drives the prediction for this event.", metavar="JSON")
@flag("--thresholds", "Instead, show what each --threshold or --min-confidence would have done.")
@flag("--as-config", "Instead, print the settings as a file for --config.")
@flag("--json", "Write one JSON object.")
@transform_option
@kafka_config
def inspect(**raw: Any) -> None:
    """Show a state's settings, counters, classes and strongest weights."""
    with _running.one_line_errors():
        options = given(raw)
        views = [name for name in ("event", "thresholds", "as_config") if options.get(name)]
        if "as_config" in views and options.get("json"):
            views.append("json")
        if len(views) > 1:
            raise click.UsageError(f"give {spelled(views[0])} or {spelled(views[1])}, not both")
        checkpoint = read_checkpoint(options["state"], kafka_from(options))
        model = restore_model(checkpoint.model, checkpoint.name)
        if options.get("as_config"):
            click.echo(as_config(checkpoint, model))
            return
        if "event" in options:
            facts, text = _event(checkpoint, model, options)
        elif options.get("thresholds"):
            facts, text = _thresholds(checkpoint, model)
        else:
            facts, text = _state(checkpoint, model, options.get("top", 10))
        if options.get("json"):
            click.echo(for_terminal(ENCODER.encode(msgspec.to_builtins(facts, str_keys=True))))
        else:
            click.echo(text)


def _event(checkpoint: Checkpoint, model: LinearModel, options: Options) -> Shown:
    try:
        event = decode_json(os.fsencode(options["event"]))
    except BadEvent as error:
        raise click.UsageError(f"--event is a JSON object: {error}") from None
    checkpoint.input.check_transform(options.get("transform"), checkpoint.name)
    inputs, trainer = checkpoint.input, Trainer(model, 1)
    if inputs.entities:
        trainer.entities = Entities(inputs.entities, inputs.entity_spans, model)
        trainer.entities.restore(checkpoint.entities)
    is_legacy = model._vectorizer.is_legacy
    extractor = inputs.extractor(transform_from(options), model.datetime, is_legacy)
    (answer,) = Predictor(trainer, extractor, threading.RLock()).explain([event])
    rows = [("Field", "Value", f"Effect towards {answer['towards']!r}")]
    for of in answer["contributions"]:
        value = "" if "meaning" in of else _cut(ENCODER.encode(of["value"]).decode())
        rows.append((of.get("meaning") or _cut(of["field"]), value, f"{of['effect']:+.5f}"))
    lines = _table([*rows, ("(bias)", "", f"{answer['bias']:+.5f}")])
    if unseen := answer["unseen_fields"]:
        lines.append(f"The model has never seen these fields: {', '.join(unseen)}")
    lines.append(f"Score {answer['score']:.5f}: predicts {answer['prediction']!r}")
    return answer, "\n".join(map(printable, lines))


def _thresholds(checkpoint: Checkpoint, model: LinearModel) -> Shown:
    """Two classes have both tables, and more have only the second."""
    if len(model.labels) < 2:
        raise click.ClickException(f"thresholds need two classes or more, not {len(model.labels)}")
    shown = [_by_threshold(checkpoint, model)] if len(model.labels) == 2 else []
    if table := saved_tally(checkpoint, model).confidence_table():
        shown.append(_by_confidence(table))
    if not shown:
        raise click.ClickException(
            "this state has no scored predictions; an exported model keeps none, and a group's "
            "are on its workers' status pages"
        )
    all_facts = {key: value for facts, _ in shown for key, value in facts.items()}
    return all_facts, "\n\n".join(text for _, text in shown)


def _by_confidence(table: list[AtConfidence]) -> Shown:
    rows: list[Sequence[str]] = [("min-confidence", "answered", "accuracy")]
    for least, answered, accuracy in table:
        of_answered = "" if accuracy is None else _terminal.percent(accuracy)
        rows.append((f"{least:g}", _terminal.percent(answered), of_answered))
    lines = ["Answering from each confidence up, over the served predictions:", *_table(rows)]
    return {"confidences": [row._asdict() for row in table]}, "\n".join(lines)


def _by_threshold(checkpoint: Checkpoint, model: LinearModel) -> Shown:
    ranking = saved_ranking(checkpoint, model)
    if not (table := threshold_table(ranking, model.threshold)):
        raise click.ClickException(
            "this state has no scored predictions of both classes; an exported model keeps none"
        )
    negative, positive = map(class_name, model.labels)
    rows: list[Sequence[str]] = [("threshold", "flagged", "precision", "recall")]
    rows += [(f"{threshold:g}", *map(_terminal.percent, rates)) for threshold, *rates in table]
    events = ranking.positives + ranking.negatives
    lines = [
        f"Of {events:,} served predictions, {ranking.positives:,} were of the class {positive}. "
        "Flagging from each probability up:",
        *_table(rows),
    ]
    if ranking.positives > COMMON_CLASS * events:
        lines.append(f"To flag {negative} instead, restart with --classes {positive},{negative}.")
    facts = {"positive": model.labels[1], "thresholds": [row._asdict() for row in table]}
    return facts, "\n".join(map(printable, lines))


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    """The first column is flush left, and the others flush right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in cells]


def _cut(text: str) -> str:
    return text if len(text) <= LONGEST_CELL else text[: LONGEST_CELL - 1] + "…"


def _state(checkpoint: Checkpoint, model: LinearModel, top: int) -> Shown:
    report, bias = saved_report(checkpoint, model), model.bias
    facts = {
        "settings": checkpoint.model.settings,
        "input": msgspec.to_builtins(checkpoint.input),
        "budget": asdict(checkpoint.run.budget) if checkpoint.run else {},
        **report.to_dict(),
        "leader": model.leader if isinstance(model, AutoPerceptron) else None,
        "bias": {class_name(k): v for k, v in bias.items()} if isinstance(bias, dict) else bias,
        "weights": strongest_weights(model, top),
    }
    return facts, _readable(facts, report, model)


def _readable(facts: dict[str, Any], report: Report, model: LinearModel) -> str:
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
    if (more := len(names) - _terminal.SHOWN_CLASSES) > 0:
        listed += f" and {more:,} more"
    lines.append(printable(f"Classes: {listed}"))
    leader = f"; the leading member is {facts['leader']}" if facts["leader"] else ""
    lines.append(f"Features: {report.features:,}{leader}")
    shown = list(facts["weights"])
    if len(shown) > CLASSES_WITH_WEIGHTS:
        shown.sort(key=lambda name: -report.per_class[name]["labelled"])
    for name in shown[:CLASSES_WITH_WEIGHTS]:
        weights = facts["weights"][name]
        bias = facts["bias"][name] if isinstance(facts["bias"], dict) else facts["bias"]
        lines.append(printable(f"Strongest weights for {name} (bias {bias:+.5g}):"))
        for feature, weight in weights.items():
            lines.append(f"  {weight:>+12.5g}  {printable(meaning_of(model, feature))}")
    if (more := len(shown) - CLASSES_WITH_WEIGHTS) > 0:
        lines.append(f"--json has the weights of the other {more:,} classes too.")
    return "\n".join(lines)
