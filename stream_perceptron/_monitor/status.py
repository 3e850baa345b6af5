"""What a monitor sees of a loop. A status is a copy, so a monitor cannot change the loop."""

import bisect
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

from stream_perceptron._core.scoring import (
    AtConfidence,
    FieldHealth,
    Moment,
    Quality,
    Ranking,
    Trainer,
    class_name,
)
from stream_perceptron._model import AutoPerceptron, LinearModel
from stream_perceptron._predictor import Predictor

from .throttle import throttled

LATENCY_BOUNDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)
LATEST_OUTCOMES = 2000

# A metric's name without the prefix, its labels and its value.
Gauge = tuple[str, dict[str, str], float]


class Health(NamedTuple):
    alive: bool
    ready: bool


@dataclass(frozen=True)
class Latencies:
    """A histogram of durations over LATENCY_BOUNDS, and their sum."""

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
    scored: int  # labelled events in this loop's tally; in a group, only this worker's
    curve: list[list[int]]
    labels: list[Any]
    counts_updates: bool
    last_event_at: float  # by the monotonic clock
    gauges: list[Gauge] = field(default_factory=list)
    latencies: Latencies = Latencies()
    label_outcomes: tuple[str, ...] = ()  # what can become of a late label, if labels are joined
    pass_number: int | None = None  # if there are several passes
    share_read: float | None = None  # of this pass, if its length is known

    # These are slow to gather, so they are filled only if `with_model` is true.
    latest_mistakes: list[int] = field(default_factory=list)
    ranking: Ranking = field(default_factory=Ranking)  # over all restarts and workers
    recent_quality: Quality | None = None
    moments: list[Moment] = field(default_factory=list)
    fields: list[FieldHealth] = field(default_factory=list)
    compared_ranking: Ranking = field(default_factory=Ranking)
    confusions: Counter[tuple[str, str]] = field(default_factory=Counter)  # by label and prediction
    confidences: list[AtConfidence] = field(default_factory=list)
    min_confidence: float | None = None

    def summed_gauges(self) -> Counter[str]:
        """Each gauge summed over its labels, such as the lag over its partitions."""
        sums: Counter[str] = Counter()
        for name, _, value in self.gauges:
            sums.update({name: value})
        return sums

    def labelled_by_class(self) -> Counter[str]:
        """Over all time, in the model's order of classes."""
        names = map(class_name, self.labels)
        return Counter({name: self.lifetime[f"class_labelled/{name}"] for name in names})


def status_of(trainer: Trainer, last_event_at: float, with_model: bool) -> Status:
    """The part of a status that a trainer knows. The caller holds the trainer's lock."""
    tally = trainer.tally
    counts = tally.counts()
    status = Status(
        own=counts,
        lifetime=counts,
        recent=tally.recent(),
        scored=tally.labelled,
        curve=list(tally.curve),
        labels=trainer.labels,
        counts_updates=trainer.counts_updates,
        last_event_at=last_event_at,
    )
    if not with_model:
        return status
    return replace(
        status,
        gauges=[("model_version", {}, trainer.model_version), *_model_gauges(trainer.model)],
        latest_mistakes=tally.latest_mistakes(LATEST_OUTCOMES),
        ranking=tally.ranking(),
        recent_quality=tally.recent_quality(),
        moments=list(tally.moments),
        fields=tally.fields.health(),
        compared_ranking=Ranking() if tally.compared is None else tally.compared.ranking(),
        confusions=tally.confusions(),
        confidences=tally.confidence_table(also=trainer.min_confidence),
        min_confidence=trainer.min_confidence,
    )


def _model_gauges(model: Any) -> list[Gauge]:
    if not isinstance(model, LinearModel):
        return []
    facts = model._facts()
    gauges: list[Gauge] = [
        ("weight_norm", {}, throttled(model, "norm", model._norm)),
        ("features", {}, facts["named"]),
        ("hashed_features", {}, facts["hashed"]),
        ("memory_bytes", {}, facts["memory"]),
        ("memory_limit_bytes", {}, facts["max_memory"]),
        ("memory_short_events", {}, facts["short_events"]),
    ]
    if (margin := throttled(model, "margin", lambda: model.margin_at_most)) is not None:
        gauges.append(("margin_at_most", {}, margin))
    if isinstance(model, AutoPerceptron):
        gauges += [("leader", {"member": name}, name == model.leader) for name in facts["members"]]
    return gauges


class Watchable(Protocol):
    """A loop that a monitor can watch. Every method may be called from any thread."""

    def status(self, with_model: bool) -> Status:
        """`with_model` adds the figures that are slow to gather."""

    def health(self) -> Health:
        """Takes no lock, so that a probe is answered while the loop is busy."""

    def predictor(self) -> Predictor | None: ...
