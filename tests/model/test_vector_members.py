"""The members that learn from a `vector=` field."""

import copy
import random

import numpy as np
import pytest
from river import checks

from stream_perceptron import AutoPerceptron, merge
from stream_perceptron._model.internals import effects_by_field
from stream_perceptron._model.merge import mix

from .streams import mistakes, saved_member, state, trained

MIB = 2**20
TOPICS = np.random.default_rng(0).normal(size=(40, 4096))
linear_or_not = pytest.mark.parametrize("linear", [False, True], ids=["auto", "linear"])


def topics(events, classes=2, size=48, noise=1.0, seed=0):
    """A class's vectors lie round a point of its own."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=events)
    vectors = TOPICS[labels, :size] + noise * rng.normal(size=(events, size))
    return [({"v": v}, f"c{k}") for v, k in zip(vectors.tolist(), labels, strict=True)]


def new(**more):
    return AutoPerceptron(vector="v", **more)


def error(model, events):
    return np.mean([model.predict_one(x) != y for x, y in events])


def table(model, member, store):
    return saved_member(model._dump(), f"{member}:v")[store]


@linear_or_not
def test_one_event_of_each_class_is_enough_to_start(linear):
    first = {y: x for x, y in topics(500, classes=20, size=96)}
    model = trained(new(linear=linear), [(x, y) for y, x in first.items()])
    assert error(model, topics(300, classes=20, size=96, seed=1)) < 0.05


def test_a_class_that_lies_in_several_places_is_learned():
    def folded(events, seed):
        return [(x, int(y[1:]) % 2) for x, y in topics(events, 40, size=12, noise=0.3, seed=seed)]

    assert error(trained(new(), folded(600, 0)), folded(300, 1)) < 0.02
    assert error(trained(new(linear=True), folded(600, 0)), folded(300, 1)) > 0.1


def test_a_direction_that_varies_much_within_each_class_is_discounted():
    def stretched(events, seed):
        rng = np.random.default_rng(seed)
        nuisance = TOPICS[0, :48] - TOPICS[1, :48] + TOPICS[2, :48]
        events = topics(events, noise=0.5, seed=seed)
        return [({"v": x["v"] + rng.normal() * nuisance}, y) for x, y in events]

    assert error(trained(new(linear=True), stretched(300, 0)), stretched(300, 1)) < 0.02


def test_an_encoder_that_packs_its_vectors_closely_does_as_well():
    events = topics(1000, classes=8, noise=2.5)
    packed = [({"v": np.add(x["v"], 10)}, y) for x, y in events]
    assert mistakes(new(), packed) < 1.15 * mistakes(new(), events)


def test_xor_of_two_fields_is_learned_beside_a_long_vector():
    rng = random.Random(0)
    events = []
    for x, _ in topics(600, classes=1, size=768, noise=10):
        a, b = rng.choice("pq"), rng.choice("pq")
        events.append((x | {"a": a, "b": b}, a == b))
    assert mistakes(new(), events) < 0.02 * len(events)


def test_each_of_two_vectors_counts_and_a_missing_one_says_nothing():
    events = [({"vw"[i % 2]: x["v"]}, y) for i, (x, y) in enumerate(topics(400, classes=3))]
    model = trained(AutoPerceptron(vector=["v", "w"]), events[:200])
    assert max(model.predict_proba_one({}).values()) < 0.6
    assert mistakes(model, events[200:]) < 4


def test_a_vector_that_comes_late_and_stays_away_for_long_is_remembered():
    rng = random.Random(0)
    without = [({"n": (k := rng.randrange(3))}, f"c{k}") for _ in range(1500)]
    model = trained(new(), without + topics(700, classes=3) + without)
    assert sum(table(model, "class_means", "counts")) == 700
    assert error(model, topics(200, classes=3, seed=1)) < 0.02


def test_a_vector_that_stays_away_is_forgotten_on_time_and_then_learned_anew():
    x, without = topics(1)[0][0], [({}, f"c{i % 2}") for i in range(50)]
    model = copy.deepcopy(trained(new(forget_after=50), topics(300) + without[:49]))
    assert model.score_one(x) != model.score_one({})
    assert trained(model, without[49:]).score_one(x) == model.score_one({})
    swapped = [(x, "c1" if y == "c0" else "c0") for x, y in topics(100, seed=1)]
    assert mistakes(model, swapped) < 5


def test_a_class_that_comes_late_is_learned():
    model = trained(new(), topics(500) + topics(60, classes=5, seed=1))
    assert error(model, topics(300, classes=5, seed=2)) < 0.02


@pytest.mark.parametrize("classes", [2, 30])
def test_changed_labels_are_relearned_with_no_other_field_to_show_the_change(classes):
    model = trained(new(max_memory=4 * MIB), topics(6000, classes))
    shifted = [(x, f"c{(int(y[1:]) + 1) % classes}") for x, y in topics(1500, classes, seed=1)]
    assert mistakes(trained(model, shifted[:1200]), shifted[1200:]) < 10


def test_classes_that_move_slowly_are_followed():
    rng = np.random.default_rng(0)
    events = []
    for i, k in enumerate(rng.integers(2, size=12_000)):
        angle = i / 3000 + np.pi * k
        centre = np.cos(angle) * TOPICS[0, :16] + np.sin(angle) * TOPICS[1, :16]
        events.append(({"v": (centre + rng.normal(size=16)).tolist()}, k))
    assert mistakes(trained(new(linear=True), events[:6000]), events[6000:]) < 60


def test_events_of_little_weight_are_outvoted():
    other = {"c0": "c1", "c1": "c0"}
    events = [(x, other[y], 0.01) if i % 3 else (x, y, 1) for i, (x, y) in enumerate(topics(600))]
    assert error(trained(new(), events), topics(200, seed=1)) < 0.03


def test_predicting_and_copying_change_nothing_while_the_store_wraps_and_classes_come():
    events = topics(700, size=100) + topics(500, classes=6, size=100, seed=1)
    quiet, busy = new(max_memory=MIB), new(max_memory=MIB)
    for i, (x, y) in enumerate(events):
        busy.predict_proba_one({"v": [i + 1.0] * 100})
        busy = copy.deepcopy(busy) if i % 97 == 0 else busy
        if i % 2:
            busy.predict_one(x)
        busy.learn_one(x, y)
        quiet.learn_one(x, y)
    assert state(busy) == state(quiet)


def test_rivers_checks_pass(monkeypatch):
    monkeypatch.setattr("gc.collect", int)
    monkeypatch.setattr(checks, "_yield_datasets", lambda *_, **__: [topics(80), topics(80, 4)])
    checks.check_estimator(new())


@pytest.mark.parametrize("classes", [2, 4])
def test_the_vector_has_one_effect_and_the_effects_add_up(classes):
    events = [(x | {"idle": i % 7}, y) for i, (x, y) in enumerate(topics(300, classes))]
    model, (x, y) = trained(new(), events[1:]), events[0]
    effects, score = effects_by_field(model, x), model.score_one(x)
    score = score[y] if classes > 2 else score
    assert (effects[0].field, effects[0].value) == ("v", "48 numbers")
    assert effects[0].effect == pytest.approx(score, rel=0.3)
    assert sum(part.effect for part in effects) == pytest.approx(score)


def test_the_longest_vectors_and_many_classes_keep_to_a_small_budget(caplog):
    events = [(x, f"{y}-{i % 3}") for i, (x, y) in enumerate(topics(200, 40, size=4096))]
    model = trained(new(max_memory=MIB), events)
    tables = [("class_means", "means"), ("class_means", "whitening"), ("similar", "examples")]
    held = sum(table(model, *place)["table"].nbytes for place in tables)
    assert held < model._facts()["memory"] <= 1.01 * MIB  # the bias always has room
    assert sum("memory limit" in message for message in caplog.messages) == 1
    assert copy.deepcopy(model)._facts()["memory"] == model._facts()["memory"]


@linear_or_not
def test_a_merge_unites_classes_and_takes_a_model_that_met_no_vector(linear):
    events = topics(900, classes=4)
    parts = [[(x, y) for x, y in events if y in pair] for pair in (("c1", "c0"), ("c3", "c2"))]
    models = [trained(new(linear=linear), part) for part in [[({"n": 1}, "c2")], *parts]]
    merged = merge(models)
    assert error(merged, topics(300, classes=4, seed=1)) < 0.02
    assert mistakes(merged, topics(300, classes=4, seed=2)) < 6


def test_a_merge_of_one_model_keeps_its_scores():
    model = trained(new(), topics(1200, classes=3, noise=4))
    for x, _ in topics(5, classes=3, noise=4, seed=1):
        assert merge([model]).score_one(x) == pytest.approx(model.score_one(x), abs=0.01)


def test_a_whitening_in_small_blocks_merges_with_a_whole_one():
    small = trained(new(max_memory=MIB), topics(200, size=200))
    small.max_memory = new().max_memory
    merged = merge([small, trained(new(), topics(200, size=200, seed=1))])
    assert error(merged, topics(200, size=200, seed=2)) == 0


def test_workers_that_mix_do_as_well_as_one_model():
    events, held_out = topics(1800, classes=10, noise=2.5), topics(1500, 10, noise=2.5, seed=1)
    mixed = new()
    for start in range(0, len(events), 180):
        shards = [events[start + i : start + 180 : 3] for i in range(3)]
        mixed = mix([trained(copy.deepcopy(mixed), shard) for shard in shards], [1, 1, 1])
    assert error(mixed, held_out) < error(trained(new(), events), held_out) + 0.01


@pytest.mark.parametrize(
    ("member", "store", "key", "value"),
    [
        ("class_means", "means", "size", 24),
        ("class_means", "means", "squares", [0.0]),
        ("class_means", "whitening", "size", 47),
        ("class_means", "whitening", "table", memoryview(b"")),
        ("similar", "examples", "next", 5000),
        ("similar", "examples", "width", 8192),
    ],
)
def test_damaged_members_are_refused(member, store, key, value):
    saved = trained(new(), topics(20))._dump()
    saved_member(saved, f"{member}:v")[store][key] = value
    with pytest.raises(ValueError, match=r"match|room|width|row"):
        new()._restore(saved)
