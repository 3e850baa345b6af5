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
    "arow": lambda **more: Perceptron(rules.AROW(), scale=True, **more),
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


def is_about_as_good(model, fresh, after):
    """Within two points of error, once both have learned that many ordinary events."""
    lessons, test = list(ordinary(after, 20)), list(ordinary(2000, 30))
    return mistakes(trained(model, lessons), test) < mistakes(trained(fresh, lessons), test) + 40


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


@pytest.mark.parametrize("name", ["pa", "arow", "linear"])
@pytest.mark.parametrize("factor", [1e-6, 100, 1e6, 1e30])
def test_recovery_from_a_wrong_unit_does_not_depend_on_its_size(name, factor):
    model, fresh = trained(MAKERS[name](), ordinary(3000, 0)), MAKERS[name]()
    trained(model, ordinary(5000, 1, factor))
    assert is_about_as_good(model, fresh, after=15_000)


def test_a_number_around_zero_recovers_too():
    def centred(size, seed, factor=1):
        values = [x["amount"] - 50 for x, _ in ordinary(size, seed)]
        return [({"v": value * factor}, value > 5) for value in values]

    model = trained(MAKERS["linear"](), centred(3000, 0) + centred(5000, 1, 1e6))
    assert mistakes(trained(model, centred(15_000, 2)), centred(2000, 3)) < 40


FAULTS = [
    lambda x, y, i: (x | {"amount": x["amount"] * 1e6}, y),
    lambda x, y, i: (x | {"amount": x["amount"] * 1.003**i}, y),
    lambda x, y, i: (x | {"amount": f"${x['amount']:.2f}"}, y),
    lambda x, y, i: (x | {"amount": -999}, y),
    lambda x, y, i: (x | {"city": f"user {i}"}, y),
    lambda x, y, i: ({f"{k}-{i}": k for k in range(5)}, y),
    lambda x, y, i: (x, not y),
    lambda x, y, i: (x, True),
]


@pytest.mark.parametrize("seed", range(4))
def test_auto_recovers_from_any_faults_one_after_another(seed):
    rng = random.Random(seed)
    model, fresh = (AutoPerceptron(forget_after=1000, max_memory=2**22) for _ in range(2))
    trained(model, ordinary(2000, seed))
    for fault in rng.sample(FAULTS, 4):
        events = enumerate(ordinary(rng.randrange(100, 3000), seed))
        trained(model, [fault(x, y, i) for i, (x, y) in events])
    assert is_about_as_good(model, fresh, after=15_000)


def test_xor_of_two_new_fields_is_learned_once_one_off_keys_are_forgotten():
    model = AutoPerceptron(forget_after=200)
    trained(model, [({f"key {i}": "x"}, i % 2 == 0) for i in range(300)])
    trained(model, ordinary(500, 0))
    pairs = [divmod(n, 2) for n in random.Random(0).choices(range(4), k=1500)]
    events = [({"p": "ab"[p], "q": "ab"[q]}, p != q) for p, q in pairs]
    assert mistakes(trained(model, events[:1000]), events[1000:]) == 0


def test_models_that_are_merged_often_recover_too():
    model = trained(MAKERS["linear"](), ordinary(5000, 1, 1e6))
    for seed in range(0, 60, 2):
        model = mix(
            [trained(copy.deepcopy(model), ordinary(400, seed + k)) for k in (0, 1)], [1, 1]
        )
    assert mistakes(model, list(ordinary(2000, 99))) < 100
