import copy
import pickle
import random

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from stream_perceptron import AutoPerceptron, Perceptron, merge, rules
from stream_perceptron._model.merge import mix
from tests.model.streams import MODELS, state, trained

every_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)


def churn(size, seed=0, classes=2):
    """Categories, numbers and integer keys that are in use for a while, and then never again."""
    rng = random.Random(seed)
    events = []
    for i in range(size):
        x = {"id": "u" * (i % 5) + str(i // 3 + rng.randrange(20)), "steady": rng.random()}
        x |= {f"n{i // 40}": rng.random(), i // 7 + rng.randrange(4): 1.0}
        events.append((x, rng.randrange(classes)))
    return events


def names(model):
    return {name for name in model._names() if not str(name).startswith("@")}


@pytest.mark.parametrize("patience", [1, 2, 25])
def test_model_has_just_the_features_of_the_last_events(patience):
    events, model = churn(400), Perceptron(forget_after=patience)
    for i, (x, y) in enumerate(events, 1):
        model.predict_one({"id": "u1", "n0": 1})  # a prediction keeps nothing alive
        model.learn_one(x, y)
        assert names(model) == names(trained(Perceptron(), events[max(i - patience, 0) : i]))


def test_forgetting_equals_a_dict_whose_stale_weights_are_deleted():
    model, weights, last_seen = Perceptron(classes=(0, 1), fit_bias=False, forget_after=9), {}, {}
    for i, (x, y) in enumerate(churn(600)):
        x[f"id={x.pop('id')}"] = 1.0
        error = y - (sum(weights.get(name, 0) * value for name, value in x.items()) >= 0)
        for name, value in x.items():
            weights[name], last_seen[name] = weights.get(name, 0) + 2 * error * value, i
        weights = {name: w for name, w in weights.items() if i - last_seen[name] < 9}
        model.learn_one(x, y)
        assert model.weights == weights


@pytest.mark.parametrize("max_features", [12, 1000])
@pytest.mark.parametrize("classes", [2, 5])
@every_model
def test_copy_made_at_any_time_forgets_the_same(make, classes, max_features):
    events = churn(300, classes=classes)
    model = make(forget_after=11, max_features=max_features)
    for start in range(0, 300, 13):
        model = trained(pickle.loads(pickle.dumps(model)), events[start : start + 13])
    assert state(model) == state(trained(make(forget_after=11, max_features=max_features), events))


@every_model
def test_room_is_used_again(make):
    events = churn(6000)
    model = trained(make(forget_after=50), events[:2000])
    size = len(model._dump()["features"]["names"]["ends"])
    trained(model, events[2000:])
    assert len(model._dump()["features"]["names"]["ends"]) < 1.25 * size
    assert model.margin_at_most is None


@pytest.mark.parametrize("combine", [merge, lambda models: mix(models, [1, 1])])
@every_model
def test_merged_model_goes_on_forgetting_on_time(make, combine):
    streams = [churn(200), churn(500, seed=1)]
    models = [trained(make(forget_after=30), events) for events in streams]
    merged = combine(models)
    assert names(merged) == names(models[0]) | names(models[1])
    for model in [merged, *models]:
        trained(model, [({"new": 1.0}, 0)] * 20)
    assert names(merged) == names(models[0]) | names(models[1])
    assert names(trained(copy.deepcopy(merged), churn(100))) == names(
        trained(make(forget_after=30), churn(100))
    )


@pytest.mark.parametrize(
    "make", [AutoPerceptron, lambda **more: Perceptron(rules.AROW(), **more)], ids=["auto", "arow"]
)
@pytest.mark.slow
def test_small_model_that_forgets_ranks_as_well_as_an_unbounded_one(make):
    rng = np.random.default_rng(0)
    events = []
    for generation in range(30):
        rates, picked = 1 / (1 + np.exp(rng.normal(1, 1.3, 200))), rng.integers(200, size=8000)
        labels = (rng.random(8000) < rates[picked]).tolist()
        events += [({"ad": f"g{generation}-{k}"}, y) for k, y in zip(picked, labels, strict=True)]

    def auc(**options):
        model, served = make(classes=(False, True), **options), []
        for x, y in events:
            served.append(model.predict_proba_one(x).get(True, 0.5))
            model.learn_one(x, y)
        return roc_auc_score([y for _, y in events[-40_000:]], served[-40_000:])

    unbounded, forgetful = auc(), auc(max_features=1000, forget_after=8000)
    assert forgetful > unbounded - 0.02 > auc(max_features=1000)


@pytest.mark.parametrize("forget_after", [None, 3000])
@every_model
def test_new_features_stop_at_the_memory_limit_with_one_warning(make, forget_after, caplog):
    model = make(max_memory=2**20, forget_after=forget_after, categorical="id")
    wrong = 0
    for i in range(4000):
        x = {"id": [f"{k}-{i}" for k in range(5)], f"n{i}": 1.0, "late": "ab"[i % 2] * (i > 3000)}
        wrong += i > 3500 and model.predict_one({"late": x["late"]}) != i % 2
        model.learn_one(x, i % 2)
        assert model._facts()["memory"] <= 2**20
    assert wrong < 25
    assert sum("max_memory" in message for message in caplog.messages) == 1
    assert not any("are named" in message for message in caplog.messages)
    assert merge([model, trained(model.clone(), churn(3000))])._facts()["memory"] < 1.2 * 2**20
