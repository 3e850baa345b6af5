"""Streams that trouble a linear model: pairs, codes, a rare class and a flip."""

import statistics
from typing import Any

import numpy as np

from stream_perceptron import AutoPerceptron

from ..datasets import Sample, shuffled
from .scores import Samples, mean_and_deviation, mistakes, percent, score
from .study import Study
from .tables import print_table

CLICKS = 60_000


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
