"""What the status page shows, as one JSON object."""

import time
from collections.abc import Sequence
from typing import Any

from stream_perceptron._core.scoring import (
    class_name,
    compared_quality,
    estimated_counts,
    lifetime_quality,
    share,
    threshold_table,
)
from stream_perceptron._predictor import Predictor, Weight

from .inbox import with_inbox
from .notices import notices, trouble_of
from .status import Status, Watchable
from .throttle import throttled
from .watched import Watched

# How many the page shows.
WEIGHTS = 12
WEIGHTS_OF_A_CLASS = 4
CONFUSIONS_OF_A_CLASS = 3

EVEN_ODDS = 0.5  # where two classes are split without a threshold


def overview(watched: Watched, loop: Watchable) -> dict[str, Any]:
    status, health, predictor = loop.status(with_model=True), loop.health(), loop.predictor()
    lifetime, traffic = status.lifetime, watched.traffic.totals()
    settings = predictor.settings if predictor else None
    threshold = settings.threshold if settings else None
    in_force = EVEN_ODDS if threshold is None else threshold
    weights = _weights(predictor)
    compared = compared_quality(lifetime, status.compared_ranking)
    found = notices(
        watched, status, health, classes_are_declared=bool(settings and settings.classes)
    )
    return {
        **health._asdict(),
        "notices": [notice._asdict() for notice in found],
        "events": lifetime["events"],
        "labelled": lifetime["labelled"],
        "rejected": sum(n for key, n in lifetime.items() if key.startswith("rejected/")),
        "evicted": lifetime["late/evicted"],
        "late_labels": {name: lifetime[f"late/{name}"] for name in status.label_outcomes},
        "requests": traffic["requests"],
        "failed_requests": traffic["failed_requests"],
        "last_event_age_seconds": time.monotonic() - status.last_event_at,
        "gauges": status.summed_gauges(),
        "classes": _classes(status, weights, settings.text if settings else ()),
        "all": lifetime_quality(lifetime, status.ranking)._asdict(),
        "recent": status.recent_quality and status.recent_quality._asdict(),
        "window": status.recent["labelled"],
        "history": _history(status),
        "threshold": threshold,
        "thresholds": [row._asdict() for row in threshold_table(status.ranking, also=in_force)],
        "min_confidence": status.min_confidence,
        "confidences": [row._asdict() for row in status.confidences],
        "compared": compared and compared._asdict(),
        "fields": [field._asdict() | {"trouble": trouble_of(field)} for field in status.fields],
        "weights": [w._asdict() for w in sorted(weights, key=lambda w: -abs(w.weight))[:WEIGHTS]],
        "can_explain": predictor is not None and predictor.can_explain,
        "has_inbox": with_inbox(loop) is not None,
    }


def _weights(predictor: Predictor | None) -> list[Weight]:
    if predictor is None or not predictor.can_explain:
        return []
    return throttled(predictor.model, "weights", lambda: predictor.strongest_weights(WEIGHTS))


def _classes(status: Status, weights: list[Weight], texts: Sequence[str]) -> list[dict[str, Any]]:
    """In the model's order, in which the positive class of two is the second."""
    counts = estimated_counts(status.lifetime)
    taken_for: dict[str, list[dict[str, Any]]] = {}
    for (actual, predicted), count in status.confusions.most_common():
        taken_for.setdefault(actual, []).append({"name": predicted, "count": count})
    speak_for: dict[str, list[str]] = {}
    only_text = f"{texts[0]}:" if len(texts) == 1 else ""  # its name would precede every word
    for weight in weights:
        if weight.weight > 0:
            speak_for.setdefault(weight.towards, []).append(weight.meaning.removeprefix(only_text))
    classes = []
    for label in status.labels:
        name = class_name(label)
        labelled, correct = counts[f"class_labelled/{name}"], counts[f"class_correct/{name}"]
        classes.append(
            {
                "name": name,
                "label": label,
                "labelled": status.lifetime[f"class_labelled/{name}"],
                "share": share(labelled, counts["labelled"]),
                "taken_for": taken_for.get(name, [])[:CONFUSIONS_OF_A_CLASS],
                "precision": share(correct, counts[f"class_predicted/{name}"]),
                "recall": share(correct, labelled),
                "features": speak_for.get(name, [])[:WEIGHTS_OF_A_CLASS],
            }
        )
    return classes


def _history(status: Status) -> list[dict[str, Any]]:
    """The window at earlier moments, and last as it is now."""
    points = [(m.time, m.labelled, m.quality) for m in status.moments if m.labelled < status.scored]
    if status.scored and status.recent_quality is not None:
        points.append((time.time(), status.scored, status.recent_quality))
    return [{"time": at, "labelled": n, **quality._asdict()} for at, n, quality in points]
