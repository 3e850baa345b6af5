"""Seeded streams, and ways to run and compare models."""

import hashlib
import math
import pickle
import random

from stream_perceptron import AutoPerceptron, Perceptron, rules

RULES = [rules.Rosenblatt(), rules.Reflection(), rules.PassiveAggressive(), rules.AROW()]

# Factories for models that between them use every part of the core.
MODELS = {
    "textbook": Perceptron,
    "reflection": lambda **more: Perceptron(rules.Reflection(), seed=3, **more),
    "scaled_arow": lambda **more: Perceptron(rules.AROW(), scale=True, averaged=True, **more),
    "auto": AutoPerceptron,
}


def rule_name(rule):
    return type(rule).__name__


def sparse(size, classes=2, seed=0):
    """Features come and go, new ones keep appearing, and one label in ten is random."""
    rng = random.Random(seed)
    truth = [[rng.gauss(0, 1) for _ in range(30)] for _ in range(classes)]
    events = []
    for i in range(size):
        present = rng.sample(range(min(6 + i // 10, 30)), rng.randint(1, 6))
        x = {j: rng.gauss(0, 1) for j in present}
        y = max(range(classes), key=lambda c: sum(truth[c][j] * x[j] for j in x))
        y = rng.randrange(classes) if rng.random() < 0.1 else y
        events.append(({f"f{j}": value for j, value in x.items()}, y))
    return events


def blobs(size, classes=2, distance=2.0, seed=0):
    """Unit Gaussians, spaced round a circle with that radius."""
    rng = random.Random(seed)
    events = []
    for _ in range(size):
        y = rng.randrange(classes)
        angle = 2 * math.pi * y / classes + 0.5
        a, b = distance * math.cos(angle), distance * math.sin(angle)
        events.append(({"a": rng.gauss(a, 1), "b": rng.gauss(b, 1)}, y))
    return events


def separable(size, margin, seed=0):
    """Labels ±1, which a unit vector (bias included) separates with that margin."""
    rng = random.Random(seed)
    normal = [*(rng.gauss(0, 1) for _ in range(4)), 0.2]
    events = []
    while len(events) < size:
        x = [rng.uniform(-1, 1) for _ in range(4)]
        z = sum(w * v for w, v in zip(normal, [*x, 1], strict=True)) / math.hypot(*normal)
        if abs(z) >= margin:
            events.append((dict(zip("abcd", x, strict=True)), 1 if z > 0 else -1))
    return events


def trained(model, events):
    for event in events:
        model.learn_one(*event)
    return model


def mistakes(model, events):
    """Predicts and then learns each event, and counts the wrong predictions."""
    wrong = 0
    for x, y in events:
        wrong += model.predict_one(x) != y
        model.learn_one(x, y)
    return wrong


def state(model):
    """Equal for two models exactly when their settings and all they learned are."""
    # Not the pickle's bytes: those also depend on which equal strings are one object.
    text = repr(pickle.loads(pickle.dumps(model)).__reduce__()[1])
    return hashlib.sha256(text.encode()).hexdigest()  # pytest takes minutes to compare two texts


def features(x, **options):
    """The features that an event becomes: one step of 1 from zeros copies them to the weights."""
    model = Perceptron(rules.Rosenblatt(0.5), classes=(0, 1), init_bias=-1, **options)
    model.learn_one(x, 1)
    return model.weights


def saved_member(saved, name):
    """What one member holds, in what an `AutoPerceptron` dumped."""
    names = [spec["name"] for spec in saved["design"]["members"]]
    return saved["ensemble"]["members"][names.index(name)]
