"""The `plot` command. matplotlib is imported only once there is something to draw."""

import importlib.util
from pathlib import Path
from typing import Any

import click

from stream_perceptron import _state
from stream_perceptron._model import LinearModel
from stream_perceptron._monitor.monitor import Monitor
from stream_perceptron.connectors import Report, feed
from stream_perceptron.connectors._kafka.settings import is_kafka
from stream_perceptron.connectors._sources.source import Source
from stream_perceptron.connectors._stores.follower import read_state

from . import _options, _running, _settings, _terminal
from ._inspect import saved_report, strongest_weights
from ._options import Names, Options, option, pick
from ._steps import Recorder, example

SUFFIXES = (".png", ".svg", ".pdf")
FOR_A_STATE = {"state", "out", "top", "kafka_config"}
# With these the weights are not a line over the two features as they came.
NOT_FOR_STEPS = ("scale", "averaged", "threshold", "max_features", "top", *_settings.FIELD_LISTS)


@click.command()
@click.argument("source", required=False)
@option("--out", "A .png, .svg or .pdf file. Default: perceptron.png.", metavar="FILE")
@option("--state", "A state file, or kafka://HOST:PORT/STATE_TOPIC.", metavar="STATE")
@option("--top", "How many weights to show. Default: 12.", type=click.IntRange(1, 50), metavar="N")
@option("--label", "The field that holds the label.", metavar="FIELD")
@option("--features", "Draw the steps, learning from these two only.", type=Names(), metavar="A,B")
@option("--steps", "How many of the last updates. Default: 12.", type=click.IntRange(1, 1000))
@_settings.model_options
@_settings.budget_options
@_options.file_options
@_options.kafka_config
def plot(source: str | None, **raw: Any) -> None:
    """Draw how a model learned.

    \b
    plot                                    an example: the reflection rule as a mirror
    plot --state STATE                      learning curve, mistakes per pass, strongest weights
    plot SOURCE --label Y                   the same, for a model that learns SOURCE now
    plot SOURCE --label Y --features A,B    each step, over the data and in weight space
    """
    with _running.one_line_errors():
        options = _options.given(raw)
        out = Path(options.get("out", "perceptron.png"))
        if out.suffix.lower() not in SUFFIXES or not out.parent.is_dir():
            raise click.UsageError("--out is a .png, .svg or .pdf file in a folder that exists")
        if importlib.util.find_spec("matplotlib") is None:
            raise click.ClickException(
                "plot needs matplotlib: pip install 'stream-perceptron[plot]'"
            )
        _terminal.set_up_logging(quiet=False)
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
            model = _settings.build_model(options)
            _plot_run(model, *_learn(model, _open(source, options), options), options, out)
        click.echo(f"Wrote {out}", err=True)


def _refuse(options: Options, names: Any, when: str) -> None:
    for name in pick(options, *sorted(names)):
        raise click.UsageError(f"{_settings.spelled(name)} does not apply {when}")


def _open(location: str, options: Options) -> Source:
    source = _running.source_from(location, options | {"until_end": is_kafka(location)})
    if source.fields.label is None:
        raise click.UsageError("--label is needed: the field that holds each event's label")
    return source


def _learn(model: Any, events: Any, options: Options) -> tuple[Report, list[list[int]]]:
    monitor, budget = Monitor(), _settings.build_budget(options, {})
    report = feed(model, events, budget=budget, monitor=monitor, **pick(options, "shuffle", "seed"))
    return report, monitor._watched.tally.curve


def _plot_state(options: Options, out: Path) -> None:
    state = read_state(options["state"], _options.kafka_from(options))
    model = _state.restore_model(state, options["state"])
    with _state.reading(options["state"]):
        report = saved_report(state, model)
        # A group's state and a model saved alone have no history.
        curve = state["run"]["tally"]["curve"] if state.get("run") else []
    _plot_run(model, report, curve, options, out)


def _plot_run(
    model: LinearModel, report: Report, curve: list[list[int]], options: Options, out: Path
) -> None:
    if not report.labelled:
        raise click.ClickException("there is nothing to draw: no labelled event was learned")
    from . import _drawing

    top = options.get("top", 12)
    with _drawing.picture(out) as figure:
        _drawing.draw_run(figure, report, curve, strongest_weights(model, top), top)


def _plot_steps(events: Any, options: Options, out: Path) -> None:
    _refuse(options, NOT_FOR_STEPS, "to a picture of the steps")
    features = options["features"]
    if len(features) != 2 or features[0] == features[1]:
        raise click.UsageError("--features names two fields, as in --features width,height")
    if options.get("rule") == "auto" or len(options.get("classes", ())) > 2:
        raise click.UsageError("a picture of the steps takes two classes and any rule but auto")
    recorder = Recorder(_settings.build_model(options), features, options.get("steps", 12))
    report, _ = _learn(recorder, events, options)
    if not recorder.steps:
        raise click.ClickException("there is nothing to draw: no event moved the weights")
    from . import _drawing, _geometry

    rule = options.get("rule", "rosenblatt")
    with _drawing.picture(out) as figure:
        _geometry.draw_steps(figure, recorder, report, rule, has_bias=not options.get("no_bias"))
