"""LightGBM, refitted on all past events whenever they have grown by a quarter."""

import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..datasets import Dataset
from .encoding import typed_events
from .scores import LEAST_PROBABILITY, Record

FIRST_FIT = 200  # labelled events
GROWTH = 1.25
HELD_OUT = 0.15  # the newest share of the events, on which the careful variant stops early
VARIANTS = ("defaults", "careful")


def as_matrix(dataset: Dataset) -> tuple[NDArray[np.float64], list[int]]:
    """The events as rows, and the columns that hold categories, numbered as they first came."""
    events = list(typed_events(dataset))
    columns = {key: i for i, key in enumerate(dict.fromkeys(key for x in events for key in x))}
    matrix = np.full((len(events), len(columns)), np.nan)
    codes: dict[str, dict[str, int]] = {}
    for row, x in zip(matrix, events, strict=True):
        for key, value in x.items():
            if isinstance(value, str):
                known = codes.setdefault(key, {})
                row[columns[key]] = known.setdefault(value, len(known))
            else:
                row[columns[key]] = value
    return matrix, [columns[key] for key in codes]


def fit(X: NDArray[Any], y: NDArray[Any], categories: list[int], variant: str) -> Any:
    import lightgbm

    def rows(part: slice) -> Any:
        return lightgbm.Dataset(X[part], y[part], categorical_feature=categories)

    classes = int(y.max()) + 1
    settings: dict[str, Any] = {"num_threads": 1, "verbose": -1, "objective": "binary"}
    if classes > 2:
        settings |= {"objective": "multiclass", "num_class": classes}
    rounds = 100
    if variant == "careful":
        settings |= {"lambda_l2": 1, "feature_fraction": 0.8}
        cut = int(len(y) * (1 - HELD_OUT))
        rounds = lightgbm.train(
            settings,
            rows(slice(cut)),
            num_boost_round=1000,
            valid_sets=[rows(slice(cut, None))],
            callbacks=[lightgbm.early_stopping(20, verbose=False)],
        ).best_iteration
    return lightgbm.train(settings, rows(slice(None)), num_boost_round=max(rounds, 1))


def periods(events: int, delay: int) -> Iterator[tuple[int, slice]]:
    """For each refit, the number of labels that it has and the events that it answers."""
    labelled = FIRST_FIT
    while labelled + delay < events:
        later = math.ceil(labelled * GROWTH)
        yield labelled, slice(labelled + delay, later + delay)
        labelled = later


def refitted(dataset: Dataset, delay: int, variant: str) -> Record:
    """Its record is blank for the events before the first fit."""
    X, categories = as_matrix(dataset)
    numbers: dict[Any, int] = {}
    y = np.array([numbers.setdefault(label, len(numbers)) for _, label in dataset.samples])
    wrong, losses = np.ones(len(y)), np.full(len(y), np.nan)
    started = time.process_time()
    for labelled, period in periods(len(y), delay):
        chances = fit(X[:labelled], y[:labelled], categories, variant).predict(X[period])
        if chances.ndim == 1:
            chances = np.column_stack([1 - chances, chances])
        truth, known = y[period], y[:labelled].max()
        of_truth = chances[np.arange(len(truth)), np.minimum(truth, known)]
        wrong[period] = chances.argmax(axis=1) != truth
        losses[period] = np.where(
            truth <= known, -np.log(np.maximum(of_truth, LEAST_PROBABILITY)), np.nan
        )
    return Record(wrong.tolist(), losses.tolist(), time.process_time() - started)
