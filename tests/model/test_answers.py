"""Weights on events and classes, and what the model says beyond a label."""

import random

import numpy as np
import pytest

from stream_perceptron import AutoPerceptron, Perceptron, rules
from tests.model.streams import MODELS, RULES, blobs, rule_name, sparse, trained

every_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)


def test_weight_of_five_takes_five_times_the_step():
    model = trained(Perceptron(classes=(0, 1)), [({"a": 1.5}, 0, 5)])
    assert (model.weights, model.bias) == ({"a": -15}, -10)


@pytest.mark.parametrize("rule", RULES, ids=rule_name)
def test_class_weight_multiplies_the_sample_weight(rule):
    events = sparse(200)
    by_class = trained(Perceptron(rule, class_weight={"1": 0.25}), [(x, y, 2) for x, y in events])
    by_event = trained(Perceptron(rule), [(x, y, 0.5 if y else 2) for x, y in events])
    assert by_class.weights == by_event.weights


def test_balanced_weighs_a_class_by_the_inverse_of_its_share_so_far():
    events, counts = sparse(200), [0, 0]
    by_event = Perceptron(classes=(0, 1))
    for x, y in events:
        counts[y] += 1
        by_event.learn_one(x, y, sum(counts) / (2 * counts[y]))
    balanced = trained(Perceptron(classes=(0, 1), class_weight="balanced"), events)
    assert balanced.weights == pytest.approx(by_event.weights)


def test_balanced_finds_a_rare_class_that_the_plain_model_misses():
    rng = random.Random(0)
    events = [(x, y) for x, y in blobs(20_000, distance=1) if not y or rng.random() < 0.03]

    def balanced_accuracy(model):
        hits = [[], []]
        for x, y in events:
            hits[y].append(model.predict_one(x) == y)
            model.learn_one(x, y)
        return (np.mean(hits[0]) + np.mean(hits[1])) / 2

    plain = balanced_accuracy(AutoPerceptron())
    assert balanced_accuracy(AutoPerceptron(class_weight="balanced")) > max(0.75, plain + 0.1)


@pytest.mark.parametrize("threshold", [0.2, 0.8])
@every_model
def test_threshold_is_the_probability_from_which_the_answer_is_positive(make, threshold):
    model, wrong = trained(make(threshold=threshold), [({}, 0), ({}, 1)]), 2
    for x, y in blobs(500, distance=1):
        answer = model.predict_one(x)
        assert answer == (model.predict_proba_one(x)[1] >= threshold)
        wrong += answer != y
        model.learn_one(x, y)
    assert model.n_mistakes == wrong


def test_threshold_does_not_change_what_is_learned():
    events = blobs(300, distance=1)
    tilted, plain = trained(Perceptron(threshold=0.9), events), trained(Perceptron(), events)
    assert tilted.weights == plain.weights


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "model",
    [*map(Perceptron, RULES), Perceptron(averaged=True), AutoPerceptron()],
    ids=[*map(rule_name, RULES), "averaged", "auto"],
)
def test_confidence_matches_accuracy_on_noisy_data(model, classes):
    events = blobs(10_000, classes, distance=0.8)
    model, outcomes = trained(model.clone(), events[:2000]), []
    for x, y in events[2000:]:
        probabilities, answer = model.predict_proba_one(x), model.predict_one(x)
        assert probabilities[answer] == max(probabilities.values())
        outcomes.append((probabilities[answer], answer == y))
        model.learn_one(x, y)
    for quarter in np.array_split(sorted(outcomes, key=lambda outcome: outcome[0]), 4):
        confidence, accuracy = quarter.mean(axis=0)
        assert confidence == pytest.approx(accuracy, abs=0.07)


@every_model
def test_probabilities_are_confident_on_easy_data(make):
    events = blobs(1200, distance=5)
    model = trained(make(), events[:1000])
    assert np.mean([model.predict_proba_one(x)[y] for x, y in events[1000:]]) > 0.95


@pytest.mark.parametrize("averaged", [False, True])
def test_score_is_the_published_weights_times_the_event(averaged):
    model = trained(Perceptron(rules.AROW(), averaged=averaged), blobs(100))
    expected = 2 * model.weights["a"] - model.weights["b"] + model.bias
    assert model.score_one({"a": 2, "b": -1, "unseen": 5}) == pytest.approx(expected)


def test_debug_one_lists_the_strongest_feature_first():
    model = Perceptron(classes=("ham", "spam"), init={"n": 0.5, "city=Oslo": -3}, init_bias=0.25)
    assert model.debug_one({"n": 2, "city": "Oslo"}, decimals=2).splitlines() == [
        "Name       Value  Weight  Contribution",
        "city=Oslo   1.00   -3.00         -3.00",
        "n           2.00    0.50          1.00",
        "bias        1.00    0.25          0.25",
        "Score -1.75: predicts 'ham'",
    ]


@pytest.mark.parametrize("classes", [2, 3])
@every_model
def test_debug_one_adds_up_to_the_score_of_the_prediction(make, classes):
    model, x = trained(make(), blobs(300, classes)), {"a": 1.0, "b": -2.0}
    score = model.score_one(x) if classes == 2 else model.score_one(x)[model.predict_one(x)]
    contributions = [float(line.split()[-1]) for line in model.debug_one(x).splitlines()[1:-1]]
    assert sum(contributions) == pytest.approx(score, abs=1e-3)


def test_debug_one_spells_out_control_characters():
    assert r"k=\x1b[2J" in Perceptron().debug_one({"k": "\x1b[2J"})
