"""Plots how well two classes are ranked: ROC, precision and recall, and calibration."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.ticker import FuncFormatter, NullFormatter
from numpy.typing import NDArray

from stream_perceptron._core.scoring import Ranking

from ._drawing import BLUE, GREY, shown
from ._terminal import RARE

CALIBRATION_GROUPS = 10
AS_PERCENT = FuncFormatter(lambda value, _: f"{100 * value:.6g}%")

Column = NDArray[np.float64]


def draw_ranking(figure: SubFigure, ranking: Ranking, positive: str) -> None:
    probabilities, negatives, positives = np.array(ranking.steps(), dtype=float).T
    false_alarms, caught = negatives.cumsum(), positives.cumsum()
    recall, share = caught / caught[-1], caught[-1] / (caught[-1] + false_alarms[-1])
    roc, precision, calibration = figure.subplots(1, 3)

    roc.plot([0, *false_alarms / false_alarms[-1]], [0, *recall], color=BLUE, lw=2)
    roc.plot([0, 1], [0, 1], "--", color=GREY, lw=1)
    roc.set(title=f"ROC: AUC {ranking.auc():.3f}", xlabel="others flagged")
    roc.set(ylabel=f"{shown(positive)} found", xlim=(0, 1), ylim=(0, 1.02))

    precision.step(recall, caught / (caught + false_alarms), where="pre", color=BLUE, lw=2)
    precision.axhline(share, ls="--", color=GREY, lw=1)
    precision.set(title=f"Precision and recall: average {ranking.average_precision():.3f}")
    precision.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))

    _calibration(calibration, probabilities, negatives, positives, is_rare=share < RARE)
    for axes in (roc, precision, calibration):
        axes.grid(alpha=0.25)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(AS_PERCENT)
            axis.set_minor_formatter(NullFormatter())


def _calibration(
    axes: Axes, probabilities: Column, negatives: Column, positives: Column, is_rare: bool
) -> None:
    # Each class has the same weight in sizing the groups. With equal numbers of events, nearly
    # all of a rare class would fall in the first group.
    size = (negatives / negatives.sum() + positives / positives.sum()) / 2
    group = (CALIBRATION_GROUPS * (size.cumsum() - size)).astype(int)
    events, happened, expected = (
        np.bincount(group, weights)[np.unique(group)]
        for weights in (negatives + positives, positives, probabilities * (negatives + positives))
    )
    predicted, observed = expected / events, happened / events
    lowest = 0.0
    fits_log_scale = (predicted > 0) & (observed > 0)
    if is_rare and fits_log_scale.any():
        predicted, observed = predicted[fits_log_scale], observed[fits_log_scale]
        lowest = min(predicted.min(), observed.min()) / 2
        axes.set(xscale="log", yscale="log")
    axes.plot([lowest, 1], [lowest, 1], "--", color=GREY, lw=1)
    axes.plot(predicted, observed, "o-", color=BLUE, lw=2, ms=4, clip_on=False)
    axes.set(title="Calibration", xlabel="probability given", ylabel="share that was so")
    axes.set(xlim=(lowest, 1), ylim=(lowest, 1))
