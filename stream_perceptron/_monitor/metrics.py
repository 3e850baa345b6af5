"""Builds the metric families at scrape time, so the loop only adds to integers."""

import itertools
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

from stream_perceptron._core.scoring.tally import class_name
from stream_perceptron._errors import LABEL_OUTCOMES, REASONS

from .drift import Drift
from .status import LATENCY_BOUNDS, Gauge, Latencies, Status
from .traffic import Traffic
from .watched import Watchable, Watched

PREFIX = "stream_perceptron_"
BASELINES = ("majority", "last_label")
MOST_CLASSES = 100  # later ones are summed under OTHER_CLASSES
OTHER_CLASSES = "(other)"

HELP = {
    "events_total": "Events accepted.",
    "labelled_total": "Events whose prediction was scored against a label.",
    "mistakes_total": "Predictions, made before learning, that differed from the label.",
    "updates_total": "Events that moved the weights.",
    "rejected_total": "Records rejected, by reason.",
    "baseline_mistakes_total": "Mistakes of always answering the majority class or the last label.",
    "class_labelled_total": "Labelled events, by their label.",
    "class_predicted_total": "Labelled events, by their prediction.",
    "class_correct_total": "Labelled events predicted correctly, by their label.",
    "late_labels_total": "What became of late labels and of the events that waited for them.",
    "drifts_total": "Rises in the error rate that ADWIN detected.",
    "checkpoint_failures_total": "Checkpoints or group commits that failed.",
    "skipped_offsets_total": "Offsets lost to retention and passed over with --accept-gaps.",
    "mixes_total": "Times that this worker mixed its model with the group's.",
    "mixed_bytes_total": "Bytes of state that this worker wrote to and read from its group.",
    "error_rate": "Mistakes per labelled event.",
    "baseline_error_rate": "The error rate of a baseline on the same events.",
    "log_loss": "Mean negative log of the probability given to the label.",
    "lifetime_events": "Events accepted, over all restarts and workers.",
    "lifetime_labelled": "Labelled events, over all restarts and workers.",
    "lifetime_mistakes": "Mistakes, over all restarts and workers.",
    "lifetime_updates": "Updates, over all restarts and workers.",
    "passes": "Passes begun.",
    "budget_left": "Mistakes left in the budget.",
    "budget_limit": "Mistakes that the budget allows.",
    "frozen": "1 if the budget is spent and the weights are fixed.",
    "weight_norm": "Euclidean norm of the weights and the bias.",
    "margin_at_most": "No separator of the data has a wider margin.",
    "features": "Features with a name.",
    "hashed_features": "Shared slots in use by features past the limit on names.",
    "classes": "Classes known.",
    "leader": "1 for the member of AutoPerceptron that answers.",
    "source_up": "1 if the sources are reachable.",
    "consumer_lag": "Offsets not yet taken from a partition.",
    "assigned_partitions": "Partitions that the group gave to this worker.",
    "mixer": "1 on the one worker of a group that mixes the models.",
    "waiting_events": "Events that wait for a label.",
    "waiting_labels": "Labels that wait for their event.",
    "last_event_age_seconds": "Time since the last event, or since the start.",
    "checkpoint_age_seconds": "Time since the saved state was last up to date.",
    "checkpoint_interval_seconds": "The time asked for between checkpoints.",
    "batch_seconds": "Time to decode, predict, learn and write one batch.",
    "requests_total": "HTTP requests answered.",
    "request_seconds": "Time from the arrival of an HTTP request to its answer.",
    "skipped_total": "Records passed over on purpose.",
    "labels_missing": "1 if a trainer has found no label in a thousand records or more.",
    "following": "1 while the followed state can be read, and 0 while the model is stale.",
    "follow_failures_total": "Times that the followed state could not be read.",
    "memory_bytes": "The size of the model's tables.",
    "memory_limit_bytes": "The most that the model's tables may take.",
    "memory_short_events": "Events learned only in part for lack of memory.",
}


def registry_for(watched: Watched, nothing_yet: Watchable, traffic: Traffic) -> CollectorRegistry:
    """`nothing_yet` stands in until there is a loop, so that counters start at zero."""
    registry = CollectorRegistry()
    registry.register(_Metrics(watched, nothing_yet, traffic))
    ProcessCollector(registry=registry)
    return registry


