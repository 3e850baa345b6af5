import copy
import datetime
import pickle
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from stream_perceptron import AutoPerceptron, Perceptron, load, rules, save
from stream_perceptron._model import internals
from tests.model.streams import MODELS, blobs, mistakes, state, trained
from tests.model.subclasses import Preset, Squared

# By name: a pickle that the first release made, the events that it went on to predict and learn,
# its probabilities for them, and its weights at the end.
RELEASED = pickle.loads((Path(__file__).parent / "fixtures/format-1.pickle").read_bytes())
EVENTS = [(x | {"id": f"u{i % 7}", "n": f"{i % 5}"}, y) for i, (x, y) in enumerate(blobs(200))]
CHANGES = {
    "threshold": 0.99,
    "class_weight": {1: 5},
    "classes": (0, 1, 2),
    "ignore": ["a"],
    "numeric": "n",
    "cross": [("a", "id")],
    "max_features": 3,
    "max_memory": 2**25,
    "forget_after": 3,
}
every_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)


def copies(model, folder):
    save(model, folder / "model")
    return [
        copy.deepcopy(model),
        copy.copy(model),
        pickle.loads(pickle.dumps(model)),
        model.clone(include_attributes=True),
        load(folder / "model"),
    ]


def answers(model):
    """Predicts and learns in turn."""
    found = []
    for x, y in EVENTS[100:]:
        found.append((model.predict_one(x), model.predict_proba_one(x)))
        model.learn_one(x, y)
    return found


@pytest.mark.parametrize("name", RELEASED)
def test_released_pickle_goes_on_as_it_would_have(name):
    pickled, events, expected, weights = RELEASED[name]
    model = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    assert model.note == "an attribute of the user's"
    for (x, y), probabilities in zip(events, expected, strict=True):
        assert model.predict_proba_one(x) == probabilities
        model.learn_one(x, y)
    assert model.weights == weights
    model.ignore = "amount"
    assert model.clone().ignore == "amount"


@pytest.mark.parametrize(("name", "value"), CHANGES.items())
@every_model
def test_assigned_setting_runs_and_every_copy_answers_as_the_original(make, name, value, tmp_path):
    model = trained(make(), EVENTS[:100])
    setattr(model, name, value)
    assert getattr(model, name) == value
    twins = copies(model, tmp_path)
    expected = answers(model)
    assert all(answers(twin) == expected for twin in twins)


# A third class that is not there from the start splits the weights that two classes share.
@pytest.mark.parametrize(("name", "value"), (CHANGES | {"classes": (0, 1)}).items())
@every_model
def test_setting_changed_before_any_event_is_as_if_given_at_the_start(make, name, value):
    model = make()
    model.mutate({name: value})
    assert state(trained(model, EVENTS)) == state(trained(make(**{name: value}), EVENTS))


@every_model
def test_change_keeps_what_was_learned_and_can_be_undone(make, tmp_path):
    model = trained(make(text="id"), EVENTS[:100])
    twin = copy.deepcopy(model)
    model.mutate({"threshold": 0.9, "ignore": ["a", "id"], "cross": [("b", "n")]})
    assert model.weights == twin.weights
    assert model.score_one({"a": 5, "id": "u1"}) == model.score_one({})
    expected = answers(twin)
    for same in [*copies(model, tmp_path), model]:
        same.mutate({"threshold": None, "ignore": None, "cross": None})
        assert answers(same) == expected
    assert model.clone().text == "id"


def test_lists_given_or_read_back_are_not_the_models_own():
    ignore, weights, cross = ["a"], {1: 2}, [["a", "b"]]
    model = Perceptron(ignore=ignore, class_weight=weights, cross=cross)
    before = state(model)
    ignore.append("b"), weights.clear(), cross[0].append("c"), model.ignore.append("c")
    assert model.ignore == ["a"]
    assert state(model) == before


def test_fields_may_be_given_as_any_collection():
    for fields in (pd.Index(["a", "b"]), {"a": 0, "b": 0}.keys(), iter("ab"), np.array(["a", "b"])):
        model = copy.deepcopy(Perceptron(ignore=fields))
        assert not trained(model, blobs(5)).weights


@pytest.mark.parametrize(
    "change",
    [
        {"rule": rules.AROW()},
        {"scale": True},
        {"text": "id"},
        {"seed": 4},
        {"classes": (0, 2, 3)},
        {"threshold": 7},
        {"max_memory": 10},
        {"cross": ["a", "b"]},
        {"nonsense": 1},
    ],
    ids=str,
)
def test_what_cannot_change_is_refused_by_name_and_nothing_changes(change):
    model = trained(Perceptron(), EVENTS)
    before, (name,) = state(model), change
    with pytest.raises(ValueError, match=name):
        model.mutate({"ignore": "a"} | change)
    assert state(model) == before


