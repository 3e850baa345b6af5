import contextlib
import decimal
import fractions
import math
import pickle
import random

import numpy as np
import pandas as pd
import pytest

from stream_perceptron import AutoPerceptron, BadEvent, Perceptron, rules
from tests.model.streams import MODELS, blobs, features, rule_name, sparse, state, trained

LOOP = []
LOOP.append(LOOP)
FRESH = {"a": 1.0, "new": 2.0, "city": "Oslo", 9: 1.0}  # encoded before the bad part is met

BAD = {
    "infinity": (FRESH | {"b": math.inf}, "third", 1, "value"),
    "infinity_as_text": (FRESH | {"b": "-inf"}, 0, 1, "value"),
    "overflowing_float": (FRESH | {"b": 1e308}, 0, 1, "value"),
    "huge_integer": (FRESH | {"z": [10**400]}, 0, 1, "value"),
    "huge_category": (FRESH | {"code": 10**5000}, 0, 1, "value"),
    "huge_fraction": (FRESH | {"z": fractions.Fraction(10**400)}, 0, 1, "value"),
    "signalling_nan": (FRESH | {"z": decimal.Decimal("sNaN")}, 0, 1, "value"),
    "object": (FRESH | {"z": object()}, 0, 1, "value"),
    "complex": (FRESH | {"z": np.complex64(1j)}, 0, 1, "value"),
    "endless_nesting": (FRESH | {"z": LOOP}, 0, 1, "limit"),
    "too_many_features": (FRESH | {"z": [0.5] * 100_001}, 0, 1, "limit"),
    "not_a_dict": ([1.0, 2.0], 0, 1, "malformed"),
    "no_label": (FRESH, None, 1, "label"),
    "nan_label": (FRESH, np.float32("nan"), 1, "label"),
    "na_label": (FRESH, pd.NA, 1, "label"),
    "blank_label": (FRESH, np.str_(" "), 1, "label"),
    "infinite_label": (FRESH, math.inf, 1, "label"),
    "list_label": (FRESH, [1], 1, "label"),
    "long_label": (FRESH, "y" * 1001, 1, "limit"),
    "negative_weight": (FRESH, "third", -1, "weight"),
    "nan_weight": (FRESH, 0, math.nan, "weight"),
    "huge_weight": (FRESH, 0, 1e13, "weight"),
    "text_weight": (FRESH, 0, "5", "weight"),
}
every_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)


@pytest.mark.parametrize(("x", "y", "w", "reason"), BAD.values(), ids=BAD)
@every_model
def test_bad_event_is_rejected_and_leaves_no_trace(make, x, y, w, reason):
    model, twin = (trained(make(categorical="code"), blobs(30)) for _ in range(2))
    before = pickle.dumps(model)
    with pytest.raises(BadEvent) as caught:
        model.learn_one(x, y, w)
    assert caught.value.reason == reason
    assert model.weights == twin.weights
    assert pickle.dumps(model) == before
    assert state(trained(model, sparse(30))) == state(trained(twin, sparse(30)))


def test_rejection_names_the_field():
    with pytest.raises(BadEvent, match=r"'user\.scores\[1\]' is inf"):
        Perceptron().predict_one({"user": {"scores": [1, math.inf]}})


