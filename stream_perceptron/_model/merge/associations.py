"""Association units. Their slots come from hashes of names, so they match from model to model."""

from collections import defaultdict
from typing import Any

import numpy as np

from stream_perceptron._core.learning.members.associations import slots_for, width_for

from .classes import by_united_class
from .fields import unite_fields
from .parts import Floats, Part, mean


def mix_associations(
    spec: dict[str, Any],
    parts: list[Part],
    saved: list[dict[str, Any]],
    classes: int,
    shared_past: bool,
) -> dict[str, Any]:
    mask = slots_for(spec["bits"], classes) - 1
    own_slots = [np.frombuffer(one["rows"]["slots"], np.int32) & mask for one in saved]
    every = np.concatenate(own_slots)
    slots = every[np.sort(np.unique(every, return_index=True)[1])]  # in the order they came
    places = np.zeros(mask + 1, np.intp)
    places[slots] = np.arange(len(slots))
    columns = 1 if classes == 2 else classes
    weighted, say, gained = np.zeros((3, len(slots), columns))
    for part, one, own in zip(parts, saved, own_slots, strict=True):
        weights, precisions = _by_united_column(part, one["rows"]["values"], classes)
        own_say = part.share * (1 / spec["variance"] + precisions)
        weighted[places[own]] += weights * own_say
        say[places[own]] += own_say
        gained[places[own]] += precisions * (part.share if shared_past else 1)
    values = np.zeros((len(slots), 2, width_for(classes)), np.float32)
    values[:, 0, :columns] = weighted / say
    values[:, 1, :columns] = np.minimum(gained, spec["most_precision"])
    return {
        "steps": round(mean(parts, (one["steps"] for one in saved))),
        "revive_at": max(one["revive_at"] for one in saved),
        "fields": list(unite_fields(saved).items()),
        "units": _mix_gains(parts, saved),
        "rows": {"slots": slots.tobytes(), "values": values.tobytes()},
    }


def _by_united_column(part: Part, values: Any, classes: int) -> tuple[Floats, Floats]:
    own = len(part.classes)
    rows = np.frombuffer(values, np.float32).reshape(-1, 2, width_for(own)).astype(np.float64)
    weights, precisions = rows[:, 0, :own], rows[:, 1, :own]
    if classes == 2:
        return weights * part.sign, precisions
    if own == 2:  # the shared column splits, as it does for a third class
        weights, precisions = weights * [-0.5, 0.5], precisions.repeat(2, axis=1)
    return (
        by_united_class(part, weights.T, classes).T,
        by_united_class(part, precisions.T, classes).T,
    )


def _mix_gains(parts: list[Part], saved: list[dict[str, Any]]) -> list[tuple[int, float, float]]:
    """The mean over the models that have the unit."""
    sums: dict[int, Floats] = defaultdict(lambda: np.zeros(3))
    for part, one in zip(parts, saved, strict=True):
        for key, gain, squares in one["units"]:
            sums[key] += part.share * np.array([gain, squares, 1])
    return [(key, float(s[0] / s[2]), float(s[1] / s[2])) for key, s in sums.items()]
