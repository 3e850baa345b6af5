"""Calls from Python, beside river's and scikit-learn's."""

import dataclasses
import json
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from river import linear_model, multiclass, preprocessing

from stream_perceptron import AutoPerceptron, Perceptron

from . import workloads
from .accuracy import encode, print_table
from .bench import Bench
from .datasets import Dataset, Sample
from .race import HEADER, Lap, race, row

HELD_OUT = 10_000
LINEAR = partial(AutoPerceptron, linear=True)


def one_by_one(new_model: Callable[[], Any], samples: Sequence[Sample]) -> Lap:
    model, mistakes = new_model(), 0
    started, cpu = time.perf_counter(), time.process_time()
    for x, y in samples:
        mistakes += model.predict_one(x) != y
        model.learn_one(x, y)
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
    return Lap(seconds, cpu, 100 * mistakes / len(samples))


def dense_rows(bench: Bench) -> Iterator[list[str]]:
    """Each event has keys of its own, as `json.loads` makes them."""
    events = workloads.dense(bench.size(100_000))
    samples = [(json.loads(json.dumps(x)), y > 0) for x, y in events]

    def scaled() -> Any:
        return preprocessing.StandardScaler() | linear_model.Perceptron()

    for work, ours, peer, theirs in (
        ("Rosenblatt", Perceptron, "river Perceptron", linear_model.Perceptron),
        ("linear", LINEAR, "river StandardScaler, Perceptron", scaled),
        ("auto", AutoPerceptron, "river StandardScaler, Perceptron", scaled),
    ):
        sides = {
            work: partial(one_by_one, ours, samples),
            peer: partial(one_by_one, theirs, samples),
        }
        laps = race(sides, bench.rounds(7))
        yield row(f"dense, {work}", peer, len(samples), laps[work], laps[peer])


def dataset_rows(bench: Bench, whole: Dataset) -> Iterator[list[str]]:
    """We take raw events. river's are encoded before its clock starts, and scaled for `linear`."""
    labels = whole.labels
    binary = len(labels) == 2
    size = bench.size(50_000 if binary else 5_000)
    samples = [(x, y == labels[1] if binary else y) for x, y in whole.samples[:size]]
    dataset = dataclasses.replace(whole, samples=samples)

    def theirs() -> Any:
        model = linear_model.Perceptron()
        return model if binary else multiclass.OneVsRestClassifier(model)

    for work, ours, scale in (("Rosenblatt", Perceptron, False), ("linear", LINEAR, True)):
        encoded = list(zip(encode(dataset, scale=scale), (y for _, y in samples), strict=True))
        peer = "river Perceptron" + ("" if binary else ", one-vs-rest")
        sides = {
            work: partial(one_by_one, partial(ours, text=dataset.text), samples),
            peer: partial(one_by_one, theirs, encoded),
        }
        laps = race(sides, bench.rounds(5))
        title = f"{workloads.TITLES[dataset.name]}, {work}"
        yield row(title, peer, len(samples), laps[work], laps[peer])


def array_row(bench: Bench, title: str, noise: float, shuffle: bool = False) -> list[str]:
    """scikit-learn shuffles by default, which is slower, and not the work that we do."""
    from sklearn.linear_model import Perceptron as SklearnPerceptron

    size = bench.size(2_000_000)
    X, y = workloads.dense_arrays(size + HELD_OUT, noise)

    def lap(learn: Callable[..., Any], predict: Callable[..., Any]) -> Lap:
        started, cpu = time.perf_counter(), time.process_time()
        learn(X[:size], y[:size])
        seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
        return Lap(seconds, cpu, 100 * (predict(X[size:]) != y[size:]).mean())

    def ours() -> Lap:
        model = Perceptron(classes=(-1, 1))
        return lap(model.learn_many, model.predict_many)

    def theirs() -> Lap:
        model = SklearnPerceptron(eta0=2, shuffle=shuffle)
        return lap(partial(model.partial_fit, classes=[-1, 1]), model.predict)

    laps = race({"ours": ours, "theirs": theirs}, bench.rounds(9))
    peer = "scikit-learn `partial_fit`, " + ("shuffling (its default)" if shuffle else "in order")
    return row(f"{title}, `learn_many`", peer, size, laps["ours"], laps["theirs"])


def run(bench: Bench) -> None:
    rows = [*dense_rows(bench)]
    rows += [array_row(bench, "dense", workloads.NOISE, shuffle) for shuffle in (False, True)]
    rows += [array_row(bench, "dense, no noise", 0)]
    for dataset in bench.datasets(*workloads.TITLES):
        rows += dataset_rows(bench, dataset)
    print_table("From Python, per event", HEADER, rows)
