import math
import random

import pytest

from stream_perceptron import AutoPerceptron, Perceptron, rules
from tests.model.reference import BIAS, Reference
from tests.model.streams import RULES, blobs, mistakes, rule_name, separable, sparse, trained

TUNED = [
    rules.Rosenblatt(0.25),
    rules.Reflection(1.5),
    rules.PassiveAggressive(0.3),
    rules.AROW(2),
]


def flat(model):
    """The weights and biases, keyed as the reference keys them."""
    if len(model.labels) <= 2:
        weights, biases = {1: model.weights}, {1: model.bias}
    else:
        weights, biases = model.weights, model.bias
    return {
        (label, name): weight
        for label in weights
        for name, weight in (weights[label] | {BIAS: biases[label]}).items()
    }


def norm(model):
    return math.hypot(*flat(model).values())


def starting_weights(model, events):
    """An event of weight 0 names its features and moves nothing."""
    return flat(trained(model.clone(), [(x, y, 0) for x, y in events]))


@pytest.mark.parametrize("fit_bias", [True, False], ids=["bias", "no_bias"])
@pytest.mark.parametrize("weighted", [False, True], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("averaged", [False, True], ids=["last", "averaged"])
@pytest.mark.parametrize("classes", [2, 3, 6])
@pytest.mark.parametrize("rule", TUNED, ids=rule_name)
def test_core_follows_the_reference(rule, classes, averaged, weighted, fit_bias):
    rng = random.Random(classes)
    events = sparse(300, classes, seed=rng.random() + averaged + 2 * weighted)
    model = Perceptron(rule, classes=range(classes), averaged=averaged, fit_bias=fit_bias)
    reference = Reference(rule, classes, fit_bias)
    if isinstance(rule, rules.Reflection):
        reference.w.update(starting_weights(model, events))

    def expected():
        return reference.average() if averaged else reference.w

    for x, y in events:
        if classes == 2:
            scores = reference.score(x, 1, expected())
        else:
            scores = {label: reference.score(x, label, expected()) for label in range(classes)}
        assert model.score_one(x) == pytest.approx(scores, abs=1e-9)
        weight = rng.choice([0, 0.25, 1, 5]) if weighted else 1
        model.learn_one(x, y, weight)
        reference.learn(x, y, weight)
    weights, wanted = flat(model), expected()
    assert weights == pytest.approx({key: wanted.get(key, 0) for key in weights}, abs=1e-9)
    assert model.n_updates == reference.updates > 20


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("seed", range(3))
def test_reflection_keeps_the_norm(classes, seed):
    events = blobs(1000, classes, distance=1, seed=seed)
    model = Perceptron(rules.Reflection(), classes=range(classes), seed=seed)
    start = math.hypot(*starting_weights(model, events[:1]).values())
    for x, y in events:
        model.learn_one(x, y)
        assert norm(model) == pytest.approx(start)
    assert model.n_updates > 100


@pytest.mark.parametrize("size", [1e-30, 1.0, 1e30])
@pytest.mark.parametrize("init", ["zeros", {"a": 3.0, "b": -3.0}])
def test_reflection_on_the_plane_steps_across(init, size):
    model = Perceptron(rules.Reflection(), classes=(-1, 1), init=init, fit_bias=False)
    x = {"a": size, "b": size}
    assert model.score_one(x) == 0
    model.learn_one(x, -1)
    assert model.predict_one(x) == -1


def test_reflection_in_a_tie_of_many_classes_steps_across():
    model = Perceptron(rules.Reflection(), classes=["a", "b", "c"], init="zeros")
    model.learn_one({"x": 1.0}, "c")
    assert model.predict_one({"x": 1.0}) == "c"


@pytest.mark.parametrize("init", ["zeros", "uniform"])
@pytest.mark.parametrize("rule", RULES, ids=rule_name)
def test_every_rule_settles_on_separable_data(rule, init):
    events, model = separable(100, margin=0.2), Perceptron(rule, init=init)
    assert any(mistakes(model, events) == 0 for _ in range(200))


@pytest.mark.parametrize("margin", [0.02, 0.1, 0.3])
@pytest.mark.parametrize("seed", range(5))
def test_rosenblatt_stays_within_novikoffs_bound(margin, seed):
    events = separable(200, margin, seed)
    bound = max(sum(v * v for v in x.values()) + 1 for x, _ in events) / margin**2
    model = Perceptron(rules.Rosenblatt(0.7), classes=(-1, 1))
    while mistakes(model, events):
        assert model.n_updates <= bound
    assert model.margin_at_most == pytest.approx(norm(model) / (1.4 * model.n_updates))
    assert model.margin_at_most >= margin


@pytest.mark.parametrize(
    "model",
    [
        *(Perceptron(rule) for rule in RULES[1:]),
        Perceptron(init="uniform"),
        Perceptron(init={"a": 1.0}),
        Perceptron(init_bias=1.0),
        Perceptron(scale=True),
        Perceptron(averaged=True),
        Perceptron(class_weight="balanced"),
        Perceptron(class_weight={1: 2}),
        Perceptron(classes=(0, 1, 2)),
        Perceptron(max_features=1),
        AutoPerceptron(),
    ],
)
def test_margin_bound_is_none_for_settings_that_break_the_proof(model):
    assert trained(model, blobs(50)).margin_at_most is None


@pytest.mark.parametrize("event", [({"a": 1.0}, 0, 2.0), ({"a": 1.0}, "third")])
def test_margin_bound_is_none_before_an_update_and_after_a_weight_or_a_third_class(event):
    model = Perceptron()
    assert model.margin_at_most is None
    assert trained(model, blobs(50)).margin_at_most > 0
    assert trained(model, [event]).margin_at_most is None


def test_uniform_start_depends_on_seed_and_name_and_not_on_order():
    events = [({f"f{i}": 1.0}, 0) for i in range(500)]
    model = Perceptron(init="uniform", classes=(0, 1), seed=7)
    start = starting_weights(model, events)
    assert starting_weights(model, events[::-1]) == start
    assert -1 <= min(start.values()) < -0.95
    assert 0.95 < max(start.values()) <= 1
    assert abs(sum(start.values()) / len(start)) < 0.1
    other = starting_weights(model.clone({"seed": 8}), events)
    assert all(other[key] != start[key] for key in start)


def test_predicting_other_features_first_leaves_the_start_alone():
    model, twin = Perceptron(rules.Reflection()), Perceptron(rules.Reflection())
    model.predict_one({"other": 1.0})
    assert model.score_one({"a": 1.0}) == twin.score_one({"a": 1.0})


@pytest.mark.parametrize("rule", RULES, ids=rule_name)
def test_event_of_zeros_without_bias_is_a_mistake_but_no_update(rule):
    model = trained(Perceptron(rule, classes=(0, 1), fit_bias=False), [({"a": 0}, 0), ({}, 0)])
    assert (model.n_mistakes, model.n_updates, model.bias) == (2, 0, 0)


def test_right_answer_inside_the_margin_is_an_update_but_no_mistake():
    model = trained(Perceptron(rules.PassiveAggressive(), classes=(0, 1)), [({"a": 1.0}, 1)])
    assert (model.n_mistakes, model.n_updates) == (0, 1)


@pytest.mark.parametrize("value", [0, -1, math.nan, math.inf, 10**400, "1", None], ids=type)
@pytest.mark.parametrize("rule", RULES, ids=rule_name)
def test_rule_with_a_bad_setting_is_refused(rule, value):
    with pytest.raises(ValueError, match="must be above 0"):
        type(rule)(value)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rule": "pa"}, "rule must be"),
        ({"rule": rules.AROW}, "rule must be"),
        ({"init": "ones"}, "init is"),
        ({"init": {"a": math.nan}}, "starting weight"),
        ({"init_bias": 1, "fit_bias": False}, "needs fit_bias"),
        ({"class_weight": "even"}, "class_weight is"),
        ({"class_weight": {1: -1}}, "a weight is"),
        ({"threshold": 1}, "threshold is"),
        ({"threshold": 0.3, "classes": (0, 1, 2)}, "two classes"),
        ({"max_features": 0}, "max_features"),
        ({"classes": (1,)}, "2 to 1000"),
        ({"classes": "ab"}, "2 to 1000"),
        ({"classes": {"a", "b"}}, "a set"),
        ({"classes": (1, "1")}, "twice"),
        ({"classes": (None, 1)}, "cannot be a class"),
        ({"text": "a", "ignore": ["a"]}, "more than one"),
    ],
)
def test_bad_settings_are_refused_by_name(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Perceptron(**settings)
