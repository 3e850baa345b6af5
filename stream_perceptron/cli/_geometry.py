"""The picture of a rule's steps: a line over the data, and a point in weight space."""

import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Wedge
from mpl_toolkits.mplot3d.art3d import Poly3DCollection  # type: ignore[import-untyped]
from numpy.typing import NDArray

from stream_perceptron._core.scoring import class_name
from stream_perceptron.connectors import Report

from ._drawing import BLUE, GREEN, GREY, INK, ORANGE, counted, shown
from ._steps import Recorder, Step, Weights

Array = NDArray[np.float64]

MOST_NUMBERED = 20
RULES = {
    "rosenblatt": "Rosenblatt's rule",
    "reflection": "The reflection rule",
    "pa": "The passive-aggressive rule",
    "arow": "AROW",
}


def draw_steps(
    figure: Figure, recorder: Recorder, report: Report, rule: str, has_bias: bool
) -> None:
    """A step has the same number and colour on both sides."""
    steps = list(recorder.steps)
    colours = colormaps["viridis_r"](np.linspace(1, 0.26, len(steps))[::-1])
    figure.set_size_inches(10.4, 5.7)
    _data_space(figure.add_subplot(1, 2, 1), recorder, steps, colours)
    if has_bias:
        _with_bias(figure.add_subplot(1, 2, 2, projection="3d"), recorder, steps, colours)
    else:
        _without_bias(figure.add_subplot(1, 2, 2), recorder, steps, colours, rule == "reflection")
    updates = steps[-1].number
    title = f"{RULES[rule]}: {counted(updates, 'update')} in {counted(report.passes, 'pass', 'es')}"
    title += ", converged" * (report.stopped == "converged")
    title += f" (the last {len(steps)} are shown)" * (len(steps) < updates)
    figure.suptitle(title, x=0.01, ha="left")
    figure.legend(loc="outside lower center", ncols=6)


def _badge(axes: Any, at: Any, text: str, colour: Any) -> None:
    box = {"boxstyle": "circle,pad=0.22", "facecolor": colour, "edgecolor": "white", "lw": 0.6}
    style = {"ha": "center", "va": "center", "fontsize": 8, "weight": "bold", "zorder": 20}
    axes.text(*at, text, color="white", bbox=box, **style)


def _data_space(axes: Axes, recorder: Recorder, steps: list[Step], colours: Array) -> None:
    for label in recorder.model.labels:
        sign = recorder.sign(label)
        x, y = np.array([point for point, of in recorder.points if of == label]).reshape(-1, 2).T
        colour, marker = (BLUE, "o") if sign > 0 else (ORANGE, "s")
        size, name = 24 if len(recorder.points) < 500 else 6, shown(class_name(label))
        axes.scatter(x, y, size, colour, marker=marker, alpha=0.7, lw=0, label=f"class {name}")
    x, y = np.array([step.point for step in steps]).T
    axes.scatter(x, y, 110, "none", edgecolors=colours.tolist())
    axes.margins(0.1)
    axes.autoscale_view()
    axes.set_autoscale_on(False)
    corners = np.meshgrid(axes.get_xlim(), axes.get_ylim())

    def line(weights: Weights, **style: Any) -> Array:
        """Draws the line, if it is in view, and returns the scores at the corners."""
        scores: Array = weights[0] * corners[0] + weights[1] * corners[1] + weights[2]
        if scores.min() < 0 < scores.max():
            axes.contour(*corners, scores, [0], corner_mask=False, **style)
        return scores

    scores = line(steps[0].before, colors=GREY, linestyles="dashed", linewidths=1)
    if scores.min() < 0 < scores.max():
        axes.plot([], [], "--", color=GREY, lw=1, label="first line")
    for step, colour in zip(steps[:-1], colours, strict=False):
        line(step.after, colors=[colour], linewidths=1.2, alpha=0.8)
    scores = line(steps[-1].after, colors=[colours[-1]], linewidths=2.6)
    reach = 2 * np.abs(scores).max() + 1
    axes.contourf(*corners, scores, [-reach, 0, reach], colors=[ORANGE, BLUE], alpha=0.06, zorder=0)
    axes.plot([], [], color=colours[-1], lw=2.6, label="last line")
    if len(steps) <= MOST_NUMBERED:
        numbers: dict[tuple[float, float], list[str]] = {}
        for step in steps:
            numbers.setdefault(step.point, []).append(str(step.number))
        for point, texts in numbers.items():
            box = {"boxstyle": "round,pad=0.1", "facecolor": "white", "lw": 0, "alpha": 0.8}
            style: Any = {"textcoords": "offset points", "ha": "center", "bbox": box}
            axes.annotate(", ".join(texts), point, (0, 8), fontsize=8.5, color=INK, **style)
    first, second = map(shown, recorder.features)
    axes.set(title="The data: each ringed event moves the line", xlabel=first, ylabel=second)


