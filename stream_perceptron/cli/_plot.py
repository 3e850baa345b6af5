"""The `plot` command. matplotlib is imported only once there is something to draw."""

import importlib.util
from pathlib import Path
from typing import Any

import click

from stream_perceptron._core.scoring import Ranking, class_name
from stream_perceptron._model import LinearModel
from stream_perceptron._model.settings import ROLES
from stream_perceptron._monitor.monitor import Monitor, watched_by
from stream_perceptron._monitor.status import Status
from stream_perceptron._option import FIELD, Form, read_names
from stream_perceptron._predictor import strongest_weights
from stream_perceptron._state.model import restore_model
from stream_perceptron._text import missing_extra
from stream_perceptron.connectors import Report, feed
from stream_perceptron.connectors._kafka.settings import is_kafka
from stream_perceptron.connectors._loop.report import saved_ranking, saved_report, saved_tally
from stream_perceptron.connectors._open import Input
from stream_perceptron.connectors._places import read_checkpoint

from . import _running
from ._options.budget import budget_from, budget_options
from ._options.declaring import Command, Options, given, option, pick, spelled
from ._options.input import reading_options, source_from
from ._options.kafka import kafka_config, kafka_from
from ._options.model import model_from, model_options
from ._steps import Recorder, example

SUFFIXES = (".png", ".svg", ".pdf")
FOR_A_STATE = {"state", "out", "top", "kafka_config"}
# With these the weights are not a line over the two features as they came.
NOT_FOR_STEPS = (
    "scale",
    "averaged",
    "threshold",
    "max_features",
    "cross",
    "forget_after",
    "top",
    *ROLES,
)


@click.command(cls=Command)
@click.argument("source", required=False)
@option("--out", "A .png, .svg or .pdf file. Default: perceptron.png.", metavar="FILE")
@option("--state", "A state file, or kafka://HOST:PORT/STATE_TOPIC.", metavar="STATE")
@option("--top", "How many weights to show. Default: 12.", type=click.IntRange(1, 50), metavar="N")
@option("--label", "The field that holds the label.", FIELD)
@option("--features", "Draw the steps, learning from these two only.", Form("A,B", read_names))
@option("--steps", "How many of the last updates. Default: 12.", type=click.IntRange(1, 1000))
@model_options
@budget_options
@reading_options
@kafka_config
def plot(source: str | None, **raw: Any) -> None:
    """Draw how a model learned.

    \b
    plot                                    an example: the reflection rule as a mirror
    plot --state STATE                      learning curve, weights, ROC, precision, calibration
    plot SOURCE --label Y                   the same, for a model that learns SOURCE now
    plot SOURCE --label Y --features A,B    each step, over the data and in weight space
    """
    with _running.one_line_errors():
        options = given(raw)
        out = Path(options.get("out", "perceptron.png"))
        if out.suffix.lower() not in SUFFIXES or not out.parent.is_dir():
            raise click.UsageError("--out is a .png, .svg or .pdf file in a folder that exists")
        if importlib.util.find_spec("matplotlib") is None:
            raise click.ClickException(missing_extra("plot", "plot", "matplotlib"))
        if "state" in options:
            if source is not None:
                raise click.UsageError("give SOURCE or --state, not both")
            _refuse(options, set(options) - FOR_A_STATE, "with --state")
            _plot_state(options, out)
        elif source is None:
            _refuse(options, {"label", "features", "classes"}, "without SOURCE")
            settings = {"rule": "reflection", "passes": 50, "no_bias": True, "classes": ["-1", "1"]}
            _plot_steps(example(), settings | options | {"features": ["x₁", "x₂"]}, out)
        elif "features" in options:
            _plot_steps(_open(source, options), options, out)
        else:
            _refuse(options, {"steps"}, "without --features")
            model = model_from(options)
            report, status = _learn(model, _open(source, options), options)
            _plot_run(model, report, status.curve, status.ranking, options, out)
        click.echo(f"Wrote {out}", err=True)


def _refuse(options: Options, names: Any, when: str) -> None:
    for name in pick(options, *sorted(names)):
        raise click.UsageError(f"{spelled(name)} does not apply {when}")


def _open(location: str, options: Options) -> Input:
    source = source_from(location, options | {"until_end": is_kafka(location)})
    if source.settings.label is None:
        raise click.UsageError("--label is needed: the field that holds each event's label")
    return source


def _learn(model: Any, events: Any, options: Options) -> tuple[Report, Status]:
    monitor, budget = Monitor(), budget_from(options, {})
    report = feed(model, events, budget=budget, monitor=monitor, **pick(options, "shuffle", "seed"))
    loop = watched_by(monitor).loop
    assert loop is not None
    return report, loop.status(with_model=True)


def _plot_state(options: Options, out: Path) -> None:
    checkpoint = read_checkpoint(options["state"], kafka_from(options))
    model = restore_model(checkpoint.model, checkpoint.name)
    curve = saved_tally(checkpoint, model).curve
    ranking = saved_ranking(checkpoint, model)
    _plot_run(model, saved_report(checkpoint, model), curve, ranking, options, out)


def _plot_run(
    model: LinearModel,
    report: Report,
    curve: list[list[int]],
    ranking: Ranking,
    options: Options,
    out: Path,
) -> None:
    if not report.labelled:
        raise click.ClickException("there is nothing to draw: no labelled event was learned")
    from . import _drawing, _judging

    top = options.get("top", 12)
    with _drawing.picture(out) as figure:
        rows = _drawing.lay_out_run(figure, report, top, has_curve=bool(curve))
        _drawing.draw_run(rows[0], report, curve, strongest_weights(model, top), top)
        if report.auc is not None:
            _judging.draw_ranking(rows[1], ranking, class_name(model.labels[1]))


def _plot_steps(events: Any, options: Options, out: Path) -> None:
    _refuse(options, NOT_FOR_STEPS, "to a picture of the steps")
    features = options["features"]
    if len(features) != 2 or features[0] == features[1]:
        raise click.UsageError("--features names two fields, as in --features width,height")
    if options.get("rule") == "auto" or len(options.get("classes", ())) > 2:
        raise click.UsageError("a picture of the steps takes two classes and any rule but auto")
    recorder = Recorder(model_from(options), features, options.get("steps", 12))
    report, _ = _learn(recorder, events, options)
    if not recorder.steps:
        raise click.ClickException("there is nothing to draw: no event moved the weights")
    from . import _drawing, _geometry

    rule = options.get("rule", "rosenblatt")
    with _drawing.picture(out) as figure:
        _geometry.draw_steps(figure, recorder, report, rule, has_bias=not options.get("no_bias"))