@every_model
def test_two_classes_may_change_sides_and_keep_what_was_learned(make):
    events = [(x | {"v": [x["b"], 1.0]}, y) for x, y in blobs(700, distance=1)]
    model = trained(make(classes=(0, 1), vector="v"), events[:500])
    twin = copy.deepcopy(model)
    twin.classes = (1, 0)
    assert twin.labels == [1, 0]
    # The scale is brought up to date, which moves a few numbers into the next band.
    assert np.median([abs(twin.score_one(x) + model.score_one(x)) for x, _ in events[500:]]) < 1e-3
    assert mistakes(twin, events[500:]) == pytest.approx(mistakes(model, events[500:]), abs=3)


def test_assigning_a_rule_is_refused_unless_it_is_the_same():
    model = Perceptron()
    model.rule = rules.Rosenblatt(1)
    with pytest.raises(ValueError, match="rule= cannot change"):
        model.rule = rules.AROW()
    with pytest.raises(ValueError, match="linear= cannot change"):
        AutoPerceptron().linear = True


def test_threshold_is_refused_for_a_model_that_has_met_three_classes():
    with pytest.raises(ValueError, match="two classes"):
        trained(Perceptron(), blobs(30, classes=3)).threshold = 0.9


def test_changes_are_listed_and_other_spellings_are_none():
    model = Perceptron(classes=(0, 1), ignore="a", cross=[("a", "b")], class_weight={1: 2})
    same = {"classes": ["0", "1"], "ignore": ["a"], "cross": [["b", "a"]], "class_weight": {"1": 2}}
    assert internals.change_settings(model, same | {"seed": 0, "init": "zeros"}) == []
    assert internals.change_settings(model, {"threshold": 0.2, "ignore": None}) == [
        "threshold= changes from none to 0.2",
        "ignore= changes from ['a'] to none",
    ]
    with pytest.raises(ValueError, match="linear= does not apply"):
        internals.change_settings(model, {"linear": True})


@pytest.mark.parametrize("make", [lambda: Squared("b"), lambda: Preset(0.3)])
def test_subclass_is_copied_with_its_own_attributes_and_assigned_settings(make):
    model = trained(make(), EVENTS[:100])
    model.class_weight = "balanced"
    assert state(trained(model.clone(), EVENTS)) != state(trained(make(), EVENTS))
    twins = [copy.deepcopy(model), model.clone(include_attributes=True)]
    expected = answers(model)
    assert all(type(twin) is type(model) and answers(twin) == expected for twin in twins)


def test_load_says_so_only_if_a_subclass_had_methods_of_its_own(tmp_path, caplog):
    save(trained(Preset(0.3), blobs(9)), tmp_path / "preset")
    assert load(tmp_path / "preset").threshold == 0.3
    assert not caplog.messages
    save(trained(Squared(), blobs(9)), tmp_path / "squared")
    load(tmp_path / "squared")
    (warning,) = caplog.messages
    assert "tests.model.subclasses.Squared" in warning


def test_subclass_sees_the_rows_of_a_numeric_frame():
    rows, labels = zip(*blobs(50), strict=True)
    model, twin = Squared(), trained(Squared(), blobs(50))
    model.learn_many(pd.DataFrame(rows), labels)
    assert model.weights == twin.weights
    assert list(model.predict_many(pd.DataFrame(rows))) == [twin.predict_one(x) for x in rows]


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
@pytest.mark.parametrize("make", [Perceptron, AutoPerceptron])
def test_ctrl_c_inside_learn_one_is_a_keyboard_interrupt_and_leaves_whole_events(make):
    day = datetime.date(2020, 1, 1)

    def event(i):
        dates = [day + datetime.timedelta(days=(i + k) % 900) for k in range(5)]
        return {"on": dates[0], "all": dates, "n": np.float32(i % 9), np.int64(i % 3): 1}, i % 2

    model = make(forget_after=50)
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for _ in range(60):
            with pytest.raises(KeyboardInterrupt):  # noqa: PT012
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.0003)
                while True:
                    model.learn_one(*event(model._facts()["events"]))
    finally:
        signal.signal(signal.SIGVTALRM, previous)
    calm = trained(make(forget_after=50), map(event, range(model._facts()["events"])))
    assert state(model) == state(calm)
