import numpy as np
import pytest
from sklearn import datasets, linear_model

from stream_perceptron import Perceptron, rules
from tests.model.streams import mistakes, trained

CORNERS = [{"a": a, "b": b} for a in (0, 1) for b in (0, 1)]


def test_iris_settles_in_six_passes_on_the_textbook_weights():
    rows = datasets.load_iris().data[:100]
    events = [({"sepal": r[0], "petal": r[2]}, -1 if i < 50 else 1) for i, r in enumerate(rows)]
    model = Perceptron(rules.Rosenblatt(0.1), classes=(-1, 1))
    assert [mistakes(model, events) for _ in range(6)] == [2, 2, 3, 2, 1, 0]
    assert model.weights == pytest.approx({"sepal": -0.68, "petal": 1.82})
    assert model.bias == pytest.approx(-0.4)


def test_and_settles_in_six_passes_on_the_textbook_weights():
    events = list(zip(CORNERS, [-1, -1, -1, 1], strict=True))
    model = Perceptron(classes=(-1, 1))
    assert [mistakes(model, events) for _ in range(6)] == [2, 3, 3, 2, 1, 0]
    assert (model.weights, model.bias) == ({"a": 4, "b": 2}, -6)
    assert model.n_mistakes == model.n_updates == 11


def test_xor_never_settles_and_its_margin_bound_nears_zero():
    events = list(zip(CORNERS, [-1, 1, 1, -1], strict=True))
    model = Perceptron(classes=(-1, 1))
    assert all(mistakes(model, events) for _ in range(500))
    assert model.margin_at_most < 0.01


@pytest.mark.parametrize(
    ("relaxation", "weights", "bias"), [(2, {"a": -4, "b": -3}, -2), (1, {"a": -1, "b": 0}, 1)]
)
def test_reflection_mirrors_or_projects_the_weights(relaxation, weights, bias):
    rule = rules.Reflection(relaxation)
    model = Perceptron(rule, classes=(-1, 1), init={"a": 2.0, "b": 3.0}, init_bias=4.0)
    model.learn_one({"a": 1, "b": 1}, -1)
    assert (model.weights, model.bias) == (weights, bias)


@pytest.mark.parametrize("fit_bias", [True, False])
def test_rosenblatt_gives_the_weights_of_scikit_learn(fit_bias):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 5))
    y = np.where(X @ rng.normal(size=5) + rng.normal(size=300) > 0, 1, -1)
    y[0] = -1  # the only tie is the first event's, and on a −1 both update
    theirs = linear_model.Perceptron(
        eta0=0.6, shuffle=False, max_iter=3, tol=None, fit_intercept=fit_bias
    ).fit(X, y)
    ours = Perceptron(rules.Rosenblatt(0.3), classes=(-1, 1), fit_bias=fit_bias)
    trained(ours, [(dict(enumerate(row)), label) for row, label in zip(X, y, strict=True)] * 3)
    assert ours.weights == pytest.approx(dict(enumerate(theirs.coef_[0])))
    assert ours.bias == pytest.approx(theirs.intercept_[0])


def test_a_tie_is_positive_so_unlike_scikit_learn_it_does_not_update_on_one():
    theirs = linear_model.Perceptron(eta0=2).partial_fit([[1.0]], [1], classes=[-1, 1])
    ours = trained(Perceptron(classes=(-1, 1)), [({"a": 1.0}, 1)])
    assert theirs.coef_[0, 0] == 2
    assert (ours.weights, ours.n_mistakes, ours.n_updates) == ({"a": 0}, 0, 0)
