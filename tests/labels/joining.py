"""Records for a join, and a model that notes its lessons."""

import math
import random

from stream_perceptron import Perceptron

T = 1_700_000_000


class Recorder(Perceptron):
    """Notes what it is taught, in order."""

    def __init__(self):
        super().__init__()
        self.taught = []

    def learn_one(self, x, y, w=1.0):
        self.taught.append((x["a"], y) if w == 1 else (x["a"], y, w))
        super().learn_one(x, y, w)


def event(number, t=0, **more):
    return {"id": number, "t": T + t, "a": number, **more}


def label(number, y, t=0):
    return {"id": number, "t": T + t, "y": y}


def merged(events, labels):
    return sorted(events + labels, key=lambda record: record["t"])


def payments(count, gap, seed=0, offset=-4):
    """Labelled payments `gap` seconds apart, of which about one in twelve is a fraud."""
    rng = random.Random(seed)
    for number in range(count):
        a, b = round(rng.gauss(0, 1), 3), round(rng.gauss(0, 1), 3)
        is_fraud = rng.random() < 1 / (1 + math.exp(-offset - 2 * a - b))
        yield {"id": number, "t": T + gap * number, "a": a, "b": b, "y": LABELS[is_fraud]}


LABELS = ("ok", "fraud")
