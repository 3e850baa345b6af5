import random

import numpy as np
import pytest

from stream_perceptron import AutoPerceptron, BadEvent, Perceptron, rules
from stream_perceptron._model import internals
from tests.model.streams import MODELS, RULES, features, mistakes, rule_name, state, trained

every_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)


def crossed(x, *cross, **options):
    found = features(x, cross=[cross], **options)
    return {name: value for name, value in found.items() if name not in features(x, **options)}


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        ({"a": "x", "b": "y", "c": "z"}, {"a=x*b=y": 1}),
        ({"b": 3, "a": -2}, {"a*b": -6}),
        ({"a": 2.5, "b": "y"}, {"a*b=y": 2.5}),
        ({"a": ["x", "y", "x"], "b": "z"}, {"a=x*b=z": 2, "a=y*b=z": 1}),
        ({"a": {"n": 2, "c": "x"}, "b": [3], "ab": 1}, {"a.n*b[0]": 6, "a.c=x*b[0]": 3}),
        ({"a": "x", "b": None}, {}),
    ],
)
def test_cross_is_the_product_of_the_fields_features(x, expected):
    assert crossed(x, "a", "b") == expected


def test_cross_follows_the_fields_roles_and_takes_paths_and_more_than_two():
    x = {"t": "Hi you", "user": {"zip": 150, "age": 3}, 0: 2}
    expected = {"0*t:hi*user.zip=150": 2, "0*t:you*user.zip=150": 2}
    assert crossed(x, "t", "user.zip", 0, text="t", categorical="user.zip") == expected
    assert crossed(x, "t", 0, ignore="t") == {}
    assert crossed(x, 0, 0) == {"0*0": 4}


@pytest.mark.parametrize("rule", RULES, ids=rule_name)
@pytest.mark.parametrize("values", [(0, 1), ("no", "yes")], ids=str)
def test_every_rule_learns_xor_with_a_cross(rule, values):
    xor = [({"a": a, "b": b}, a != b) for a in values for b in values]
    assert mistakes(trained(Perceptron(rule, cross=[("a", "b")]), xor * 500), xor) == 0


def test_scaled_model_crosses_numbers_whatever_their_units():
    rng = random.Random(0)
    points = [(rng.gauss(0, 1), rng.gauss(0, 1)) for _ in range(2000)]
    events = [({"a": 1000 + a, "b": 1e-6 * b}, a * b > 0) for a, b in points]
    assert mistakes(Perceptron(rules.AROW(), scale=True, cross=[("a", "b")]), events) < 200


def test_cross_is_still_learned_once_its_fields_are_hashed():
    xor = [({"a": a, "b": b}, a != b) for a in "xy" for b in "xy"]
    assert mistakes(trained(Perceptron(max_features=1, cross=[("a", "b")]), xor * 50), xor) == 0


@every_model
def test_matrix_is_crossed_as_its_rows_are(make):
    X = np.random.default_rng(0).normal(size=(80, 3))
    y, model = X[:, 0] * X[:, 2] > 0, make(cross=[(0, 2)])
    model.learn_many(X, y)
    events = [(dict(enumerate(x)), label) for x, label in zip(X.tolist(), y.tolist(), strict=True)]
    assert state(model) == state(trained(make(cross=[(0, 2)]), events))


@pytest.mark.parametrize(
    ("x", "reason"),
    [({"a": 1e60, "b": 1e60}, "value"), ({"a": [1.0] * 400, "b": [1.0] * 400}, "limit")],
)
def test_cross_past_a_limit_is_rejected_by_name_and_leaves_no_trace(x, reason):
    model = Perceptron(cross=[("a", "b")])
    with pytest.raises(BadEvent, match=r"the cross 'a\*b'") as caught:
        model.learn_one(x, 1)
    assert caught.value.reason == reason
    assert state(model) == state(Perceptron(cross=[("a", "b")]))


@pytest.mark.parametrize("cross", ["a,b", ("a", "b"), [("a",)], [tuple("abcdefghi")], [3]], ids=str)
def test_malformed_cross_is_refused_with_an_example(cross):
    with pytest.raises(ValueError, match="like"):
        AutoPerceptron(cross=cross)


@pytest.mark.parametrize("classes", [2, 3])
@every_model
def test_effects_by_field_show_values_as_given_and_add_up_to_the_score(make, classes):
    rng = random.Random(0)

    def event():
        user = {"age": rng.randint(20, 70), "tags": rng.sample("abcd", 2)}
        return {"amount": 1e4 * rng.random(), "user": user, "body": "Win now", "id": "x"}

    model = make(text="body", ignore="id", cross=[("amount", "user.age")])
    trained(model, [(event(), rng.randrange(classes)) for _ in range(300)])
    x = event()
    found = internals.effects_by_field(model, x)
    score = model.score_one(x)
    expected = score if classes == 2 else score[model.predict_one(x)]
    assert sum(one.effect for one in found) == pytest.approx(expected)
    assert {one.field: one.value for one in found}.items() >= {
        "amount": x["amount"],
        "user.age": x["user"]["age"],
        "body": "Win now",
        "amount × user.age": [x["amount"], x["user"]["age"]],
        None: None,
    }.items()
    assert next(one.value for one in found if one.field == "user.tags") == x["user"]["tags"]


@pytest.mark.parametrize("max_features", [2, 1000])
@every_model
def test_unseen_fields_are_those_never_learned_also_in_a_copy(make, max_features):
    model = make(text="body", ignore="id", max_features=max_features)
    assert model._vectorizer.unseen_fields({"amount": 1}) == ["amount"]
    known = {"amount": 1, "city": "Oslo", "ns:a": "b", "u": {"age": 3}, "body": "hi", "v": [1]}
    trained(model, [(known, 0), (known, 1)])
    x = {"amount": 2, "city": "Rome", "ns:a": "c", "body": "new", "id": 1, "none": None}
    x |= {"Amount": 5000, "u": {"age": 1, "name": "x"}, "v": [1, 2], "ns:b": 1}
    for twin in (model, model.clone(include_attributes=True)):
        assert twin._vectorizer.unseen_fields(x) == ["Amount", "u.name", "v[1]", "ns:b"]
