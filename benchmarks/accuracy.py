"""Accuracy beside river and Vowpal Wabbit: predict, then learn, in one pass and the same order."""

import argparse
import math
import re
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from river import linear_model, multiclass, preprocessing

from stream_perceptron import AutoPerceptron, Perceptron, rules

from .datasets import BUNDLED, Dataset, Sample, load, shuffled

SETS = (*BUNDLED, "elec", "adult", "bank-full", "mammography", "letter", "SMS")
PEERS = ("Perceptron", "Logistic", "PA", "ALMA", "Softmax", "Vowpal Wabbit")
RULES = (rules.Rosenblatt(), rules.Reflection(), rules.PassiveAggressive(), rules.AROW())
# One pass without bias or scaling: the set, random orders, source, and mistake rates in percent.
PUBLISHED = (
    ("svmguide3", 20, "LIBOL manual, table 3", "33.2 ± 1.2", "31.8 ± 1.3"),
    ("a1a", 10, "SOL README", "22.87 ± 0.54", "22.41 ± 0.97"),
)


@dataclass(frozen=True)
class Score:
    error: float  # in percent
    log_loss: float = math.nan


def mistakes(model: Any, samples: Iterable[Sample]) -> list[bool]:
    wrong = []
    for x, y in samples:
        wrong.append(model.predict_one(x) != y)
        model.learn_one(x, y)
    return wrong


def percent(wrong: Sequence[bool]) -> float:
    return 100 * sum(wrong) / len(wrong)


def score(model: Any, samples: Sequence[Sample]) -> Score:
    """With log loss, which counts from when the model has met the label."""
    wrong, losses = [], []
    for x, y in samples:
        wrong.append(model.predict_one(x) != y)
        if (probability := model.predict_proba_one(x).get(y)) is not None:
            losses.append(-math.log(max(probability, 1e-15)))
        model.learn_one(x, y)
    return Score(percent(wrong), statistics.fmean(losses))


def encode(dataset: Dataset, *, scale: bool) -> Iterator[dict[str, float]]:
    """What the peers need: one-hot categories, word tokens and, for river, standard numbers."""
    scaler = preprocessing.StandardScaler()
    for x, _ in dataset.samples:
        features = {k: v for k, v in x.items() if not isinstance(v, str)}
        if scale:
            scaler.learn_one(features)  # before the prediction, which favours the peers
            features = scaler.transform_one(features)
        for key, value in x.items():
            if key == dataset.text:
                features |= dict.fromkeys(re.findall(r"\w+", value.lower()), 1.0)
            elif isinstance(value, str):
                features[f"{key}={value}"] = 1.0
        yield features


def river_scores(dataset: Dataset) -> dict[str, Score]:
    labels = dataset.labels
    binary = len(labels) == 2
    targets = [y == labels[1] if binary else y for _, y in dataset.samples]
    samples = list(zip(encode(dataset, scale=True), targets, strict=True))
    models: dict[str, Any] = {
        "Perceptron": linear_model.Perceptron(),
        "Logistic": linear_model.LogisticRegression(),
        "PA": linear_model.PAClassifier(C=0.01, mode=1),
        "ALMA": linear_model.ALMAClassifier(),
    }
    if not binary:
        models = {name: multiclass.OneVsRestClassifier(model) for name, model in models.items()}
        models["Softmax"] = linear_model.SoftmaxRegression()
    return {
        name: score(model, samples)
        if binary and name == "Logistic"
        else Score(percent(mistakes(model, samples)))
        for name, model in models.items()
    }


def vowpal_wabbit_score(dataset: Dataset) -> Score:
    from vowpalwabbit import Workspace

    labels = dataset.labels
    many = len(labels) > 2
    model = Workspace(f"--quiet --loss_function logistic {f'--oaa {len(labels)}' if many else ''}")
    wrong = []
    for x, (_, y) in zip(encode(dataset, scale=False), dataset.samples, strict=True):
        line = "| " + " ".join(f"f{re.sub(r'[ :|]', '_', k)}:{v}" for k, v in x.items())
        target = labels.index(y) + 1 if many else 2 * labels.index(y) - 1
        answer = model.predict(line)
        wrong.append(answer != target if many else (answer > 0) != (target > 0))
        model.learn(f"{target} {line}")
    model.finish()
    return Score(percent(wrong))


