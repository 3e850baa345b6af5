"""What a corrected label does under each rule, and in each member."""

import random

import numpy as np
import pytest

from stream_perceptron import AutoPerceptron, Perceptron
from stream_perceptron._core.scoring.trainer import Trainer
from stream_perceptron._state.waiting import Waiting

from .streams import RULES, blobs, rule_name, saved_member, trained


def corrected(model, events, first_labels, delay):
    """Teaches each event under its first label, and its true one so many events later."""
    trainer, kept = Trainer(model, 10), []
    for i in range(len(events) + delay):
        if i < len(events):
            answer, probabilities, served = trainer.serve(i, events[i][0], None)
            kept.append(Waiting(0, 0, answer=answer, probabilities=probabilities, served=served))
            kept[i].scored = trainer.settle(kept[i], events[i][0], first_labels[i])
        if i >= delay and first_labels[i - delay] != events[i - delay][1]:
            trainer.correct(kept[i - delay], *events[i - delay])
    return model


def with_wrong_labels(model, events, share=0.3):
    rng = random.Random(0)
    # The first events are stored before their fields have places, so no correction can find them.
    first_labels = [y ^ (i >= 20 and rng.random() < share) for i, (_, y) in enumerate(events)]
    return corrected(model, events, first_labels, delay=20)


@pytest.mark.parametrize("rule", RULES, ids=rule_name)
def test_a_rule_learns_the_right_label_on_top_and_counts_the_event_once(rule):
    events = blobs(200, distance=1)
    model = corrected(Perceptron(rule, classes=(0, 1)), events, [0] * 200, delay=0)
    lessons = [(x, label) for x, y in events for label in sorted({0, y})]
    assert model.weights == trained(Perceptron(rule, classes=(0, 1)), lessons).weights
    assert (model._facts()["events"], model.margin_at_most) == (200, None)


def twins(events, **settings):
    """What a model saves that had wrong labels corrected, and one that never had any."""
    blank = AutoPerceptron(classes=(0, 1), **settings)
    return with_wrong_labels(blank.clone(), events)._dump(), trained(blank, events)._dump()


def test_counts_are_as_if_the_labels_had_been_right():
    rng = random.Random(0)
    events = [({"city": f"c{rng.randrange(9)}"}, rng.randrange(2)) for _ in range(300)]
    ours, clean = twins(events)
    assert ours["counts"] == clean["counts"]
    assert saved_member(ours, "bayes") == saved_member(clean, "bayes")


def with_vectors(size):
    rng = np.random.default_rng(0)
    return [({"v": [3 * y, *rng.normal(size=31)]}, y) for y in rng.integers(2, size=size).tolist()]


def test_class_means_are_as_if_the_labels_had_been_right():
    ours, clean = (
        np.frombuffer(saved_member(saved, "class_means:v")["means"]["table"], np.float32)
        for saved in twins(with_vectors(300), vector="v")
    )
    assert ours == pytest.approx(clean, abs=1e-5)


def test_bulk_corrections_of_faded_vectors_leave_the_means_within_bounds():
    events = with_vectors(4000)
    first_labels = [0] * len(events)
    blank = AutoPerceptron(vector="v", linear=True)
    model = corrected(blank, [(x, 1) for x, _ in events[:-5]] + events[-5:], first_labels, 4000)
    means = np.frombuffer(saved_member(model._dump(), "class_means:v")["means"]["table"], "f4")
    assert np.linalg.norm(means.reshape(2, -1), axis=1).max() < 1.001


@pytest.mark.parametrize("name", ["neighbours", "similar:v"])
def test_a_stored_event_changes_its_label(name):
    rng = random.Random(1)
    events = [(x | {k: rng.choice("abcdefgh") for k in "pqrstuw"}, y) for x, y in with_vectors(200)]
    layout = [("stamp", "u8"), ("label", "i4"), ("importance", "f4"), ("values", "i1", 32)]
    ours, clean = (
        np.frombuffer(saved_member(saved, name)["examples"]["table"], layout)["label"].tolist()
        for saved in twins(events, vector="v")
    )
    assert ours[:150] == clean[:150]


def test_the_trees_window_changes_its_labels():
    ours, clean = (saved_member(saved, "trees")["window"] for saved in twins(blobs(200)))
    assert bytes(ours["labels"])[:150] == bytes(clean["labels"])[:150]


@pytest.mark.parametrize("linear", [False, True])
def test_probabilities_are_about_those_of_a_model_that_had_the_right_labels(linear):
    events, held_out = blobs(3000, distance=1), blobs(1000, distance=1, seed=1)

    def log_loss(model):
        return -np.mean([np.log(model.predict_proba_one(x)[y]) for x, y in held_out])

    clean = trained(AutoPerceptron(linear=linear), events)
    ours = with_wrong_labels(AutoPerceptron(linear=linear), events)
    assert log_loss(ours) < 1.05 * log_loss(clean)
