"""Merging models that learned apart, and mixing those that share a past."""

import pickle
import random

import numpy as np
import pytest

from stream_perceptron import AutoPerceptron, Perceptron, rules
from stream_perceptron._model.merge import merge, mix

MODELS = {
    "auto": AutoPerceptron(),
    "arow": Perceptron(rules.AROW(), scale=True),
    "averaged": Perceptron(averaged=True, scale=True),
}
each_model = pytest.mark.parametrize("blank", MODELS.values(), ids=MODELS)


def stream(size, seed, labels=("no", "yes")):
    rng = random.Random(seed)
    samples = []
    for _ in range(size):
        a, b, group = rng.gauss(0, 1), rng.gauss(0, 1), rng.randrange(3)
        score = a - b + group - 1 + rng.gauss(0, 0.3)
        index = (score > 0) if len(labels) == 2 else (score > -0.7) + (score > 0.7)
        x = {"a": 1000 + 50 * a, "b": b / 100, "level": group + rng.random(), "group": f"g{group}"}
        samples.append((x, labels[index]))
    return samples


def taught(model, samples):
    model = model.clone(include_attributes=True)
    for x, y in samples:
        model.learn_one(x, y)
    return model


def error(model, samples):
    return np.mean([model.predict_one(x) != y for x, y in samples])


def test_weights_are_averaged_by_name_over_the_models_that_know_the_feature():
    one = Perceptron(classes=(0, 1))
    one, other = taught(one, [({"a": 1, "b": 2}, 0)]), taught(one, [({"c": 5, "b": 4}, 0)])
    merged = merge([one, other], weights=[3, 1])
    assert merged.weights == {"a": -2, "b": -5, "c": -10}
    assert (merged.bias, merged.n_updates) == (-2, 2)
    assert one.margin_at_most is not None
    assert merged.margin_at_most is None


def test_by_default_a_model_counts_for_the_events_it_learned():
    models = [taught(Perceptron(), stream(size, size)) for size in (30, 90)]
    assert merge(models).weights == merge(models, [1, 3]).weights != merge(models, [1, 1]).weights


@each_model
def test_inputs_are_untouched_and_the_result_repeats(blank):
    models = [taught(blank, stream(300, seed)) for seed in range(3)]
    before = pickle.dumps(models)
    assert pickle.dumps(merge(models)) == pickle.dumps(merge(models))
    assert pickle.dumps(models) == before
    models[0].learn_one({f"new{i}": 1.0 for i in range(1000)}, "no")  # no view pins its memory


@each_model
def test_a_weight_of_zero_adds_nothing(blank):
    active, idle = taught(blank, stream(300, 0)), taught(blank, [({"other": 1.0}, "maybe")])
    assert pickle.dumps(mix([idle, active], [0, 5])) == pickle.dumps(mix([active], [1]))


def test_sides_that_are_the_other_way_round_are_matched_by_label():
    samples = stream(200, 0)
    one = taught(Perceptron(scale=True), [({}, "no"), *samples])
    other = taught(Perceptron(scale=True), [({}, "yes"), *samples])
    merged = merge([one, other])
    assert merged.labels == one.labels == other.labels[::-1]
    for x, _ in stream(20, 1):
        assert merged.score_one(x) == pytest.approx((one.score_one(x) - other.score_one(x)) / 2)


@each_model
def test_a_binary_model_merges_with_one_of_three_classes(blank):
    labels = ("low", "middle", "high")
    binary = taught(blank, [s for s in stream(2000, 0, labels) if s[1] != "middle"])
    merged = merge([binary, taught(blank, stream(2000, 1, labels))])
    assert sorted(merged.labels) == sorted(labels)
    assert error(merged, stream(1000, 2, labels)) < 0.25
    assert sum(merged.predict_proba_one({"a": 990.0}).values()) == pytest.approx(1)


@pytest.mark.parametrize("labels", [("no", "yes"), ("low", "middle", "high")])
def test_probabilities_do_not_depend_on_the_order_of_the_models(labels):
    one = taught(AutoPerceptron(), [({}, labels[0]), ({}, labels[1]), *stream(500, 0, labels)])
    other = taught(AutoPerceptron(), [({}, labels[1]), ({}, labels[0]), *stream(500, 1, labels)])
    forward, backward = merge([one, other]), merge([other, one])
    for x, _ in stream(20, 2):
        assert forward.predict_proba_one(x) == pytest.approx(backward.predict_proba_one(x))


@each_model
@pytest.mark.parametrize("labels", ["", "a", "ab", "abc"])
def test_models_with_one_class_or_none(blank, labels):
    models = [blank, *(taught(blank, [({label: "on"}, label)] * 5) for label in labels)]
    merged = merge(models, [1] * len(models))
    assert merged.labels == list(labels)
    assert set(merged.predict_proba_one({})) == set(labels)
    assert taught(merged, [({"z": "on"}, "z")] * 50).predict_one({"z": "on"}) == "z"


