import math

import numpy as np
import pytest

from stream_perceptron import BadEvent, Perceptron
from tests.model.streams import MODELS, RULES, blobs, mistakes, rule_name, trained

PAIRS = [("ham", "spam"), (0, 1), (-1, 1), (2, 1), (False, True), (np.False_, np.True_), ("0", "1")]


@pytest.mark.parametrize("pair", PAIRS, ids=str)
@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_any_two_labels_learn_alike_and_come_back_as_given(make, pair):
    events = [({"a": 1.0}, 0), *blobs(100)]
    plain, model = trained(make(), events), trained(make(), [(x, pair[y]) for x, y in events])
    assert (model.weights, model.bias) == (plain.weights, plain.bias)
    for x, _ in events:
        assert repr(model.predict_one(x)) == repr(pair[plain.predict_one(x)])
    assert list(model.predict_proba_one({})) == list(pair)


@pytest.mark.parametrize(
    ("arrivals", "sides"),
    [([1, 0], [0, 1]), ([True, False], [False, True]), ([1, 2], [2, 1]), (["b", "a"], ["b", "a"])],
)
def test_first_label_is_positive_only_if_true_or_one(arrivals, sides):
    assert trained(Perceptron(), [({}, y) for y in arrivals]).labels == sides


@pytest.mark.parametrize("label", [True, False, "spam"])
def test_only_labels_seen_are_predicted(label):
    model = Perceptron(init={"a": 1.0})
    assert (model.predict_one({}), model.predict_proba_one({})) == (None, {})
    model.learn_one({"a": 1.0}, label)
    assert model.n_mistakes == 1
    for x in ({"a": 100.0}, {"a": -100.0}):
        assert (model.predict_one(x), model.predict_proba_one(x)) == (label, {label: 1})


@pytest.mark.parametrize(
    "spellings", [[1, 1.0, "1", " 1", "1.0", "+1", True, "true", np.int8(1)], [" spam", "spam\t"]]
)
def test_spellings_of_one_label_are_one_class(spellings):
    model = trained(Perceptron(), [({}, y) for y in spellings])
    assert model.labels in ([1], ["spam"])


def test_labels_that_differ_in_case_stay_apart_with_one_warning_naming_both(caplog):
    model = trained(Perceptron(), [({}, y) for y in ["spam", "ham", "Spam", "Spam"]])
    assert model.labels == ["spam", "ham", "Spam"]
    (warning,) = caplog.messages
    assert "'spam' and 'Spam'" in warning


def test_declared_classes_predict_at_once_and_reject_any_other():
    model = Perceptron(classes=(1, 0))
    assert model.predict_one({}) == 0
    model.learn_one({}, "1")
    assert model.predict_one({}) == 1
    with pytest.raises(BadEvent, match=r"2 is not one of \[1, 0\]"):
        model.learn_one({}, 2)


@pytest.mark.parametrize("averaged", [False, True])
@pytest.mark.parametrize("rule", RULES, ids=rule_name)
def test_new_classes_keep_the_margin_between_the_first_two(rule, averaged):
    model, twin = (trained(Perceptron(rule, averaged=averaged), blobs(200)) for _ in range(2))
    x = {"a": 0.7, "b": -0.2}
    for label in range(2, 10):
        model.learn_one({}, label, 0)
        twin.learn_one({}, 0, 0)
        scores = model.score_one(x)
        assert scores[1] - scores[0] == pytest.approx(twin.score_one(x))
    assert list(model.weights) == list(model.bias) == list(range(10))


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_third_class_mid_stream_is_learned(make):
    events = blobs(1500, classes=3, distance=5)
    model = trained(make(), [(x, y) for x, y in events[:300] if y < 2] + events[300:1200])
    assert mistakes(model, events[1200:]) < 15


def test_tie_among_many_classes_goes_to_the_first():
    assert Perceptron(classes=("c", "b", "a")).predict_one({"x": 1.0}) == "c"


def test_label_past_the_thousandth_class_is_said_to_look_like_an_id():
    model = trained(Perceptron(), [({"a": 1.0}, f"id{i}") for i in range(1000)])
    with pytest.raises(BadEvent, match="looks like an id or a number") as caught:
        model.learn_one({"a": 1.0}, "one more")
    assert caught.value.reason == "limit"
    model.learn_one({"a": 1.0}, "id999")
    assert math.fsum(model.predict_proba_one({"a": 1.0}).values()) == pytest.approx(1)
    assert len(model.labels) == 1000
