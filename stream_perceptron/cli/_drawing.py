"""The look of every picture, and the picture of a run."""

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter, PercentFormatter

from stream_perceptron._text import printable
from stream_perceptron.connectors import Report

from ._log import log
from ._terminal import percent

# Okabe and Ito's colours, which the colour-blind can tell apart.
BLUE, ORANGE, GREEN, INK, GREY = "#0072b2", "#d55e00", "#009e73", "#222222", "#888888"
LONGEST_NAME = 36
STYLE: dict[str, Any] = {
    "text.parse_math": False,  # a name may hold dollar signs
    "svg.fonttype": "none",
    "savefig.dpi": 110,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "figure.titleweight": "bold",
}


@contextlib.contextmanager
def picture(out: Path) -> Iterator[Figure]:
    """A figure that is saved on leaving. It needs no display, and ignores any matplotlibrc."""
    with matplotlib.style.context(["default", STYLE]):
        figure = Figure(layout=ConstrainedLayoutEngine(h_pad=0.08, w_pad=0.12))
        yield figure
        with warnings.catch_warnings(record=True) as caught:
            figure.savefig(out)
    if out.suffix != ".svg" and any("missing from font" in str(w.message) for w in caught):
        log.warning("the font lacks some characters; an .svg leaves them to the viewer's fonts")


def shown(text: str) -> str:
    text = printable(text)
    return text if len(text) <= LONGEST_NAME else text[: LONGEST_NAME - 1] + "…"


def counted(count: int, noun: str, plural: str = "s") -> str:
    return f"{count:,} {noun}{'' if count == 1 else plural}"


def _widths(report: Report, has_curve: bool) -> dict[str, float]:
    """In inches. Leaves out the panels that would be empty, or one bar."""
    widths = {"curve": 5.2} if has_curve else {}
    if report.passes > 1:
        widths["passes"] = 3.2
    return widths | {"weights": 5.2}


def lay_out_run(figure: Figure, report: Report, top: int, has_curve: bool) -> list[SubFigure]:
    """A row for `draw_run` and, if the run has an AUC, another below it."""
    heights, least_width = [max(4.2, 0.2 * top + 1.4)], 7.0
    if report.auc is not None:
        heights, least_width = [*heights, 3.5], 10.4
    figure.set_size_inches(max(sum(_widths(report, has_curve).values()), least_width), sum(heights))
    return list(figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0])


def draw_run(
    figure: SubFigure,
    report: Report,
    curve: list[list[int]],
    weights: dict[str, dict[str, float]],
    top: int,
) -> None:
    widths = _widths(report, bool(curve))
    row = figure.subplots(1, len(widths), width_ratios=list(widths.values()), squeeze=False)[0]
    panels = dict(zip(widths, row, strict=True))
    if "curve" in panels:
        _curve(panels["curve"], report, curve)
    if "passes" in panels:
        _passes(panels["passes"], report.mistakes_per_pass)
    _weights(panels["weights"], weights, top)
    title = f"{counted(report.mistakes, 'mistake')} in {counted(report.labelled, 'labelled event')}"
    figure.suptitle(title, x=0.01, ha="left")


def _curve(axes: Axes, report: Report, curve: list[list[int]]) -> None:
    # The first few rates swing from 0 to 100% and would set the scale.
    rows = [row for row in curve if min(10, report.labelled // 10) <= row[0] < report.labelled]
    events = [row[0] for row in rows] + [report.labelled]
    lines = [
        ("this model", report.error_rate, BLUE, "-", 2.4),
        ("always the majority class", report.baselines["majority"], GREY, "--", 1.4),
        ("repeating the last label", report.baselines["last_label"], ORANGE, ":", 1.4),
    ]
    for column, (name, last, colour, dashes, width) in enumerate(lines, 1):
        rates = [row[column] / row[0] for row in rows] + [last or 0]
        label = f"{name}: {percent(last)}"
        axes.plot(events, rates, dashes, color=colour, lw=width, label=label, zorder=5 - column)
    axes.set(title="Error so far", xlabel="labelled events", xscale="log")
    axes.set_ylim(0, 1.25 * axes.get_ylim()[1])  # room for the legend
    axes.set_yticks([tick for tick in axes.get_yticks() if tick <= min(1, axes.get_ylim()[1])])
    # The default labels of a log axis are mathtext.
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y", alpha=0.25)
    axes.legend(loc="upper right")


def _passes(axes: Axes, mistakes: list[int]) -> None:
    passes = range(1, len(mistakes) + 1)
    if len(mistakes) <= 30:
        bars = axes.bar(passes, mistakes, color=BLUE)
        if len(mistakes) <= 8:
            axes.bar_label(bars, fmt="{:,.0f}", fontsize=9)
    else:
        axes.plot(passes, mistakes, color=BLUE, lw=1)
    axes.set(title="Mistakes per pass", xlabel="pass", xlim=(0.4, len(mistakes) + 0.6))
    axes.set_ylim(0, 1.1 * max(*mistakes, 1))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))


def _weights(axes: Axes, by_class: dict[str, dict[str, float]], top: int) -> None:
    binary = len(by_class) == 1
    bars = [
        (shown(name) if binary else f"{shown(name)} → {shown(label)}", weight)
        for label, weights in by_class.items()
        for name, weight in weights.items()
    ]
    bars = sorted(bars, key=lambda bar: -abs(bar[1]))[:top]
    values = [weight for _, weight in bars]
    axes.barh(range(len(bars)), values, color=[BLUE if v > 0 else ORANGE for v in values])
    axes.set_yticks(range(len(bars)), [name for name, _ in bars])
    spare = max(6 - len(bars), 0) / 2  # so that two bars do not fill the panel
    axes.set_ylim(len(bars) - 0.4 + spare, -0.6 - spare)
    axes.axvline(0, color=GREY, lw=0.8)
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)
    side = f"class {shown(next(iter(by_class)))}" if binary else "the class"
    axes.set(title="Strongest weights", xlabel=f"← against  |  for {side} →")
