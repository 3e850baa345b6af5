"""Predicts, then learns, and scores the answers.

This file imports nothing of the benchmarks, so that another interpreter can run it as a script
on its own version of stream-perceptron.
"""

import json
import math
import pickle
import statistics
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

Samples = Sequence[tuple[Any, Any]]
LEAST_PROBABILITY = 1e-15


class Score(NamedTuple):
    error: float  # in percent
    log_loss: float
    auc: float  # NaN unless there are two classes


def score(model: Any, samples: Samples, delay: int = 0) -> Score:
    """Each label arrives `delay` events after its event was predicted."""
    answers = []
    for i, (x, _) in enumerate(samples):
        answers.append(model.predict_proba_one(x))
        if i >= delay:
            model.learn_one(*samples[i - delay])
    return summarise(answers, [y for _, y in samples])


def summarise(answers: Sequence[dict[Any, float]], labels: Sequence[Any]) -> Score:
    """No answer is a mistake. Log loss counts the answers that name the true class at all."""
    mistakes, losses = 0, []
    for answer, y in zip(answers, labels, strict=True):
        if not answer or max(answer, key=answer.__getitem__) != y:
            mistakes += 1
        if y in answer:
            losses.append(-math.log(max(answer[y], LEAST_PROBABILITY)))
    area = math.nan
    if len(set(labels)) == 2:
        positive = max(labels)
        chances = [answer.get(positive, 0.0) if answer else 0.5 for answer in answers]
        area = auc(chances, [y == positive for y in labels])
    return Score(100 * mistakes / len(labels), statistics.fmean(losses), area)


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
    print(json.dumps(score(AutoPerceptron(**settings), stream, lateness)))