def test_features_past_the_limit_keep_their_weight_in_hashed_slots(caplog):
    blank = Perceptron(classes=(0, 1), fit_bias=False, max_features=2)
    one = taught(blank, [({"a": 1, "b": 2}, 0)])
    other = taught(blank, [({"c": 3, "d": 4, "a": 5}, 0)])  # names c and d, and hashes a
    merged = merge([one, other])
    assert merged._facts()["named"] == 2
    assert [merged.score_one({name: 1}) for name in "abcd"] == [-6, -4, -6, -8]
    assert "moved 2 features" in caplog.text


@pytest.mark.parametrize("averaged", [False, True])
def test_pooling_the_scales_keeps_the_mean_of_the_scores(averaged):
    blank = Perceptron(classes=("no", "yes"), scale=True, averaged=averaged)
    shifted = [({**x, "a": 1.5 * x["a"] - 450}, y) for x, y in stream(500, 1)]
    one, other = taught(blank, stream(500, 0)), taught(blank, shifted)
    merged = merge([one, other])
    for x, _ in stream(20, 2):
        mean = (one.score_one(x) + other.score_one(x)) / 2
        assert merged.score_one(x) == pytest.approx(mean, abs=0.01)


def test_arow_trusts_the_surer_model():
    blank = Perceptron(rules.AROW(r=1), classes=(0, 1), fit_bias=False)
    sure, unsure = taught(blank, [({"a": 1}, 1)] * 9), taught(blank, [({"a": 1}, 0)])
    # The weights are 9/10 and −1/2, and the precisions 10 and 2.
    assert merge([sure, unsure], [1, 1]).weights["a"] == pytest.approx((9 - 1) / 12)


@each_model
def test_mixing_copies_again_and_again_changes_nothing(blank):
    start = mixed = mix([taught(blank, stream(500, 0))], [1])
    for _ in range(100):
        mixed = mix([mixed] * 3, [1, 2, 4])
    assert (mixed._facts()["events"], mixed.n_mistakes) == (500, start.n_mistakes)
    # Equal steps from here on show that precisions, averages and scales held too.
    start, mixed = taught(start, stream(50, 1)), taught(mixed, stream(50, 1))
    assert mixed.weights == pytest.approx(start.weights)


@each_model
@pytest.mark.parametrize(("rounds", "by_group"), [(2, False), (30, False), (30, True)])
def test_workers_that_mix_do_as_well_as_one_model(blank, rounds, by_group):
    samples, held_out = stream(6000, 0), stream(3000, 1)
    mixed, size = blank, len(samples) // rounds
    for start in range(0, len(samples), size):
        batch = samples[start : start + size]
        shards = [
            [s for s in batch if s[0]["group"] == f"g{i}"] if by_group else batch[i::3]
            for i in range(3)
        ]
        mixed = mix([taught(mixed, shard) for shard in shards], map(len, shards))
    allowed = 0.02 if by_group else 0.01
    assert error(mixed, held_out) < error(taught(blank, samples), held_out) + allowed


@pytest.mark.parametrize(
    ("models", "weights", "message"),
    [
        ([], None, "no models"),
        ([Perceptron(), AutoPerceptron()], None, "differ in kind"),
        ([Perceptron(), Perceptron(rules.AROW())], None, "differ in rule"),
        ([Perceptron(), Perceptron(text="body")], None, "differ in text"),
        ([Perceptron()], [1, 1], "as many weights"),
        ([Perceptron()], [-1], "negative"),
        ([Perceptron()], [0], "above 0"),
        ([Perceptron()], [float("nan")], "finite"),
    ],
)
def test_what_cannot_be_merged_is_named(models, weights, message):
    with pytest.raises(ValueError, match=message):
        merge(models, weights)


def test_models_merge_after_a_small_budget_was_raised():
    small = taught(AutoPerceptron(max_memory=2**21), stream(1500, 0))
    small.max_memory = AutoPerceptron().max_memory
    large, held_out = taught(AutoPerceptron(), stream(1500, 1)), stream(1000, 2)
    for models in ([small, large], [large, small]):
        assert error(merge(models), held_out) < error(large, held_out) + 0.01


def test_other_spellings_of_the_same_settings_merge():
    one = Perceptron(classes=(0, 1), text="body")
    other = Perceptron(rules.Rosenblatt(), classes=[0, 1], text=["body"])
    assert merge([one, other]).labels == [0, 1]


@each_model
def test_too_many_classes_are_refused_by_merge_and_left_out_by_mix(blank):
    models = [blank.clone(), blank.clone()]
    for number, model in enumerate(models):
        for label in [*range(995), *(f"{number}-{i}" for i in range(5))]:
            model.learn_one({"a": 1.0}, label)
    with pytest.raises(ValueError, match="1,005 classes"):
        merge(models)
    assert mix(models, [1, 1]).labels == models[0].labels
