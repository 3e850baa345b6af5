"""Records what a perceptron does on two features, for `plot`."""

import random
from collections import deque
from typing import Any, NamedTuple

from river import base

from stream_perceptron._errors import BadEvent
from stream_perceptron._model import LinearModel

MOST_POINTS = 5000

Point = tuple[float, float]
Weights = tuple[float, float, float]  # the bias comes last


class Step(NamedTuple):
    number: int
    point: Point
    label: Any
    before: Weights
    after: Weights


class Recorder(base.Classifier):
    """Stands between `feed` and the model, and keeps the first points and the last updates."""

    def __init__(self, model: LinearModel, features: list[str], most_steps: int) -> None:
        self.model, self.features, self.most_steps = model, features, most_steps
        self.points: dict[tuple[Point, Any], None] = {}  # a set that keeps its order
        self.steps: deque[Step] = deque(maxlen=most_steps)

    def predict_one(self, x: dict[Any, Any], **kwargs: Any) -> Any:
        return self.model.predict_one(self._two(x))

    def learn_one(self, x: dict[Any, Any], y: Any) -> None:
        if len(self.model.labels) == 2 and y not in self.model.labels:
            raise BadEvent(f"a line separates two classes, and {y!r} is a third", "label")
        two, updates, before = self._two(x), self.model.n_updates, self.weights()
        self.model.learn_one(two, y)
        first, second = two.values()
        if len(self.points) < MOST_POINTS:
            self.points[(first, second), y] = None
        if self.model.n_updates > updates:
            step = Step(self.model.n_updates, (first, second), y, before, self.weights())
            self.steps.append(step)

    def weights(self) -> Weights:
        # From scores, since a random start is not in `weights` until its feature has been met.
        bias = self.model.score_one({})
        first, second = (self.model.score_one({name: 1.0}) - bias for name in self.features)
        return first, second, bias

    def sign(self, label: Any) -> int:
        return 1 if label == self.model._labels()[1] else -1

    def _two(self, x: dict[Any, Any]) -> dict[str, float]:
        for name in self.features:
            if not isinstance(x.get(name), int | float) or not abs(x[name]) <= 1e100:
                raise BadEvent(f"{name!r} is missing or is not a number")
        return {name: float(x[name]) for name in self.features}


def example() -> list[tuple[dict[str, float], int]]:
    """Points on either side of a line through the origin, and clear of it."""
    draw = random.Random(22).uniform
    points = [(draw(-1, 1), draw(-1, 1)) for _ in range(50)]
    return [
        ({"x₁": a, "x₂": b}, 1 if b > 2 * a else -1) for a, b in points if abs(b - 2 * a) > 0.25
    ]
