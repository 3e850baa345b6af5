"""The member that grows trees where the others err."""

import math
import pickle
import random
from array import array
from itertools import islice

import pytest

from stream_perceptron import AutoPerceptron, merge
from stream_perceptron._model.internals import effects_by_field
from stream_perceptron._model.merge import mix

from .streams import mistakes, saved_member, state, trained

SMALL_BUDGET = 2**20  # under which the window is full after about 1,000 events


def thresholds(size, seed=0, fields="abcdefgh"):
    """A rule with sharp edges on the first four fields. The others say nothing."""
    rng = random.Random(seed)
    events = []
    for _ in range(size):
        values = a, b, c, d, *_ = [rng.gauss(0, 1) for _ in fields]
        label = (a > 0.4 and b < 0.8) or (c < -0.6 and d > -0.3)
        events.append((dict(zip(fields, values, strict=True)), "yes" if label else "no"))
    return events


def error(model, events):
    return sum(model.predict_one(x) != y for x, y in events) / len(events)


def copy(model):
    return pickle.loads(pickle.dumps(model))


def saved_trees(saved):
    return saved_member(saved, "trees")


def window_size(model):
    return len(saved_trees(model._dump())["window"]["labels"])


@pytest.fixture(scope="module")
def grown():
    return trained(AutoPerceptron(), thresholds(4000))


@pytest.fixture(scope="module")
def held_out():
    return thresholds(1000, seed=99)


def test_sharp_thresholds_are_learned(grown, held_out):
    assert error(grown, held_out) < 0.005


def test_a_slanted_edge_in_a_corner_is_learned():
    rng = random.Random(0)
    points = [{name: rng.uniform(-1, 1) for name in "abcdef"} for _ in range(5000)]
    events = [(x, x["c"] > 0 and x["a"] > 0.7 * x["b"]) for x in points]
    assert error(trained(AutoPerceptron(), events[:4000]), events[4000:]) < 0.015


def test_a_missing_field_is_told_from_any_value():
    rng = random.Random(0)
    events = []
    for _ in range(2000):
        x = {"a": rng.gauss(0, 1)} | ({"b": rng.gauss(0, 1)} if rng.random() < 0.5 else {})
        events.append((x, ("b" in x) == (x["a"] > 0)))
    assert error(trained(AutoPerceptron(), events[:1500]), events[1500:]) < 0.02


def test_the_effects_go_to_the_fields_of_the_rule_and_add_up(grown, held_out):
    sizes = dict.fromkeys("abcdefgh", 0)
    for x, _ in held_out[:100]:
        effects = effects_by_field(grown, x)
        assert sum(one.effect for one in effects) == pytest.approx(grown.score_one(x))
        for one in effects:
            if one.field:
                sizes[one.field] += abs(one.effect)
    assert min(sizes[field] for field in "abcd") > 3 * max(sizes[field] for field in "efgh")


def test_numbers_past_the_range_of_a_float_do_no_lasting_harm(held_out):
    events = thresholds(4000)
    for i in range(0, 1000, 50):
        events[i][0].update(e=1e100, f=-1e100, g=1e-300)
    model = trained(AutoPerceptron(), events)
    assert all(map(math.isfinite, model.predict_proba_one(events[0][0]).values()))
    assert error(copy(model), held_out) < 0.01


def test_a_copy_goes_on_alike_while_the_window_wraps_and_classes_and_fields_come_and_go():
    events = []
    for i, (x, y) in enumerate(thresholds(3600)):
        if i > 2000:
            x["late"] = f"v{i % 3}"
        if i > 2200:
            del x["h"]
        if i > 2400 and x["e"] > 1:
            y = f"class {i // 200}"
        events.append((x, y))
    model, copied = (AutoPerceptron(max_memory=SMALL_BUDGET, forget_after=300) for _ in range(2))
    for start in range(0, len(events), 450):
        trained(model, events[start : start + 450])
        copied = copy(trained(copied, events[start : start + 450]))
    assert state(copied) == state(model)


def test_the_window_keeps_to_its_part_of_the_budget():
    model = trained(AutoPerceptron(max_memory=SMALL_BUDGET), thresholds(6000))
    window = saved_trees(model._dump())["window"]
    parts = [*window["values"], *(window[key] for key in ("base_scores", "labels", "weights"))]
    assert SMALL_BUDGET / 32 < sum(map(len, parts)) <= SMALL_BUDGET / 16


def test_the_forest_drops_trees_when_more_classes_would_take_it_past_its_part_of_the_budget():
    model = trained(AutoPerceptron(max_memory=SMALL_BUDGET), thresholds(500))
    for classes in (0, 10, 60):
        trained(model, [({"a": i}, f"class {i}") for i in range(classes)] + thresholds(100))
        forest = saved_trees(model._dump())["forest"]
        assert len(forest["nodes"]) + len(forest["scores"]) <= SMALL_BUDGET / 16
        assert state(copy(model)) == state(model)


