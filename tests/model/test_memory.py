"""The memory budget, and tables that hold only what was learned."""

import math
import pickle
import random
import sys
import tracemalloc

import pytest

from stream_perceptron import AutoPerceptron, Perceptron, load, merge, rules
from tests.model.streams import MODELS, mistakes, state, trained
from tests.support.cli import learn, run

every_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
MIB = 2**20


def purchases(size, classes, seed=0):
    """The kind decides the class. Users and items are ids, which seldom come again."""
    rng = random.Random(seed)
    events = []
    for _ in range(size):
        y = rng.randrange(classes)
        x = {"kind": f"k{y}", "user": f"u{rng.randrange(size)}", "item": f"i{rng.randrange(size)}"}
        events.append((x, f"c{y}"))
    return events


def wide(size, width, seed=0):
    """Two classes, and `width` new features in each event."""
    rng = random.Random(seed)
    for i in range(size):
        y = rng.choice(["no", "yes"])
        yield {"sign": y, "tags": [f"{i}-{j}" for j in range(width)]}, y


def used(model):
    return model._facts()["memory"]


@every_model
def test_at_the_limit_a_model_warns_once_and_goes_on_learning(make, caplog):
    model = trained(make(max_memory=MIB), purchases(12_000, 20))
    assert used(model) <= 1.01 * MIB
    assert model._facts()["short_events"] > 0
    assert len([message for message in caplog.messages if "memory" in message]) == 1
    x = {"kind": "k0"}
    before = model.predict_proba_one(x)["c1"]
    trained(model, [(x, "c1"), ({"kind": "k1"}, "c0")] * 2000)
    assert model.predict_proba_one(x)["c1"] > before
    assert model._facts()["events"] == 16_000


@every_model
def test_a_copy_made_at_any_time_meets_the_limit_at_the_same_event(make):
    events = purchases(9000, 30)
    straight, copied = trained(make(max_memory=MIB), events), make(max_memory=MIB)
    for start in range(0, len(events), 1500):
        copied = pickle.loads(pickle.dumps(trained(copied, events[start : start + 1500])))
    assert copied._facts()["short_events"] > 0
    assert state(copied) == state(straight)


@every_model
def test_what_is_counted_covers_what_is_allocated(make):
    events = purchases(10_000, 100)
    tracemalloc.start()
    model = trained(make(max_memory=4 * MIB), events)
    allocated = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert allocated < 1.5 * used(model)


def with_strays(model):
    return trained(model, [({"sign": "yes"}, f"stray{i}") for i in range(40)])


@pytest.mark.parametrize("make", [Perceptron, lambda: AutoPerceptron(linear=True)])
def test_stray_labels_do_not_multiply_a_large_model(make):
    events = list(wide(2000, 25))
    model = trained(make(), events)
    before = used(model)
    trained(with_strays(model), events * 2)
    assert used(model) < 1.2 * before
    assert mistakes(model, events[:100]) == 0


def test_a_rule_with_a_margin_gives_a_feature_room_only_for_the_rivals_that_it_met():
    """The textbook rule has to update against a stray. A cell for each class would be 22 times."""
    events = list(wide(8000, 10))
    model = trained(with_strays(trained(Perceptron(rules.AROW()), events[:100])), events)
    assert used(model) < 3 * used(trained(Perceptron(rules.AROW()), events))


@every_model
def test_unseen_features_in_a_prediction_cost_no_weights(make):
    model = trained(make(), [({"a": 1.0}, label) for label in range(1000)])
    event = {"tags": [f"new{i}" for i in range(5000)]}
    tracemalloc.start()
    model.predict_proba_one(event)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * MIB


def test_a_model_over_its_budget_keeps_all_that_it_has():
    events = purchases(8000, 50)
    model = trained(Perceptron(rules.AROW()), events)
    scores = [model.score_one(x) for x, _ in events[-50:]]
    model.max_memory = MIB
    for copy in (model, pickle.loads(pickle.dumps(model))):
        assert used(copy) > 2 * MIB
        assert [copy.score_one(x) for x, _ in events[-50:]] == scores
    assert merge([model]).score_one(events[-1][0]) == pytest.approx(scores[-1])


def test_a_merge_keeps_to_the_budget():
    blank = Perceptron(rules.AROW(), max_memory=2 * MIB)
    models = [trained(blank.clone(), purchases(3000, 50, seed)) for seed in range(4)]
    assert used(merge(models)) <= 2.02 * MIB < sum(map(used, models))


def within_2_gib():
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))


def many_classes(path):
    rows = [f"{x['user']},{x['item']},{y}\n" for x, y in purchases(125_000, 500)]
    path.write_text("".join(["user,item,y\n", *rows]))
    return 125_000, 500


def stray_labels(path):
    rows = [",".join([*x["tags"], y]) + "\n" for x, y in wide(20_000, 50)]
    strays = [row.rsplit(",", 1)[0] + f",stray{i}\n" for i, row in enumerate(rows[:40])]
    header = ",".join([*(f"t{j}" for j in range(50)), "y\n"])
    path.write_text("".join([header, *rows, *strays, *rows[:2000]]))
    return 22_040, 42


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")
@pytest.mark.parametrize("write", [many_classes, stray_labels])
def test_hard_inputs_finish_and_reopen_in_2_gib_of_address_space(write, tmp_path):
    source, saved = tmp_path / "events.csv", tmp_path / "state"
    events, classes = write(source)
    options = ["--label", "y", "--rule", "auto", "--state", saved]
    assert learn(source, *options, preexec_fn=within_2_gib)["events"] == events
    again = run("learn", source, *options, preexec_fn=within_2_gib)
    assert again.returncode == 0, again.stderr
    assert len(load(saved).labels) == classes


def test_the_strongest_weights_and_the_norm_of_a_sparse_model_are_those_of_all_its_weights():
    model = trained(Perceptron(rules.AROW()), purchases(2000, 30))
    by_class = list(model.weights.values())
    for found, weights in zip(model._strongest(3), by_class, strict=True):
        assert found == dict(sorted(weights.items(), key=lambda item: -abs(item[1]))[:3])
    every = [*model.bias.values(), *(w for weights in by_class for w in weights.values())]
    assert model._norm() == pytest.approx(math.hypot(*every))
