"""Withheld answers, confusions between classes, and the history that a state keeps."""

import random
from collections import Counter

import pytest

from stream_perceptron import AutoPerceptron, Perceptron
from stream_perceptron._core.scoring import Trainer, threshold_table
from stream_perceptron.connectors import feed
from tests.service.events import lines


def samples(count, classes):
    rng = random.Random(0)
    labels = rng.choices(range(classes), k=count)
    return [({"a": y + rng.gauss(0, 0.5)}, f"c{y}") for y in labels]


def trained(classes, **options):
    trainer = Trainer(AutoPerceptron(linear=True), 100, keeps_predictions=True, **options)
    for x, y in samples(1500, classes):
        trainer.step(None, x, y, None)
    return trainer, trainer.hand_over_predictions()


@pytest.mark.parametrize("classes", [2, 5])
def test_the_confidence_table_says_what_a_min_confidence_does(classes):
    trainer, served = trained(classes, min_confidence=0.75)
    answered = [line for line in served if not line.get("abstained")]
    assert all(max(line["probabilities"].values()) >= 0.75 for line in answered)
    assert {line["prediction"] for line in served if line.get("abstained")} == {None}
    [row] = [row for row in trainer.tally.confidence_table(0.75) if row.min_confidence == 0.75]
    assert row.answered == len(answered) / (len(served) - 1)  # the first had no probabilities
    assert row.accuracy == sum(a["prediction"] == a["label"] for a in answered) / len(answered)


def test_withheld_answers_are_still_scored(tmp_path):
    stream, out = samples(300, 3), tmp_path / "out"
    report = feed(Perceptron(), stream, min_confidence=0.9, top_k=1, predictions=out)
    assert report == feed(Perceptron(), stream)
    assert sum(line["prediction"] is None for line in lines(out)) > 100


def test_confusions_and_moments_outlast_a_restore():
    trainer, served = trained(5)
    pairs = [(line["label"], line["prediction"]) for line in served[1:]]
    restored = Trainer(trainer.model, 100).tally
    restored.restore(trainer.tally.dump())
    restored.restore_moments(trainer.tally.dump_moments())
    assert restored.confusions() == Counter(pair for pair in pairs if pair[0] != pair[1])
    assert restored.confidence_table() == trainer.tally.confidence_table()
    assert [moment.labelled for moment in restored.moments] == list(range(100, 1501, 100))
    assert restored.moments[-1].quality.error_rate == trainer.tally.recent_quality().error_rate


@pytest.mark.parametrize("threshold", [0.15, 0.5, 1 - 1e-12])
def test_the_threshold_in_force_has_one_row(threshold):
    rows = threshold_table(trained(2)[0].tally.ranking(), threshold)
    assert [row.threshold for row in rows].count(threshold) == 1


def test_a_field_keeps_its_usual_value_through_a_long_fault_and_is_clear_after_it():
    trainer, rng = Trainer(Perceptron(), 100), random.Random(0)
    found = []
    for scale, count in [(1, 5000), (100, 40_000), (1, 3000)]:
        for _ in range(count):
            trainer.step(None, {"amount": scale * rng.gauss(50, 10)}, None, None)
        found += trainer.tally.fields.health()
    assert [health.usual_median for health in found] == [pytest.approx(50, abs=5)] * 3
    assert (found[1].median > 4000, found[2].shift < 0.5) == (True, True)
