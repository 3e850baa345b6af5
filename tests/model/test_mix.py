"""What the full `AutoPerceptron` learns that a line cannot, and how it spares itself the rest."""

import math
import pickle
import random

import numpy as np
import pytest

from stream_perceptron import AutoPerceptron, Perceptron, merge
from tests.model.streams import blobs, mistakes, state, trained


def quadrants(size, seed=0):
    rng = random.Random(seed)
    points = [(rng.gauss(0, 1), rng.gauss(0, 1)) for _ in range(size)]
    return [({"a": a, "b": b, "idle": rng.random()}, a * b > 0) for a, b in points]


def amounts(size, unit=1.0, seed=0):
    """The label follows the ratio of two numbers that each span many powers of ten."""
    rng = random.Random(seed)
    logs = [(rng.gauss(0, 2.5), rng.gauss(0, 2.5)) for _ in range(size)]
    return [({"paid": unit * math.exp(a), "usual": math.exp(b)}, a > b) for a, b in logs]


def late_error(model, events):
    half = len(events) // 2
    return mistakes(trained(model, events[:half]), events[half:]) / half


def test_xor_of_two_numbers_is_learned_unless_the_model_is_linear():
    assert late_error(AutoPerceptron(), quadrants(3000)) < 0.04
    assert late_error(AutoPerceptron(linear=True), quadrants(3000)) > 0.4


def test_a_label_that_depends_on_a_pair_of_categories_is_learned_untold():
    rng = random.Random(0)
    truth = {(ad, site): rng.random() < 0.5 for ad in "abcdefgh" for site in "stuvwxyz"}
    pairs = rng.choices(list(truth), k=3000)
    events = [({"ad": ad, "site": site}, truth[ad, site]) for ad, site in pairs]
    assert late_error(AutoPerceptron(), events) < 0.01


def test_whole_numbers_that_are_codes_are_learned_untold():
    rng = random.Random(0)
    truth = {rng.randrange(10**6): rng.random() < 0.5 for _ in range(300)}
    events = [({"shop": shop}, truth[shop]) for shop in rng.choices(list(truth), k=6000)]
    assert late_error(AutoPerceptron(), events) < 0.02


@pytest.mark.parametrize("unit", [1e-6, 1, -1e6])
def test_heavy_tails_are_learned_as_logarithms_in_any_unit(unit):
    events = amounts(3000, unit)
    error = late_error(AutoPerceptron(linear=True), events)
    assert error < min(0.04, late_error(Perceptron(scale=True), events) / 2)


def test_models_that_each_found_a_heavy_tail_merge_into_a_good_one():
    models = [trained(AutoPerceptron(linear=True), amounts(1500, seed=seed)) for seed in range(3)]
    young = trained(AutoPerceptron(linear=True), amounts(20, seed=3))
    merged = merge([young, *models])
    assert np.mean([merged.predict_one(x) != y for x, y in amounts(1000, seed=4)]) < 0.06


def test_a_copy_made_at_any_time_finds_the_heavy_tail_at_the_same_event():
    events, copy = amounts(300), AutoPerceptron()
    for start in range(0, 300, 7):
        copy = pickle.loads(pickle.dumps(trained(copy, events[start : start + 7])))
    assert state(copy) == state(trained(AutoPerceptron(), events))


def test_nothing_is_predicted_before_a_label_even_with_declared_classes():
    model = AutoPerceptron(classes=("ok", "fraud"))
    assert (model.predict_one({"a": 1}), model.predict_proba_one({"a": 1})) == (None, {})
    model.learn_one({"a": 1}, "ok")
    assert model.predict_one({"a": 1}) == "ok"


def test_members_sleep_where_they_add_nothing_and_stay_awake_where_they_do():
    rng = random.Random(0)
    words = [rng.randrange(50) for _ in range(6000)]
    events = [({"body": f"w{word}", "idle": rng.random()}, word % 2) for word in words]
    assert "neighbours" in trained(AutoPerceptron(text="body"), events)._facts()["sleepers"]
    sleepers = trained(AutoPerceptron(), quadrants(6000))._facts()["sleepers"]
    assert "neighbours" not in sleepers
    assert "slow_pa" in sleepers


@pytest.mark.parametrize("events", [quadrants(1000), blobs(1000, 5)], ids=["two", "five"])
def test_effects_of_named_fields_add_up_to_the_score(events):
    model = trained(AutoPerceptron(), events)
    for x, _ in events[:20]:
        *rows, _ = model.debug_one(x, decimals=9).splitlines()[1:]
        score = model.score_one(x)
        score = score[model.predict_one(x)] if isinstance(score, dict) else score
        assert sum(float(row.split()[-1]) for row in rows) == pytest.approx(score, abs=1e-6)
        assert any(row.startswith("a (jointly)") for row in rows)