def peer_scores(dataset: Dataset) -> dict[str, Score]:
    return river_scores(dataset) | {"Vowpal Wabbit": vowpal_wabbit_score(dataset)}


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"## {title}\n")
    for row in (header, ["---", *["---:"] * (len(header) - 1)], *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def compare_with_peers(datasets: Sequence[Dataset]) -> None:
    errors, error_ratios, losses, loss_ratios = [], [], [], []
    for dataset in datasets:
        ours, peers = (
            score(AutoPerceptron(text=dataset.text), dataset.samples),
            peer_scores(dataset),
        )
        error_ratios.append(ours.error / min(peer.error for peer in peers.values()))
        cells = [f"{peers[name].error:.2f}" if name in peers else "" for name in PEERS]
        errors.append([dataset.name, *cells, f"{ours.error:.2f}", f"{error_ratios[-1]:.2f}"])
        if len(dataset.labels) == 2:
            theirs = peers["Logistic"].log_loss
            loss_ratios.append(ours.log_loss / theirs)
            plain = [Perceptron(rule, scale=True, text=dataset.text) for rule in RULES]
            figures = [theirs, *(score(model, dataset.samples).log_loss for model in plain)]
            cells = [f"{figure:.4f}" for figure in (*figures, ours.log_loss)]
            losses.append([dataset.name, *cells, f"{loss_ratios[-1]:.2f}"])
    for rows, ratios in ((errors, error_ratios), (losses, loss_ratios)):
        mean = statistics.geometric_mean(ratios)
        rows.append(["geometric mean", *[""] * (len(rows[0]) - 2), f"{mean:.2f}"])
    print_table(
        "Error, in percent",
        ["set", *(f"river {n}" for n in PEERS[:-1]), PEERS[-1], "AutoPerceptron", "÷ best peer"],
        errors,
    )
    names = [f"{type(rule).__name__}, scaled" for rule in RULES]
    print_table("Log loss", ["set", "river Logistic", *names, "AutoPerceptron", "÷ river"], losses)


def mean_and_deviation(measure: Callable[[int], float], seeds: int, digits: int) -> str:
    values = [measure(seed) for seed in range(seeds)]
    return f"{statistics.fmean(values):.{digits}f} ± {statistics.stdev(values):.{digits}f}"


def balanced_accuracy(model: Any, samples: Sequence[Sample]) -> float:
    by_label: dict[Any, list[bool]] = {}
    for (_, y), wrong in zip(samples, mistakes(model, samples), strict=True):
        by_label.setdefault(y, []).append(wrong)
    return 1 - statistics.fmean(map(statistics.fmean, by_label.values()))


def compare_class_weights(dataset: Dataset) -> None:
    def row(class_weight: Any) -> list[str]:
        def measure(seed: int) -> float:
            model = AutoPerceptron(class_weight=class_weight)
            return balanced_accuracy(model, shuffled(dataset.samples, seed))

        return [repr(class_weight), mean_and_deviation(measure, seeds=5, digits=3)]

    print_table(
        f"AutoPerceptron on {dataset.name}, over five shuffles",
        ["class_weight", "balanced accuracy"],
        [row(None), row("balanced")],
    )


def flip_labels(dataset: Dataset) -> None:
    other = dict(zip(dataset.labels, reversed(dataset.labels), strict=True))
    earlier, later = dataset.samples[:-4000], dataset.samples[-4000:]
    rows = []
    for length in (2_000, 20_000, 200_000, 1_000_000):
        model = AutoPerceptron()
        for i in range(length):
            model.learn_one(*earlier[i % len(earlier)])
        kept, flipped = (
            percent(mistakes(model.clone(include_attributes=True), samples)[2000:])
            for samples in (later, [(x, other[y]) for x, y in later])
        )
        rows.append([f"{length:,}", f"{kept:.2f}", f"{flipped:.2f}", f"{flipped - kept:+.2f}"])
    print_table(
        f"AutoPerceptron's error on {dataset.name}, 2,000 to 4,000 events after the labels flip",
        ["events before", "not flipped", "flipped", "points"],
        rows,
    )


def compare_with_published(data: Path | None) -> None:
    def rate(rule: rules.Rule, samples: list[Sample], orders: int) -> str:
        def measure(seed: int) -> float:
            model = Perceptron(rule, classes=(-1, 1), fit_bias=False)
            return percent(mistakes(model, shuffled(samples, seed)))

        return mean_and_deviation(measure, orders, digits=2)

    rows = []
    for name, orders, source, perceptron, passive_aggressive in PUBLISHED:
        if dataset := load(name, data):
            # The published PA is the one without a cap on its step.
            for title, rule, figure in (
                ("perceptron", rules.Rosenblatt(), perceptron),
                ("PA", rules.PassiveAggressive(C=1e12), passive_aggressive),
            ):
                ours = rate(rule, dataset.samples, orders)
                rows.append([name, title, str(orders), source, figure, ours])
    if rows:
        header = ["set", "rule", "orders", "source", "published", "ours"]
        print_table("Published mistake rates, in percent", header, rows)


def run(data: Path | None) -> None:
    """Prints Markdown tables. Without `data`, only river's own sets are run."""
    datasets = {name: dataset for name in SETS if (dataset := load(name, data))}
    if missing := [name for name in SETS if name not in datasets]:
        print(f"Skipped, for want of their files under --data: {', '.join(missing)}.\n")
    compare_with_peers(list(datasets.values()))
    if "mammography" in datasets:
        compare_class_weights(datasets["mammography"])
    if "adult" in datasets:
        flip_labels(datasets["adult"])
    compare_with_published(data)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR", help="the folder of data files")
    run(parser.parse_args().data)
