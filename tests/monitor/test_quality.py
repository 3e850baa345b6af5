"""AUC, average precision and the baseline's log loss, against scikit-learn and plain sums."""

import math
from collections import Counter

import numpy as np
import pytest
from river import linear_model, naive_bayes
from sklearn.metrics import average_precision_score, roc_auc_score

from stream_perceptron import AutoPerceptron, Monitor, Perceptron
from stream_perceptron._core.scoring import Ranking, Trainer, sum_rankings
from stream_perceptron.connectors import LateLabels, feed, open_source
from tests.monitor.streams import payments
from tests.monitor.test_monitor import value
from tests.service.events import append, lines, write
from tests.support.cli import jsonl

SHAPES = {
    "calibrated": lambda z, share: 1 / (1 + np.exp(2 - 2 * z) * (1 - share) / share),
    "crowded near 0": lambda z, share: 1e-4 * np.exp(z / 4),
    "crowded far nearer": lambda z, share: 1e-15 * np.exp(z / 2),
    "crowded near 1": lambda z, share: 1 - 1e-6 * np.exp(-z / 2),
    "crowded near a half": lambda z, share: 0.5 + z / 40,
    "overconfident": lambda z, share: 1 / (1 + np.exp(-25 * (z - 2))),
    "five values": lambda z, share: np.clip(np.round(z), 0, 4) / 4,
}


def scikit_learns(labels, probabilities):
    scores = roc_auc_score(labels, probabilities), average_precision_score(labels, probabilities)
    return pytest.approx(scores, abs=0.005)


def scraped(monitor, window):
    return tuple(value(monitor, name, window=window) for name in ("auc", "average_precision"))


@pytest.mark.parametrize("share", [0.5, 0.01, 0.002])
@pytest.mark.parametrize("shape", SHAPES)
def test_any_probabilities_are_ranked_as_scikit_learn_ranks_them(shape, share):
    rng, monitor = np.random.default_rng(0), Monitor(window=15_000)
    labels = rng.random(30_000) < share
    given = SHAPES[shape](rng.normal(2.0 * labels), share)
    for label, p in zip(labels.tolist(), given.tolist(), strict=True):
        monitor.update(label, p > 0.5, {False: 1 - p, True: p})
    assert scraped(monitor, "all") == scikit_learns(labels, given)
    assert scraped(monitor, "recent") == scikit_learns(labels[15_000:], given[15_000:])


@pytest.mark.parametrize(
    "model",
    [Perceptron(), AutoPerceptron(), linear_model.LogisticRegression(), naive_bayes.GaussianNB()],
    ids=str,
)
def test_the_summary_ranks_the_predictions_that_were_written(model, tmp_path):
    samples = [({"risk": e["risk"]}, e["fraud"]) for e in payments(3000, share=0.02)]
    report = feed(model.clone(), samples, predictions=tmp_path / "out")
    served = [line for line in lines(tmp_path / "out") if line["probabilities"]]
    given = [p.get("true", 1 - p["false"]) for p in (line["probabilities"] for line in served)]
    expected = scikit_learns([line["label"] for line in served], given)
    assert (report.auc, report.average_precision) == expected


def test_late_labels_rank_what_was_served_and_not_what_the_model_says_later(tmp_path):
    events = [event | {"id": n} for n, event in enumerate(payments(3000, share=0.2))]
    labels = [{"id": event["id"], "fraud": event.pop("fraud")} for event in events]
    pairs = zip(events[1000:], labels, strict=False)
    records = [*events[:1000], *(record for pair in pairs for record in pair), *labels[2000:]]
    source = open_source(write(tmp_path / "in.jsonl", records), label="fraud", id="id")
    report = feed(Perceptron(), source, late_labels=LateLabels(), predictions=tmp_path / "out")
    served = [line for line in lines(tmp_path / "out") if line["probabilities"]]
    truth = [labels[line["id"]]["fraud"] for line in served]
    given = [line["probabilities"].get("true", 0) for line in served]
    assert (report.auc, report.average_precision) == scikit_learns(truth, given)


