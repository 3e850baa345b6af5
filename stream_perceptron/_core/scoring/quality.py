"""The measures by which predictions are judged, and their baselines."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from .trainer import Ranking

THRESHOLDS = (
    *(float(f"{digit}e{power}") for power in range(-9, -1) for digit in (1, 2, 5)),
    *(0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99),
)
MOST_THRESHOLDS = 17  # down to 0.001 for probabilities that reach 0.99
CONFIDENCES = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)

# How the names of some counts and rankings start.
RETRACTED = "retracted/"  # what corrections took back
UNSEEN = "unseen/"  # the unlabelled events that labelled ones stand for
COMPARED = "compared/"  # another model's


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


class AtConfidence(NamedTuple):
    min_confidence: float
    answered: float  # the share of all events
    accuracy: float | None  # on those


def final_counts(counts: Counter[str]) -> Counter[str]:
    """With each corrected event counted once, under its final label."""
    final = Counter({key: n for key, n in counts.items() if not key.startswith(RETRACTED)})
    final.subtract(part_of(counts, RETRACTED))
    return final


def estimated_counts(counts: Counter[str]) -> Counter[str]:
    """The final counts as they would be if every label were seen. Rates are made of these."""
    final = final_counts(counts)
    estimated = Counter({key: n for key, n in final.items() if not key.startswith(UNSEEN)})
    # Until a label comes that was asked for, the others are all there is to go by.
    if final["labelled"] + final[f"{UNSEEN}labelled"] > 0:
        estimated.update(part_of(final, UNSEEN))
    return estimated


def part_of(counts: Counter[str], prefix: str) -> Counter[str]:
    return Counter({k.removeprefix(prefix): n for k, n in counts.items() if k.startswith(prefix)})


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def quality(
    counts: Counter[str], ranking: Ranking | None, baseline_log_loss: float | None
) -> Quality:
    counts = estimated_counts(counts)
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
    by_class = [n for n in part_of(estimated_counts(counts), "class_labelled/").values() if n > 0]
    return quality(counts, ranking, share(loss_of_shares(by_class), sum(by_class)))


def compared_quality(counts: Counter[str], ranking: Ranking) -> Quality | None:
    """That of the compared model, if there is one. `counts` are ours, and the ranking is its."""
    its = part_of(counts, COMPARED)
    if not its:
        return None
    found = lifetime_quality(its, ranking)
    if its["probabilities"]:
        return found
    return found._replace(log_loss=None, auc=None, average_precision=None)  # it gave only labels


def loss_of_shares(by_class: Sequence[int]) -> float:
    """The summed log loss of answering (labels of the class + 1) / (labels + classes) each time.

    The product of those answers is the same in any order, so the final counts are enough.
    """
    classes = max(len(by_class), 2)
    orders = math.fsum(math.lgamma(count + 1) for count in by_class)
    return math.lgamma(sum(by_class) + classes) - math.lgamma(classes) - orders


def threshold_table(ranking: Ranking, also: float | None = None) -> list[AtThreshold]:
    """What flagging from each threshold up would have done, where it flags some and not all.

    `also` is a threshold that has a row in any case.
    """
    events = ranking.negatives + ranking.positives
    if not (ranking.negatives and ranking.positives):
        return []

    def row_at(threshold: float) -> AtThreshold:
        negatives, positives = ranking.at_or_above(threshold)
        flagged, recall = negatives + positives, positives / ranking.positives
        return AtThreshold(threshold, flagged / events, share(positives, flagged) or 0.0, recall)

    rows: set[AtThreshold] = set()
    for row in map(row_at, reversed(THRESHOLDS)):
        if row.flagged:
            rows.add(row)
        if row.flagged == 1 or len(rows) == MOST_THRESHOLDS:
            break
    return sorted(rows if also is None else rows | {row_at(also)})


def confidence_table(by_confidence: Ranking, also: float | None) -> list[AtConfidence]:
    """In the ranking, a right answer is a positive. `also` is one more row."""
    events = by_confidence.negatives + by_confidence.positives
    if events <= 0:
        return []
    rows = []
    for least in sorted({*CONFIDENCES} if also is None else {*CONFIDENCES, also}):
        wrong, right = by_confidence.at_or_above(least)
        rows.append(AtConfidence(least, (wrong + right) / events, share(right, wrong + right)))
    return rows


class Moment:
    """The recent quality as it once stood. It is worked out when first read."""

    def __init__(self, time: float, labelled: int, judge: Callable[[], Quality]) -> None:
        self.time, self.labelled, self._judge = time, labelled, judge

    @cached_property
    def quality(self) -> Quality:
        return self._judge()
