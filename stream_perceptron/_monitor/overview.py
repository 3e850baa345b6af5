"""What the status page shows, as one JSON object."""

import time
from collections import Counter
from typing import Any

from stream_perceptron._core.scoring import class_name, lifetime_quality, threshold_table

from .status import Status, Watchable
from .throttle import throttled

WEIGHTS = 12


def overview(loop: Watchable) -> dict[str, Any]:
    status, predictor = loop.status(with_model=True), loop.predictor()
    lifetime = status.lifetime
    gauges: Counter[str] = Counter()
    for name, _, value in status.gauges:
        gauges.update({name: value})  # sums a gauge over its labels, such as the lag's partitions
    by_class: dict[str, dict[str, float]] = {}
    if predictor is not None and predictor.can_explain:
        by_class = throttled(
            predictor.model, "weights", lambda: predictor.strongest_weights(WEIGHTS)
        )
    weights: list[dict[str, Any]] = [
        {"name": name, "towards": label, "weight": weight}
        for label, of_class in by_class.items()
        for name, weight in of_class.items()
        if weight
    ]
    return {
        **loop.health()._asdict(),
        "events": lifetime["events"],
        "labelled": lifetime["labelled"],
        "rejected": sum(n for key, n in lifetime.items() if key.startswith("rejected/")),
        "evicted": lifetime["late/evicted"],
        "last_event_age_seconds": time.monotonic() - status.last_event_at,
        "gauges": gauges,
        "classes": [
            {"name": name, "labelled": lifetime[f"class_labelled/{name}"]}
            for name in map(class_name, status.labels)
        ],
        "all": lifetime_quality(lifetime, status.ranking)._asdict(),
        "window": status.recent["labelled"],
        "history": _history(status),
        "threshold": predictor and predictor.threshold,
        "thresholds": [row._asdict() for row in threshold_table(status.ranking)],
        "fields": [field._asdict() for field in status.fields],
        "weights": sorted(weights, key=lambda of: -abs(of["weight"]))[:WEIGHTS],
        "can_explain": predictor is not None and predictor.can_explain,
    }


def _history(status: Status) -> list[dict[str, Any]]:
    """The window at earlier moments, and last as it is now."""
    points = [(m.time, m.labelled, m.quality) for m in status.moments if m.labelled < status.scored]
    if status.scored and status.recent_quality is not None:
        points.append((time.time(), status.scored, status.recent_quality))
    return [{"time": at, "labelled": n, **quality._asdict()} for at, n, quality in points]