def solution_angles(signed: Array) -> tuple[float, float] | None:
    """The directions, in degrees, of the weights that give each of these y·x a positive score."""
    if not signed.any(axis=1).all():
        return None
    angles = np.sort(np.degrees(np.arctan2(signed[:, 1], signed[:, 0])))
    gaps = np.diff(angles, append=angles[0] + 360)
    widest = int(gaps.argmax())
    # They must fit in a half-plane, and the two at the ends of the widest gap then set the bounds.
    if gaps[widest] <= 180:
        return None
    return float(angles[widest] - 90), float(angles[widest] + gaps[widest] - 270)


def _path(steps: list[Step]) -> Array:
    return np.array([steps[0].before, *(step.after for step in steps)])


def _without_bias(
    axes: Axes, recorder: Recorder, steps: list[Step], colours: Array, mirrors: bool
) -> None:
    path = _path(steps)[:, :2]
    norms = np.hypot(*path.T)
    reach = 3 * norms.max()
    signed = np.array([np.multiply(point, recorder.sign(y)) for point, y in recorder.points])
    if angles := solution_angles(signed):
        label = "weights that get every point right"
        axes.add_artist(Wedge((0, 0), reach, *angles, color=GREEN, alpha=0.2, lw=0))
        axes.fill([], [], color=GREEN, alpha=0.2, lw=0, label=label)
    # The view takes in the origin, where every event's line passes.
    low, high = np.minimum(path.min(0), 0), np.maximum(path.max(0), 0)
    if mirrors and np.allclose(norms, norms[0]):  # a mirror keeps the length
        axes.add_artist(Circle((0, 0), norms[0], fill=False, color=GREY, ls=":", lw=1))
        low, high = np.full(2, -norms[0]), np.full(2, norms[0])
    numbered = len(steps) <= MOST_NUMBERED
    for step, colour, before, after in zip(steps, colours, path, path[1:], strict=False):
        along = np.array([-step.point[1], step.point[0]]) * reach / math.hypot(*step.point)
        axes.plot(*np.array([-along, along]).T, color=colour, lw=1.2, alpha=0.8)
        gap = 7 if numbered else 0
        arrow = {"arrowstyle": "-|>", "color": colour, "lw": 1.8, "shrinkA": gap, "shrinkB": gap}
        axes.annotate("", after, before, arrowprops=arrow)
        if numbered:
            _badge(axes, after, str(step.number), colour)
    _badge(axes, path[0], str(steps[0].number - 1), GREY)
    (x, y), half = (low + high) / 2, 0.58 * (high - low).max()
    first, second = map(shown, recorder.features)
    action = "a mirror" if mirrors else "a line to cross"
    axes.set(xlim=(x - half, x + half), ylim=(y - half, y + half), aspect="equal")
    axes.set(title=f"The weights: that event is {action}")
    axes.set(xlabel=f"weight of {first}", ylabel=f"weight of {second}")


def plane_patch(step: Step, radius: float) -> Array:
    """A disc of the plane w·x̂ = 0, about its point nearest to where the step began."""
    normal = np.array([*step.point, 1.0]) / math.hypot(*step.point, 1.0)
    centre = step.before - normal * (normal @ step.before)
    across = np.linalg.svd(normal[None])[2][1:]
    turn = np.linspace(0, 2 * math.pi, 40)
    disc: Array = centre + radius * np.column_stack([np.cos(turn), np.sin(turn)]) @ across
    return disc


def _with_bias(axes: Any, recorder: Recorder, steps: list[Step], colours: Array) -> None:
    path = _path(steps)
    low, high = path.min(0), path.max(0)
    radius = 0.1 * (high - low).max()
    numbered = len(steps) <= MOST_NUMBERED
    for step, colour in zip(steps, colours, strict=True):
        axes.plot(*np.array([step.before, step.after]).T, color=colour, lw=1.8)
        if numbered:
            disc = [plane_patch(step, radius)]
            axes.add_collection3d(Poly3DCollection(disc, color=colour, alpha=0.22, lw=0.8))
            _badge(axes, step.after, str(step.number), colour)
    _badge(axes, path[0], str(steps[0].number - 1), GREY)
    x, y, z = zip(low - radius, high + radius, strict=True)
    first, second = map(shown, recorder.features)
    axes.set(
        xlim=x,
        ylim=y,
        zlim=z,
        title="The weights" + ": that event is a plane, drawn as a disc" * numbered,
    )
    axes.set(xlabel=f"weight of {first}", ylabel=f"weight of {second}", zlabel="bias")
    axes.set_box_aspect(high - low + 2 * radius, zoom=0.8)  # one scale, so right angles stay
    axes.locator_params(nbins=4)
    axes.locator_params("z", nbins=2)
    # Steps run along the events, so look from the side of the average one.
    mean = np.mean([step.point for step in steps], axis=0)
    axes.view_init(elev=38, azim=math.degrees(math.atan2(mean[1], mean[0])) - 68)
