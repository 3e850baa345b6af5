"""Streams that trouble a linear model: late labels, pairs, codes, a rare class and a flip."""

import json
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from stream_perceptron import AutoPerceptron
from stream_perceptron.connectors import LateLabels, feed, open_source

from ..datasets import Dataset, Sample, shuffled
from .rivals import settings_for
from .scores import Samples, Score, mean_and_deviation, mistakes, percent, score, summarise
from .study import Study
from .tables import print_table

CLICKS = 60_000


def records_with_late_labels(samples: Samples, delay: int) -> Iterator[dict[str, Any]]:
    for i, (x, _) in enumerate(samples):
        yield x | {"event_id": i}
        if i >= delay:
            yield {"event_id": i - delay, "y": str(samples[i - delay][1])}


def score_served(dataset: Dataset, delay: int) -> Score:
    """Through the real loop, which joins each label to its event by an id."""
    model = AutoPerceptron(**settings_for(dataset))
    with tempfile.TemporaryDirectory() as folder:
        events, predictions = Path(folder, "events.jsonl"), Path(folder, "predictions.jsonl")
        records = records_with_late_labels(dataset.samples, delay)
        events.write_text("".join(json.dumps(record) + "\n" for record in records))
        source = open_source(events, label="y", id="event_id")
        feed(model, source, late_labels=LateLabels(), predictions=predictions)
        lines = predictions.read_text().splitlines()
    answers = [json.loads(line)["probabilities"] for line in lines]
    return summarise(answers, [str(y) for _, y in dataset.samples])


def late_labels(study: Study) -> None:
    rows = []
    for name, delay in (("elec", 336), ("occupancy", 100), ("outdoor", 100)):
        for dataset in study.datasets(name):
            served = score_served(dataset, delay)
            rows.append([name, str(delay), f"{served.error:.2f}", f"{served.log_loss:.3f}"])
    print_table("Late labels", ["set", "events late", "error, %", "log loss"], rows)


def clicks(idle_fields: int) -> list[Sample]:
    """About 5% click, at odds that are drawn for each pair of an ad and a site."""
    random = np.random.default_rng(0)
    chances = 1 / (1 + np.exp(3.45 - random.normal(0, 1.1, size=(15, 40))))
    samples = []
    for ad, site in random.integers((15, 40), size=(CLICKS, 2)):
        x = {"ad": f"a{ad}", "site": f"s{site}"}
        x |= {f"idle{i}": f"v{random.integers(3 + 5 * i)}" for i in range(idle_fields)}
        samples.append((x, bool(random.random() < chances[ad, site])))
    return samples


def pairs(study: Study) -> None:
    rows = []
    for idle_fields in (1, 8):
        samples = clicks(idle_fields)
        by_hand = [(x | {"pair": f"{x['ad']} {x['site']}"}, y) for x, y in samples]
        hand_made = score(AutoPerceptron(), by_hand).auc
        told = score(AutoPerceptron(cross=[("ad", "site")]), samples).auc
        untold = score(AutoPerceptron(), samples).auc
        linear = score(AutoPerceptron(linear=True), samples).auc
        rows.append(
            [str(2 + idle_fields), *(f"{v:.3f}" for v in (hand_made, told, untold, linear))]
        )
    header = ["fields", "crossed by hand", "`cross=`", "untold", "untold, `linear=True`"]
    print_table("AUC on clicks that depend on a pair", header, rows)


def codes(study: Study) -> None:
    for dataset in study.datasets("amazon_access"):
        areas = study.ours(dataset).auc, score(AutoPerceptron(), dataset.samples).auc
        rows = [[dataset.name, *(f"{area:.3f}" for area in areas)]]
        print_table("AUC on numbers that are codes", ["set", "declared", "undeclared"], rows)


def balanced_accuracy(model: Any, samples: Samples) -> float:
    by_label: dict[Any, list[bool]] = {}
    for (_, y), wrong in zip(samples, mistakes(model, samples), strict=True):
        by_label.setdefault(y, []).append(wrong)
    return 1 - statistics.fmean(map(statistics.fmean, by_label.values()))


def rare_class(study: Study) -> None:
    for dataset in study.datasets("mammography"):
        orders = [shuffled(dataset.samples, seed) for seed in range(5)]
        rows = []
        for weight in (None, "balanced"):
            values = [balanced_accuracy(AutoPerceptron(class_weight=weight), s) for s in orders]
            rows.append([repr(weight), mean_and_deviation(values, digits=3)])
        print_table("mammography, over five shuffles", ["class_weight", "balanced accuracy"], rows)


def flipped_labels(study: Study) -> None:
    for dataset in study.datasets("adult"):
        other = dict(zip(dataset.labels, reversed(dataset.labels), strict=True))
        earlier, later = dataset.samples[:-4000], dataset.samples[-4000:]
        model, learned, rows = AutoPerceptron(), 0, []
        for length in (2_000, 20_000, 200_000, 1_000_000):
            for i in range(learned, length):
                model.learn_one(*earlier[i % len(earlier)])
            learned = length
            kept, flipped = (
                percent(mistakes(model.clone(include_attributes=True), samples)[2000:])
                for samples in (later, [(x, other[y]) for x, y in later])
            )
            rows.append([f"{length:,}", f"{kept:.2f}", f"{flipped:.2f}", f"{flipped - kept:+.2f}"])
        print_table(
            "Error on adult, 2,000 to 4,000 events after its labels flip",
            ["events before", "not flipped", "flipped", "points"],
            rows,
        )
