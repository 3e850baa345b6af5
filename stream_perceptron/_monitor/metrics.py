"""Builds the metric families at scrape time, so the loop only adds to integers."""

import itertools
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

from stream_perceptron._core.scoring import Quality, class_name, lifetime_quality
from stream_perceptron._errors import REASONS

from .drift import Drift
from .help import HELP
from .openapi import version
from .status import LATENCY_BOUNDS, Gauge, Latencies, Status, Watchable
from .watched import Watched

PREFIX = "stream_perceptron_"
BASELINES = ("majority", "last_label")
MAX_CLASSES = 100  # classes past this many are summed under OTHER_CLASSES
OTHER_CLASSES = "(other)"


def registry_for(watched: Watched, empty_loop: Watchable) -> CollectorRegistry:
    """`empty_loop` stands in until there is a loop, so that counters start at zero."""
    registry = CollectorRegistry()
    registry.register(_Metrics(watched, empty_loop))
    ProcessCollector(registry=registry)
    return registry


class _Metrics(Collector):
    """Reads the watched loop's status at each scrape."""

    def __init__(self, watched: Watched, empty_loop: Watchable) -> None:
        self.watched, self.empty_loop = watched, empty_loop
        self.version = version()
        self.drift = Drift()
        self.named_classes: set[str] = set()

    def collect(self) -> Iterator[Metric]:
        loop, earlier_counts = self.watched.loop_and_earlier_counts()
        status = (loop or self.empty_loop).status(with_model=True)
        samples = list(self.counters(status, earlier_counts + status.own))
        # While a state loads, lifetime figures of zero would look like its loss.
        if loop is not None:
            samples += _gauges(status)
        samples.append(("build_info", {"version": self.version}, 1))
        samples.append(("drifts_total", {}, self.drift.catch_up(loop, status)))
        requests, latencies = self.watched.traffic.so_far()
        for (route, code), count in requests.items():
            samples.append(("requests_total", {"route": route, "status": str(code)}, count))
        families: dict[str, Metric] = {}
        for name, labels, value in samples:
            if name not in families:
                kind = "counter" if name.endswith("_total") else "gauge"
                meaning = HELP.get(name, name)
                families[name] = Metric(PREFIX + name.removesuffix("_total"), meaning, kind)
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
        if "corrected" in status.label_outcomes:
            yield "mistakes_retracted_total", {}, counts["retracted/mistakes"]
        for outcome in status.label_outcomes:
            yield "late_labels_total", {"outcome": outcome}, counts[f"late/{outcome}"]
        for name in ("mixes", "mixed_bytes", "follow_failures", "entities_evicted", "inbox_syncs"):
            if name in status.own:
                yield f"{name}_total", {}, counts[name]
        yield from self.class_counters(status, counts)

    def class_counters(self, status: Status, counts: Counter[str]) -> Iterator[Gauge]:
        by_class: dict[str, Counter[str]] = {}
        # A known class starts at zero, or rate() would miss its first events.
        zeros = {f"class_labelled/{class_name(label)}": 0 for label in status.labels}
        for key, count in (zeros | counts).items():
            kind, _, name = key.partition("/")
            if kind.startswith("class_"):
                if len(self.named_classes) < MAX_CLASSES:
                    self.named_classes.add(name)
                series_name = name if name in self.named_classes else OTHER_CLASSES
                # A lone surrogate cannot be written as UTF-8.
                series_name = series_name.encode(errors="backslashreplace").decode()
                by_class.setdefault(series_name, Counter())[kind] += count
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
    yield from _quality_gauges("all", lifetime_quality(lifetime, status.ranking))
    if status.recent_quality is not None:
        yield from _quality_gauges("recent", status.recent_quality)
    for field in status.fields:
        yield from _without_none(
            ("field_present_ratio", {"field": field.name}, field.present),
            ("field_usual_present_ratio", {"field": field.name}, field.usually_present),
            ("field_shift", {"field": field.name}, field.shift),
        )
    for name in ("events", "labelled", "mistakes"):
        yield f"lifetime_{name}", {}, lifetime[name]
    yield "classes", {}, len(status.labels)
    yield "last_event_age_seconds", {}, time.monotonic() - status.last_event_at
    if status.counts_updates:
        yield "lifetime_updates", {}, lifetime["updates"]
    yield from status.gauges


def _quality_gauges(name: str, quality: Quality) -> list[Gauge]:
    window = {"window": name}
    return _without_none(
        ("error_rate", window, quality.error_rate),
        ("baseline_error_rate", {"baseline": "majority"} | window, quality.majority),
        ("baseline_error_rate", {"baseline": "last_label"} | window, quality.last_label),
        ("log_loss", window, quality.log_loss),
        ("baseline_log_loss", window, quality.baseline_log_loss),
        ("auc", window, quality.auc),
        ("average_precision", window, quality.average_precision),
    )


def _without_none(*gauges: tuple[str, dict[str, str], float | None]) -> list[Gauge]:
    return [(name, labels, value) for name, labels, value in gauges if value is not None]
