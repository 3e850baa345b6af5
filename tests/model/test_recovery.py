"""After any burst and enough ordinary events, a model is about as good as a fresh one."""

import copy
import random

import pytest

from stream_perceptron import AutoPerceptron, Perceptron, rules
from stream_perceptron._model.merge import mix
from tests.model.streams import mistakes, state, trained
from tests.model.test_reading import legacy

MAKERS = {
    "pa": lambda **more: Perceptron(rules.PassiveAggressive(), scale=True, **more),
    "linear": lambda **more: AutoPerceptron(linear=True, **more),
    "auto": AutoPerceptron,
}


def ordinary(size, seed, factor=1, suffix=""):
    """The label follows a number and a category."""
    rng = random.Random(seed)
    for _ in range(size):
        amount, city = rng.gauss(50, 10), rng.randrange(10)
        y = amount + 10 * (city % 2) > 55
        yield {f"amount{suffix}": amount * factor, f"city{suffix}": f"c{city}"}, y


BURSTS = {
    "ids": lambda: (({"id": [f"{k}-{i}" for k in range(40)]}, i % 2 == 0) for i in range(400)),
    "keys": lambda: (({f"{k}-{i}": k for k in range(30)}, i % 2 == 0) for i in range(400)),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
@pytest.mark.parametrize("burst", BURSTS.values(), ids=BURSTS)
def test_room_that_forgetting_frees_after_the_memory_filled_is_used_again(make, burst):
    options = {"max_memory": 2**20, "forget_after": 500}
    model = trained(make(**options), burst())
    assert model._facts()["hashed"]
    trained(model, [({}, i % 2 == 0) for i in range(500)])
    twin = copy.deepcopy(model)
    fresh = make(**options)
    for each in model, twin, fresh:
        trained(each, ordinary(3000, 1))
    assert state(model) == state(twin)
    assert set(model._names()) == set(fresh._names())
    assert model._facts()["memory"] <= 2**20
    assert mistakes(model, list(ordinary(1500, 2))) < mistakes(fresh, list(ordinary(1500, 2))) + 30


def test_a_model_from_a_release_that_is_stuck_names_features_again():
    model = trained(legacy(Perceptron(max_memory=2**20, forget_after=500)), BURSTS["ids"]())
    trained(model, ordinary(600, 1))
    assert {"amount", "city=c1"} <= set(model.weights)


@pytest.mark.parametrize("make", [MAKERS["pa"], MAKERS["linear"]], ids=["pa", "linear"])
@pytest.mark.parametrize("factor", [1e-6, 1e3, 1e6, 1e30])
def test_recovery_from_a_wrong_unit_does_not_depend_on_its_size(make, factor):
    model, fresh = trained(make(), ordinary(3000, 0)), make()
    trained(model, ordinary(5000, 1, factor))
    for each in model, fresh:
        trained(each, ordinary(15_000, 2))
    assert mistakes(model, list(ordinary(2000, 3))) < mistakes(fresh, list(ordinary(2000, 3))) + 40


def test_models_that_are_merged_often_recover_too():
    model = trained(MAKERS["linear"](), ordinary(5000, 1, 1e6))
    for seed in range(0, 60, 2):
        model = mix(
            [trained(copy.deepcopy(model), ordinary(400, seed + k)) for k in (0, 1)], [1, 1]
        )
    assert mistakes(model, list(ordinary(2000, 99))) < 100
