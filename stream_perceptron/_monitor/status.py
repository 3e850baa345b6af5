"""What a watcher gets to see of a loop: copies, through which nothing can be changed."""

import bisect
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from stream_perceptron._core.scoring.trainer import Trainer
from stream_perceptron._model import AutoPerceptron, LinearModel, internals
from stream_perceptron._model.auto import MEMBERS

LATENCY_BOUNDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)
LATEST_OUTCOMES = 2000

# A metric's name without the prefix, its labels and its value.
Gauge = tuple[str, dict[str, str], float]


class Health(NamedTuple):
    alive: bool
    ready: bool


@dataclass(frozen=True)
class Latencies:
    counts: tuple[int, ...] = (0,) * (len(LATENCY_BOUNDS) + 1)
    seconds: float = 0.0

    def with_one(self, seconds: float) -> "Latencies":
        counts = list(self.counts)
        counts[bisect.bisect_left(LATENCY_BOUNDS, seconds)] += 1
        return Latencies(tuple(counts), self.seconds + seconds)


@dataclass(frozen=True, kw_only=True)
class Status:
    own: Counter[str]  # the work of this process
    lifetime: Counter[str]  # over all restarts and workers
    recent: Counter[str]
    scored: int  # labelled events in this loop's tally, of which `latest_mistakes` are the last
    latest_mistakes: list[int]
    curve: list[list[int]]
    labels: list[Any]
    counts_updates: bool
    last_event_at: float  # by the monotonic clock
    gauges: list[Gauge] = field(default_factory=list)
    latencies: Latencies = Latencies()
    joins_labels: bool = False
    pass_number: int | None = None  # if there are several passes
    share_read: float | None = None  # of this pass, if its length is known


def status_of(trainer: Trainer, last_event_at: float, with_model: bool) -> Status:
    """What a trainer alone can tell. The caller holds the lock under which it learns."""
    tally = trainer.tally
    counts = tally.counts()
    return Status(
        own=counts,
        lifetime=counts,
        recent=tally.recent(),
        scored=tally.labelled,
        latest_mistakes=tally.latest_mistakes(LATEST_OUTCOMES),
        curve=list(tally.curve),
        labels=trainer.labels,
        counts_updates=trainer.counts_updates,
        last_event_at=last_event_at,
        gauges=_model_gauges(trainer.model) if with_model else [],
    )


def _model_gauges(model: Any) -> list[Gauge]:
    if not isinstance(model, LinearModel):
        return []
    facts = internals.facts(model)
    gauges: list[Gauge] = [
        ("weight_norm", {}, internals.weight_norm(model)),
        ("features", {}, facts.named_features),
        ("hashed_features", {}, facts.hashed_features),
    ]
    if (margin := model.margin_at_most) is not None:
        gauges.append(("margin_at_most", {}, margin))
    if isinstance(model, AutoPerceptron):
        gauges += [("leader", {"member": name}, name == model.leader) for name in MEMBERS]
    return gauges