def test_the_baseline_answers_the_shares_of_the_labels_so_far():
    monitor, seen, losses = Monitor(window=100), Counter(), []
    for label in np.random.default_rng(0).choice(list("aaaabbc"), 500).tolist():
        losses.append(-math.log((seen[label] + 1) / (seen.total() + 3)))
        seen[label] += 1
        monitor.update(label, "a")
    assert value(monitor, "baseline_log_loss", window="all") == pytest.approx(np.mean(losses))
    recent = value(monitor, "baseline_log_loss", window="recent")
    assert recent == pytest.approx(np.mean(losses[-100:]))


@pytest.mark.parametrize("labels", ["aaa", "abc"])
def test_there_is_no_auc_without_exactly_two_classes(labels):
    report = feed(Perceptron(), [({"x": 1}, y) for y in labels * 9], monitor=(monitor := Monitor()))
    assert (report.auc, report.average_precision) == (None, None)
    assert scraped(monitor, "all") == scraped(monitor, "recent") == (None, None)


def test_a_restart_changes_none_of_the_measures(tmp_path):
    events, scrapes = payments(6000, share=0.1), []
    for name, parts in {"whole": [events], "parts": [events[:2500], events[2500:]]}.items():
        for part in parts:
            append(path := tmp_path / f"{name}.jsonl", jsonl(part))
            source, monitor = open_source(path, label="fraud"), Monitor(window=4000)
            feed(Perceptron(), source, state=tmp_path / name, monitor=monitor)
        samples = [sample for family in monitor.registry.collect() for sample in family.samples]
        scrapes.append([s for s in samples if {"window", "field"} & s.labels.keys()])
    assert scrapes[0] == scrapes[1]
    assert {"stream_perceptron_auc", "stream_perceptron_field_shift"} < {s.name for s in scrapes[0]}


def trained(events, classes):
    trainer = Trainer(Perceptron(classes=classes, scale=True), 1000, keeps_predictions=True)
    for event in events:
        trainer.step(None, {"risk": event["risk"]}, event["fraud"], None)
    return trainer


def test_workers_add_up_even_if_they_disagree_about_the_positive_class():
    events = payments(6000, share=0.1)
    workers = [trained(events[:3000], (False, True)), trained(events[3000:], (True, False))]
    first, second = (worker.tally.packed_ranking() for worker in workers)
    total = Ranking.unpack(sum_rankings([first, second]), ["false", "true"])
    served = [line for worker in workers for line in worker.hand_over_predictions()]
    given = [line["probabilities"]["true"] for line in served]
    expected = scikit_learns([line["label"] for line in served], given)
    assert (total.auc(), total.average_precision()) == expected
    assert sum_rankings([first, second], minus=second) == first


def test_a_model_with_its_classes_the_other_way_round_keeps_the_auc():
    trainer = trained(payments(3000, share=0.1), (False, True))
    before = trainer.tally.ranking().auc(), trainer.tally.recent_quality().auc
    trainer.switch_to(Perceptron(classes=(True, False)), trainer.model._labels())
    after = trainer.tally.ranking().auc(), trainer.tally.recent_quality().auc
    assert after == pytest.approx(before)
    assert min(before) > 0.6  # so that 1 - AUC would not pass for it


@pytest.mark.parametrize("packed", [[1], [10**6, 1], [-1, 1], [30_000, 1, 30_000, 1]])
def test_a_ranking_with_a_bin_that_does_not_exist_is_refused(packed):
    with pytest.raises(ValueError, match="bin"):
        Ranking.unpack({"a": packed}, ["a", "b"])


def test_each_prediction_says_how_many_labelled_events_its_model_had_learned(tmp_path):
    model, samples = Perceptron(), [({"a": 1}, "x"), ({"a": 2}, None), ({"a": 3}, "y")]
    model.learn_one({"a": 0}, "x")
    feed(model, samples * 2, predictions=tmp_path / "out")
    assert [line["model_version"] for line in lines(tmp_path / "out")] == [1, 2, 2, 3, 4, 4]
