"""AutoPerceptron, and the scaling and calibration that it shares with Perceptron."""

import math
import pickle
import random

import numpy as np
import pytest

from stream_perceptron import AutoPerceptron, Perceptron, rules

RULES = [rules.Rosenblatt(), rules.Reflection(), rules.PassiveAggressive(), rules.AROW()]


def stream(size, label=lambda a, b: a + b / 2 > 0, noise=0.0, seed=0):
    rng = random.Random(seed)
    samples = []
    for _ in range(size):
        a, b = rng.gauss(0, 1), rng.gauss(0, 1)
        samples.append(({"a": 50 + 10 * a, "b": b / 100}, label(a + rng.gauss(0, noise), b)))
    return samples


def mistakes(model, samples):
    wrong = []
    for x, y in samples:
        wrong.append(model.predict_one(x) != y)
        model.learn_one(x, y)
    return np.array(wrong)


def test_bands_let_the_linear_members_follow_a_boundary_that_bends():
    model = AutoPerceptron(linear=True)
    assert mistakes(model, stream(3000, lambda a, b: abs(a) < 1))[1000:].mean() < 0.05
    assert model.leader in ("logistic", "bayes")
    assert model.weights["@3:a"] > model.weights["@0:a"]


def test_a_boundary_that_turns_is_followed():
    rng = random.Random(0)
    samples = []
    for i in range(8000):
        a, b = rng.gauss(0, 1), rng.gauss(0, 1)
        samples.append(({"a": a, "b": b}, a * math.cos(i / 1000) + b * math.sin(i / 1000) > 0))
    frozen = mistakes(Perceptron(rules.AROW()), samples).mean()
    assert mistakes(AutoPerceptron(), samples).mean() < 0.05 < frozen


@pytest.mark.parametrize("before", [2000, 100_000])
def test_flipped_labels_are_relearned_however_long_it_ran(before):
    model, later = AutoPerceptron(), stream(4000, noise=0.6, seed=1)
    mistakes(model, stream(before, noise=0.6))
    kept = mistakes(model.clone(include_attributes=True), later)
    flipped = mistakes(model, [(x, not y) for x, y in later])
    assert flipped[2000:].mean() < kept[2000:].mean() + 0.02


def test_a_burst_of_one_class_does_not_wipe_what_was_learned():
    rng = random.Random(0)
    samples = [({"user": str(user)}, user % 2 == 0) for user in rng.choices(range(500), k=8000)]
    burst = [({"user": f"bot{i}"}, True) for i in range(80)]
    assert mistakes(AutoPerceptron(), samples + burst + samples[:500])[-400:].mean() < 0.05


def test_balanced_finds_the_rare_class():
    samples = stream(10_000, lambda a, b: a > 2.6, noise=0.9)
    rare = np.array([y for _, y in samples])
    plain = mistakes(AutoPerceptron(), samples)
    balanced = mistakes(AutoPerceptron(class_weight="balanced"), samples)
    assert balanced[rare].mean() < 0.25 < 0.5 < plain[rare].mean()
    assert balanced[~rare].mean() < 0.25


@pytest.mark.parametrize("model", [AutoPerceptron(), Perceptron(scale=True)], ids=["auto", "plain"])
@pytest.mark.parametrize("size", [1e4, -1e9, 1e100])
@pytest.mark.parametrize(
    "rows", [[0], [1], [0, 1, 2], [2, 5], [20, 30], [3000], range(1000, 1100), range(0, 2000, 20)]
)
def test_outliers_are_soon_forgotten(model, size, rows):
    clean = stream(rows[-1] + 800)
    dirty = [
        ({**x, "a": size / (1 + i % 3)} if i in rows else x, y) for i, (x, y) in enumerate(clean)
    ]
    usual = mistakes(model.clone(), clean)[-500:].mean()
    assert mistakes(model.clone(), dirty)[-500:].mean() < usual + 0.04


def test_an_outlier_in_a_sparse_number_is_soon_forgotten():
    rng = random.Random(0)
    samples = [({f"n{i % 5}": (v := rng.uniform(0, 10))}, v > 5) for i in range(3000)]
    dirty = [({f"n{i}": 1e9}, True) for i in range(5)]
    assert mistakes(AutoPerceptron(), dirty + samples)[1000:].mean() < 0.1