class _Metrics(Collector):
    def __init__(self, watched: Watched, nothing_yet: Watchable, traffic: Traffic) -> None:
        self.watched, self.nothing_yet, self.traffic = watched, nothing_yet, traffic
        self.drift = Drift()
        self.named_classes: set[str] = set()

    def collect(self) -> Iterator[Metric]:
        loop, earlier = self.watched.loop_and_earlier_counts()
        status = (loop or self.nothing_yet).status(with_model=True)
        samples = list(self.counters(status, earlier + status.own))
        # While a state loads, lifetime figures of zero would look like its loss.
        if loop is not None:
            samples += _gauges(status)
        samples.append(("drifts_total", {}, self.drift.catch_up(loop, status)))
        requests, latencies = self.traffic.so_far()
        for (route, code), count in requests.items():
            samples.append(("requests_total", {"route": route, "status": str(code)}, count))
        families: dict[str, Metric] = {}
        for name, labels, value in samples:
            if name not in families:
                kind = "counter" if name.endswith("_total") else "gauge"
                families[name] = Metric(PREFIX + name.removesuffix("_total"), HELP[name], kind)
            families[name].add_sample(PREFIX + name, labels, float(value))
        yield from families.values()
        yield _histogram("batch_seconds", [], {(): status.latencies})
        by_route = {(route,): of_route for route, of_route in latencies.items()}
        yield _histogram("request_seconds", ["route"], by_route)

    def counters(self, status: Status, counts: Counter[str]) -> Iterator[Gauge]:
        for name in ("events", "labelled", "mistakes", "checkpoint_failures", "skipped_offsets"):
            yield f"{name}_total", {}, counts[name]
        yield "skipped_total", {}, counts["skipped"]
        if status.counts_updates:
            yield "updates_total", {}, counts["updates"]
        for reason in REASONS:
            yield "rejected_total", {"reason": reason}, counts[f"rejected/{reason}"]
        for name in BASELINES:
            yield "baseline_mistakes_total", {"baseline": name}, counts[f"baseline/{name}"]
        if status.joins_labels:
            for outcome in LABEL_OUTCOMES:
                yield "late_labels_total", {"outcome": outcome}, counts[f"late/{outcome}"]
        for name in ("mixes", "mixed_bytes", "follow_failures"):
            if name in status.own:
                yield f"{name}_total", {}, counts[name]
        by_class: dict[str, Counter[str]] = {}
        # A known class starts at zero, or rate() would miss its first events.
        known = {f"class_labelled/{class_name(label)}": 0 for label in status.labels}
        for key, count in (known | counts).items():
            kind, _, name = key.partition("/")
            if kind.startswith("class_"):
                if len(self.named_classes) < MOST_CLASSES:
                    self.named_classes.add(name)
                shown = name if name in self.named_classes else OTHER_CLASSES
                shown = shown.encode(errors="backslashreplace").decode()  # lone surrogates
                by_class.setdefault(shown, Counter())[kind] += count
        for name, of_class in by_class.items():
            for kind in ("class_labelled", "class_predicted", "class_correct"):
                yield f"{kind}_total", {"class": name}, of_class[kind]


def _histogram(name: str, labels: list[str], series: Mapping[Any, Latencies]) -> Metric:
    family = HistogramMetricFamily(PREFIX + name, HELP[name], labels=labels)
    bounds = [*map(str, LATENCY_BOUNDS), "+Inf"]
    for values, latencies in series.items():
        buckets = list(zip(bounds, itertools.accumulate(latencies.counts), strict=True))
        family.add_metric(values, buckets, latencies.seconds)
    return family


def _gauges(status: Status) -> Iterator[Gauge]:
    lifetime = status.lifetime
    for window, counts in (("all", lifetime), ("recent", status.recent)):
        if labelled := counts["labelled"]:
            yield "error_rate", {"window": window}, counts["mistakes"] / labelled
            for name in BASELINES:
                labels = {"baseline": name, "window": window}
                yield "baseline_error_rate", labels, counts[f"baseline/{name}"] / labelled
        if counts["with_loss"]:
            yield "log_loss", {"window": window}, counts["loss"] / counts["with_loss"]
    for name in ("events", "labelled", "mistakes"):
        yield f"lifetime_{name}", {}, lifetime[name]
    yield "classes", {}, len(status.labels)
    yield "last_event_age_seconds", {}, time.monotonic() - status.last_event_at
    if status.counts_updates:
        yield "lifetime_updates", {}, lifetime["updates"]
    yield from status.gauges