def test_a_class_that_comes_late_is_learned(grown):
    def with_corner(events):
        return [(x, "corner" if x["e"] > 0.5 and x["f"] < 0 else y) for x, y in events]

    model = trained(copy(grown), with_corner(thresholds(4000, seed=1)))
    assert error(model, with_corner(thresholds(1000, seed=2))) < 0.03


def test_a_forgotten_field_leaves_no_trace_for_the_one_that_takes_its_place():
    model = trained(AutoPerceptron(forget_after=100), thresholds(1000))
    trained(model, [({key: x[key] for key in "bcdefgh"}, y) for x, y in thresholds(200, seed=1)])
    trained(model, [(x | {"z": 7.0}, y) for x, y in thresholds(50, seed=2, fields="zbcdefgh")])
    columns = [array("f", bytes(one)) for one in saved_trees(model._dump())["window"]["values"]]
    [newcomer] = [column for column in columns if 7.0 in column]
    assert len(columns) == 8
    assert {value for value in newcomer if not math.isnan(value)} == {7.0}


def test_events_of_little_weight_are_outvoted(held_out):
    model, other = AutoPerceptron(), {"yes": "no", "no": "yes"}
    for i, (x, y) in enumerate(thresholds(6000)):
        model.learn_one(*((x, y, 1) if i % 2 else (x, other[y], 0.01)))
    assert error(model, held_out) < 0.03


def test_the_trees_stand_down_when_there_are_too_many_classes():
    model = trained(AutoPerceptron(), [({"a": i % 140, "b": i}, i % 140) for i in range(300)])
    assert window_size(model) == 0
    assert state(copy(model)) == state(model)
    assert sum(model.predict_proba_one({"a": 1, "b": 1}).values()) == pytest.approx(1)


def test_a_merge_keeps_the_rule_whatever_the_order_of_classes_and_fields(grown, held_out):
    events = sorted(thresholds(2, seed=5) + thresholds(20, seed=6), key=lambda event: event[1])
    if events[0][1] == grown._labels()[0]:
        events.reverse()
    first = [({"h": x["h"], "d": x["d"]}, y) for x, y in events]
    other = trained(AutoPerceptron(), first + thresholds(4000, seed=1))
    merged = merge([grown, other])
    assert error(merged, held_out) < 0.01
    assert window_size(merged) == window_size(grown) + window_size(other)
    assert mistakes(merged, thresholds(1000, seed=2)) < 10


def test_a_worker_sends_no_window_and_keeps_its_own(grown, held_out):
    worker = copy(grown)
    other = trained(AutoPerceptron(), [({"a": 0}, "rare"), *thresholds(2000, seed=1)])
    mixed = mix([other, worker], [1, 1])._dump(False)
    assert saved_trees(mixed)["window"] is None
    worker._restore(mixed)
    assert window_size(worker) == window_size(grown)
    assert mistakes(worker, held_out) < 20


@pytest.mark.parametrize(
    ("store", "key", "damage"),
    [
        ("forest", "nodes", lambda data: data[:14] + b"\xff\x7f" + data[16:]),  # the root's step
        ("forest", "nodes", lambda data: data[:12] + b"\xff" + data[13:]),  # the root's field
        ("forest", "scores", lambda data: b"\xff" * 4 + data[4:]),
        ("forest", "scores", lambda data: data[:-4]),
        ("window", "labels", lambda data: b"\x02" + data[1:]),
        ("window", "weights", lambda data: data[:-4]),
        ("window", "base_scores", lambda data: b"\xff" * 4 + data[4:]),
    ],
)
def test_damaged_trees_are_refused(grown, store, key, damage):
    saved = copy(grown)._dump()
    part = saved_trees(saved)[store]
    part[key] = memoryview(damage(bytes(part[key])))
    with pytest.raises(ValueError, match=r"tree|forest"):
        AutoPerceptron()._restore(saved)


def test_models_whose_fields_have_all_gone_merge():
    events = thresholds(200) + [({}, "no")] * 200
    model = trained(AutoPerceptron(forget_after=50), events)
    assert merge([model, model]).predict_one({}) == "no"


def test_a_copy_made_while_a_tree_is_under_way_goes_on_alike():
    """With many classes, the window soon grows so large that a tree takes three events."""
    events = ((x, int(abs(x["a"]) * 100) % 120) for x, _ in thresholds(2000))
    model = trained(AutoPerceptron(), islice(events, 1500))
    copies = {}
    for event in islice(events, 120):
        for one in (model, *copies.values()):
            one.learn_one(*event)
        if (stage := saved_trees(model._dump())["forest"]["stage"]) not in copies:
            copies[stage] = copy(model)
    assert len(copies) == 3
    for one in copies.values():
        assert saved_trees(one._dump()) == saved_trees(model._dump())


def test_the_weights_are_the_same_before_and_after_a_prediction(grown):
    model = copy(grown)
    before = model.weights
    model.predict_one({"a": 1})
    assert before == model.weights == grown.weights
