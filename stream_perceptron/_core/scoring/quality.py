"""The measures by which predictions are judged, and their baselines."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from .trainer import Ranking, Window

THRESHOLDS = (
    *(float(f"{digit}e{power}") for power in range(-9, -1) for digit in (1, 2, 5)),
    *(0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99),
)
MOST_THRESHOLDS = 17  # down to 0.001 for probabilities that reach 0.99


class Quality(NamedTuple):
    """None where there is nothing to go by."""

    error_rate: float | None
    majority: float | None  # the error rate of always answering the majority class
    last_label: float | None  # the error rate of repeating the last label
    log_loss: float | None
    baseline_log_loss: float | None
    auc: float | None
    average_precision: float | None


class AtThreshold(NamedTuple):
    threshold: float
    flagged: float  # the share of all events
    precision: float
    recall: float


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def quality(
    counts: Counter[str], ranking: Ranking | None, baseline_log_loss: float | None
) -> Quality:
    labelled = counts["labelled"]
    return Quality(
        error_rate=share(counts["mistakes"], labelled),
        majority=share(counts["baseline/majority"], labelled),
        last_label=share(counts["baseline/last_label"], labelled),
        log_loss=share(counts["loss"], counts["with_loss"]),
        baseline_log_loss=baseline_log_loss,
        auc=ranking.auc() if ranking else None,
        average_precision=ranking.average_precision() if ranking else None,
    )


def lifetime_quality(counts: Counter[str], ranking: Ranking) -> Quality:
    by_class = [n for key, n in counts.items() if key.startswith("class_labelled/") and n]
    return quality(counts, ranking, share(loss_of_shares(by_class), sum(by_class)))


def loss_of_shares(by_class: Sequence[int]) -> float:
    """The summed log loss of answering (labels of the class + 1) / (labels + classes) each time.

    The product of those answers is the same in any order, so the final counts are enough.
    """
    classes = max(len(by_class), 2)
    orders = math.fsum(math.lgamma(count + 1) for count in by_class)
    return math.lgamma(sum(by_class) + classes) - math.lgamma(classes) - orders


def threshold_table(ranking: Ranking) -> list[AtThreshold]:
    """What flagging from each threshold up would have done, where it flags some and not all."""
    events = ranking.negatives + ranking.positives
    if not (ranking.negatives and ranking.positives):
        return []
    rows: list[AtThreshold] = []
    for threshold in reversed(THRESHOLDS):
        negatives, positives = ranking.at_or_above(threshold)
        if flagged := negatives + positives:
            recall = positives / ranking.positives
            rows.append(AtThreshold(threshold, flagged / events, positives / flagged, recall))
        if flagged == events or len(rows) == MOST_THRESHOLDS:
            break
    return rows[::-1]


class Moment:
    """A copy of the window as it once stood. Its quality is worked out when first read."""

    def __init__(self, time: float, labelled: int, window: Window, has_two_classes: bool) -> None:
        self.time, self.labelled = time, labelled
        self._window, self._has_two_classes = window, has_two_classes

    @cached_property
    def quality(self) -> Quality:
        ranking = self._window.ranking() if self._has_two_classes else None
        return quality(self._window.counts(), ranking, None)