def test_an_outlier_after_a_long_constant_run_is_soon_forgotten():
    constant = [({**x, "a": 50.0}, x["b"] > 0) for x, _ in stream(3000)]
    samples = [*constant, ({"a": 1e9, "b": 0.0}, True), *stream(1500)]
    assert mistakes(AutoPerceptron(), samples)[-500:].mean() < 0.1


def test_a_far_smaller_unit_is_adopted():
    later = [({**x, "a": x["a"] * 1000}, y) for x, y in stream(1000, seed=1)]
    assert mistakes(AutoPerceptron(), stream(5000) + later)[-500:].mean() < 0.05


@pytest.mark.parametrize("step", [1, 1000, 0.02])
def test_a_timestamp_does_little_harm(step):
    samples = stream(6000)
    stamped = [({**x, "at": 1.7e9 + int(i * step)}, y) for i, (x, y) in enumerate(samples)]
    usual = mistakes(AutoPerceptron(), samples).mean()
    assert mistakes(AutoPerceptron(), stamped).mean() < usual + 0.01


@pytest.mark.parametrize("every", [2, 10])
def test_an_indicator_stays_informative_and_gets_no_bands(every):
    samples = [({"c=US": 1}, True) if i % every else ({"c=NO": 1}, False) for i in range(300)]
    assert not mistakes(Perceptron(scale=True), samples)[100:].any()
    auto = AutoPerceptron()
    assert not mistakes(auto, samples)[100:].any()
    assert set(auto.weights) == {"c=US", "c=NO"}


@pytest.mark.parametrize(
    "model",
    [AutoPerceptron(), *(Perceptron(rule, scale=True) for rule in RULES)],
    ids=["auto", *map(repr, RULES)],
)
@pytest.mark.parametrize("classes", [2, 3])
def test_confidence_matches_accuracy_on_noisy_labels(model, classes):
    model, confidence, right = model.clone(), [], []
    label = (lambda a, b: a > 0.5) if classes == 2 else (lambda a, b: (a > -0.5) + (a > 0.5))
    for i, (x, y) in enumerate(stream(12_000, label, noise=1)):
        if i >= 2000:
            confidence.append(max(model.predict_proba_one(x).values()))
            right.append(model.predict_one(x) == y)
        model.learn_one(x, y)
    for group in np.array_split(np.argsort(confidence), 4):
        assert np.take(confidence, group).mean() == pytest.approx(
            np.take(right, group).mean(), abs=0.08
        )


def test_confidence_stops_at_the_share_of_labels_that_are_right():
    model, rng = AutoPerceptron(), random.Random(1)
    mistakes(model, [(x, y ^ (rng.random() < 0.1)) for x, y in stream(4000)])
    for a in (60.0, 80.0):
        assert model.predict_proba_one({"a": a, "b": 0.0})[True] == pytest.approx(0.9, abs=0.04)


def test_predicting_and_saving_change_nothing():
    samples = stream(3000, noise=0.5) + stream(3000, lambda a, b: abs(a) < 1)
    quiet, busy = AutoPerceptron(), AutoPerceptron()
    for i, (x, y) in enumerate(samples):
        busy.predict_proba_one({"a": 1e9, "unseen": float(i)})
        if i % 97 == 0:
            busy = pickle.loads(pickle.dumps(busy))
        busy.learn_one(x, y)
        quiet.learn_one(x, y)
    assert busy._dump() == quiet._dump()


@pytest.mark.parametrize(
    "model",
    [
        AutoPerceptron(),
        Perceptron(fit_bias=False),
        Perceptron(averaged=True),
        Perceptron(class_weight="balanced"),
        *map(Perceptron, RULES),
    ],
)
def test_a_matrix_leaves_the_very_state_that_its_rows_would(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 5))
    y = (X[:, 0] + rng.normal(0, 0.3, len(X)) > 0).astype(int)
    y[5500] = 2
    X[rng.random(X.shape) < 0.01] = np.nan
    w = np.where(rng.random(len(X)) < 0.05, 2.0, 1.0)
    at_once, in_turn = model.clone(), model.clone()
    at_once.learn_many(X, y, w)
    for row, label, weight in zip(X.tolist(), y.tolist(), w, strict=True):
        in_turn.learn_one(dict(enumerate(row)), label, weight)
    assert at_once._dump() == in_turn._dump()
