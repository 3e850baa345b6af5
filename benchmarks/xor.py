"""Draws XOR being learned: `python -m benchmarks.xor docs/images/xor.png`."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from stream_perceptron import AutoPerceptron

from .datasets import Sample

BLUE, ORANGE = "#2166ac", "#d95f02"
SHADES = LinearSegmentedColormap.from_list("classes", ["#92bfe0", "white", "#fdb983"])
MOST_DOTS = 200
# Whether the model is linear, and how many events it has learned.
PANELS = ((True, 2000), (False, 20), (False, 200), (False, 2000))


def xor(events: int, seed: int) -> list[Sample]:
    points = np.random.default_rng(seed).uniform(-1, 1, size=(events, 2))
    return [({"a": a, "b": b}, (a > 0) != (b > 0)) for a, b in points.tolist()]


def draw(axes: Axes, linear: bool, events: int) -> None:
    model, samples = AutoPerceptron(linear=linear), xor(events, seed=0)
    for x, y in samples:
        model.learn_one(x, y)
    steps = np.linspace(-1, 1, 160).tolist()
    chances = [[model.predict_proba_one({"a": a, "b": b})[True] for a in steps] for b in steps]
    axes.imshow(chances, cmap=SHADES, vmin=0, vmax=1, origin="lower", extent=(-1, 1, -1, 1))
    for label, colour, marker in ((False, BLUE, "o"), (True, ORANGE, "^")):
        dots = np.array([(x["a"], x["b"]) for x, y in samples[-MOST_DOTS:] if y == label])
        axes.scatter(*dots.T, c=colour, marker=marker, s=14, linewidths=0)
    error = np.mean([model.predict_one(x) != y for x, y in xor(5000, seed=1)])
    name = "linear=True" if linear else "AutoPerceptron()"
    axes.set_title(f"{name}, {events:,} events", fontsize=11)
    axes.set(xlabel=f"{error:.1%} wrong on new points", xticks=[], yticks=[])


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.xor", description=__doc__)
    parser.add_argument("picture", type=Path)
    picture = parser.parse_args().picture
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    for axes, (linear, events) in zip(figure.subplots(1, len(PANELS)), PANELS, strict=True):
        draw(axes, linear, events)
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main()
