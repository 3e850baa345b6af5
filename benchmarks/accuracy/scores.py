"""Predicts, then learns, and scores the answers.

This file imports nothing of the benchmarks, so that another interpreter can run it as a script
on its own version of stream-perceptron.
"""

import json
import math
import pickle
import statistics
import sys
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

Samples = Sequence[tuple[Any, Any]]
LEAST_PROBABILITY = 1e-15


class Score(NamedTuple):
    error: float  # in percent
    log_loss: float
    auc: float  # NaN unless there are two classes


class Record(NamedTuple):
    """How a model did on each event."""

    wrong: list[bool]  # no answer is a mistake
    losses: list[float]  # NaN where the answer does not name the true class at all
    cpu: float  # seconds, in all

    def error(self, first: int = 0) -> float:
        return percent(self.wrong[first:])

    def log_loss(self, first: int = 0) -> float:
        return float(np.nanmean(self.losses[first:]))


def answer(model: Any, samples: Samples, delay: int = 0) -> list[dict[Any, float]]:
    """Each label arrives `delay` events after its event was predicted."""
    answers = []
    for i, (x, _) in enumerate(samples):
        answers.append(model.predict_proba_one(x))
        if i >= delay:
            model.learn_one(*samples[i - delay])
    return answers


def mark(answers: Sequence[dict[Any, float]], labels: Sequence[Any], cpu: float = 0) -> Record:
    pairs = list(zip(answers, labels, strict=True))
    wrong = [not p or max(p, key=p.__getitem__) != y for p, y in pairs]
    losses = [-math.log(max(p[y], LEAST_PROBABILITY)) if y in p else math.nan for p, y in pairs]
    return Record(wrong, losses, cpu)


def record(model: Any, samples: Samples, delay: int = 0) -> Record:
    started = time.process_time()
    answers = answer(model, samples, delay)
    return mark(answers, [y for _, y in samples], time.process_time() - started)


def score(model: Any, samples: Samples, delay: int = 0) -> Score:
    return summarise(answer(model, samples, delay), [y for _, y in samples])


def summarise(answers: Sequence[dict[Any, float]], labels: Sequence[Any]) -> Score:
    area = math.nan
    if len(set(labels)) == 2:
        positive = max(labels)
        chances = [p.get(positive, 0.0) if p else 0.5 for p in answers]
        area = auc(chances, [y == positive for y in labels])
    marked = mark(answers, labels)
    return Score(marked.error(), marked.log_loss(), area)


def auc(chances: Sequence[float], is_positive: Sequence[bool]) -> float:
    """The share of pairs of a positive and a negative that are in order. A tie counts half."""
    values, mask = np.array(chances), np.array(is_positive)
    positives, negatives = values[mask], np.sort(values[~mask])
    below = np.searchsorted(negatives, positives, "left")
    not_above = np.searchsorted(negatives, positives, "right")
    return float((below + not_above).mean() / 2 / len(negatives))


def mistakes(model: Any, samples: Samples) -> list[bool]:
    wrong = []
    for x, y in samples:
        wrong.append(model.predict_one(x) != y)
        model.learn_one(x, y)
    return wrong


def percent(wrong: Sequence[bool]) -> float:
    return 100 * sum(wrong) / len(wrong)


def mean_and_deviation(values: Sequence[float], digits: int) -> str:
    return f"{statistics.fmean(values):.{digits}f} ± {statistics.stdev(values):.{digits}f}"


if __name__ == "__main__":
    from stream_perceptron import AutoPerceptron

    settings, stream, lateness = pickle.load(sys.stdin.buffer)
    print(json.dumps(record(AutoPerceptron(**settings), stream, lateness)))