@pytest.mark.parametrize("max_features", [10, 1000])
@every_model
def test_predicting_changes_nothing_even_with_unseen_features(make, max_features):
    model, twin = make(max_features=max_features), make(max_features=max_features)
    for i, (x, y) in enumerate(sparse(150, classes=3)):
        unseen = x | {f"n{i}": 1e9, i: 1.0, "id": f"u{i}", "v": [1.0] * i}
        assert all(map(math.isfinite, model.predict_proba_one(unseen).values()))
        for ask in (model.debug_one, model.score_one, model.predict_one):
            ask(unseen)
        model.learn_one(x, y)
        twin.learn_one(x, y)
    assert state(model) == state(twin)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "rule",
    [rules.Rosenblatt(1e12), rules.Reflection(), rules.PassiveAggressive(1e12), rules.AROW(), None],
    ids=rule_name,
)
def test_most_extreme_accepted_values_never_overflow(rule, classes):
    rng = random.Random(0)
    model = Perceptron(rule, averaged=True, fit_bias=False) if rule else AutoPerceptron()
    for _ in range(2000):
        keys = rng.sample("abcdef", rng.randint(1, 3))
        x = {key: rng.choice([-1, 1]) * rng.choice([1e-300, 1e-74, 1, 1e30, 1e100]) for key in keys}
        model.learn_one(x, rng.randrange(classes), rng.choice([1e-300, 1, 1e12]))
        scores = model.score_one(x)
        assert np.isfinite(list(scores.values()) if isinstance(scores, dict) else scores).all()
        assert sum(model.predict_proba_one(x).values()) == pytest.approx(1)


class Key:
    """Runs code in the middle of encoding."""

    def __init__(self, action):
        self.action = action

    def __str__(self):
        self.action()
        return "key"


def test_event_emptied_while_it_is_encoded_keeps_the_value_being_read():
    x, litter = {}, []

    def empty():
        x.clear()
        litter.extend([-1.0] for _ in range(100))  # would take the place of a freed list

    x[Key(empty)] = [float(n) for n in (1, 2)]
    assert features(x) == {"key[0]": 1, "key[1]": 2}


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.predict_one({"z": 1.0}),
        lambda model: model.learn_one({"z": 1.0}, 1),
        lambda model: model.predict_many(np.eye(2)),
        pickle.dumps,
    ],
    ids=["predict", "learn", "predict_many", "pickle"],
)
def test_call_in_the_middle_of_an_event_is_refused_and_changes_nothing(call):
    model = trained(Perceptron(), blobs(20))
    before = state(model)
    with pytest.raises(RuntimeError, match="middle of another event"):
        model.learn_one({"new": 1.0, Key(lambda: call(model)): 1.0}, 0)
    assert state(model) == before


@every_model
def test_model_grows_while_a_dump_of_it_is_held(make):
    model, held = make(), []
    events = [(x | {"id": f"u{i}"}, y) for i, (x, y) in enumerate(sparse(200))]
    for x, y in events:
        held.append(model._dump())
        model.learn_one(x, y)
    assert state(model) == state(trained(make(), events))


def test_model_whose_init_has_not_run_says_so():
    with pytest.raises(RuntimeError, match="__init__"):
        Perceptron.__new__(Perceptron).predict_one({})


def places(saved):
    """(container, key) for every part of a dump."""
    for key in saved if isinstance(saved, dict) else range(len(saved)):
        yield saved, key
        if isinstance(saved[key], dict | list):
            yield from places(saved[key])


def damaged(value, rng):
    if isinstance(value, bytes) and value and rng.random() < 0.9:
        at = rng.randrange(len(value))
        patched = (value[:at] + rng.randbytes(8) + value[at + 8 :])[: len(value)]
        return rng.choice([patched, patched, value[: at // 8 * 8], value * 2, b"\xff" * len(value)])
    return rng.choice([None, -1, 0, 7, 2**62, 2**70, math.nan, "x", b"", [], [None] * 3, {}])


@pytest.mark.parametrize("classes", [2, 5])
@every_model
def test_damaged_state_is_refused_or_harmless(make, classes):
    rng = random.Random(classes)
    events = sparse(60, classes)
    good = pickle.dumps(trained(make(), events).__reduce__()[1][2])
    refused = 0
    for _ in range(300):
        saved, model = pickle.loads(good), make()
        container, key = rng.choice(list(places(saved)))
        container[key] = damaged(container[key], rng)
        try:
            model._restore(saved)
        except (ValueError, TypeError, LookupError, OverflowError, AttributeError):
            refused += 1
            with pytest.raises(RuntimeError):
                model.predict_one({})
        else:
            with contextlib.suppress(BadEvent):
                trained(model, events[-10:])
            assert model.predict_one({"new": 1.0}) in model.labels
    assert refused > 100
