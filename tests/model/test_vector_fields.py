"""How the value of a `vector=` field is read."""

import copy
import math

import numpy as np
import pandas as pd
import pytest

from stream_perceptron import AutoPerceptron, BadEvent, Perceptron, merge
from tests.model.streams import features, state, trained

MAKERS = {
    "textbook": Perceptron,
    "linear": lambda **options: AutoPerceptron(linear=True, **options),
    "auto": AutoPerceptron,
}
every_model = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)


@pytest.mark.parametrize(
    "value",
    [
        [3, -4],
        (6.0, -8.0),
        np.array([3, -4], np.float32),
        [3e-200, -4e-200],
        "[3, -4]",
        "{3,-4}",
        "[ 3. -4.]",
        {"type": 1, "values": [3.0, -4.0]},
        list(np.array([3, -4], np.float32)),
    ],
    ids=repr,
)
def test_only_the_direction_counts_however_the_list_is_written(value):
    assert features({"v": value}, vector="v") == pytest.approx({"v[0]": 0.6, "v[1]": -0.8})


@pytest.mark.parametrize("value", [None, math.nan, pd.NA, "", "NA", [], [0, 0.0]], ids=repr)
def test_a_missing_vector_gives_nothing(value):
    assert features({"v": value}, vector="v") == {}


def test_a_vector_is_not_scaled_and_in_auto_takes_no_feature():
    events = [({"v": [3 + i, 4], "n": i}, i % 2) for i in range(300)]
    model = trained(Perceptron(scale=True, vector="v"), events)
    weights = model.weights
    expected = model.score_one({}) + 0.6 * weights["v[0]"] + 0.8 * weights["v[1]"]
    assert model.score_one({"v": [3, 4]}) == pytest.approx(expected)
    model = trained(AutoPerceptron(vector="v"), events)
    assert {name.rpartition(":")[2] for name in model.weights} == {"n"}  # and its bands
    assert model._vectorizer.unseen_fields({"v": [1, 2], "w": 1}) == ["w"]


@every_model
@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ([1, 2, 3], "has 3 numbers, and the model has learned from vectors of 2"),
        ([1, None], r"None at \[1\]"),
        ([1, "2"], r"'2' at \[1\]"),
        ([math.nan, 1], r"nan at \[0\]"),
        ([[1], [2]], r"at \[0\]"),
        ([1] * 5000, "more than 4,096"),
        ("words", "not a list of numbers"),
        (3, "not a list of numbers"),
        ({"a": 1}, "not a list of numbers"),
    ],
    ids=lambda x: f"{x}"[:12],
)
def test_a_bad_vector_is_rejected_also_by_a_copy_and_changes_nothing(make, value, cause):
    model = make(vector="v")
    model.predict_one({"v": [1, 2, 3]})  # only learning fixes the length
    model = copy.deepcopy(trained(model, [({"v": [1, 2]}, 0), ({"v": [2, 1]}, 1)]))
    before = state(model)
    with pytest.raises(BadEvent, match=cause):
        model.learn_one({"v": value}, 1)
    assert state(model) == before


@every_model
def test_models_of_different_lengths_are_not_merged(make):
    models = [trained(make(vector="v"), [({"v": [1] * size}, 1)]) for size in (2, 3)]
    with pytest.raises(ValueError, match="vectors of 2 and of 3"):
        merge(models)


@every_model
def test_a_long_list_of_fractions_draws_the_suggestion_once_it_is_learned(make, caplog):
    fractions = [i / 100 for i in range(40)]
    event = {"v": fractions, "short": fractions[:20], "pixels": list(range(40))}
    model = make()
    model.predict_one(event)
    assert caplog.messages == []
    trained(model, [(event, 0), (event, 1)])
    (message,) = caplog.messages
    assert message.startswith("'v' holds 40 numbers")
    assert message.endswith("vector='v'")
