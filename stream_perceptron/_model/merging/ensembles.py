"""How the members' answers are combined: a mix's weights, or a committee's standings."""

from dataclasses import replace
from typing import Any

import numpy as np

from stream_perceptron._core.learning.declared import MEAN

from .parts import Merging


def merge_mixes(merging: Merging) -> dict[str, Any]:
    saved = [part.saved["ensemble"] for part in merging.parts]
    records = zip(*(one["roster"]["records"] for one in saved), strict=True)
    merged = {
        "blend": _merge_blends(merging, "blend", has_bias=True),
        "roster": {
            "events": merging.combine(MEAN, [one["roster"]["events"] for one in saved]),
            "records": [_merge_records(merging, list(own)) for own in records],
        },
        "log_usual_weight": merging.mean(one["log_usual_weight"] for one in saved),
        "is_turned": saved[0].get("is_turned", False) != (merging.parts[0].sign < 0),
    }
    if "second_blend" in saved[0]:
        merged["second_blend"] = _merge_blends(merging, "second_blend", has_bias=False)
    if "continuity" in saved[0]:
        merged["continuity"] = _choose_continuity(merging)
    return merged


def _means(merging: Merging, dicts: list[dict[str, Any]]) -> dict[str, Any]:
    return {key: merging.combine(MEAN, [one[key] for one in dicts]) for key in dicts[0]}


def _merge_blends(merging: Merging, key: str, has_bias: bool) -> dict[str, Any]:
    """The bias is the last input, and the only one that knows which side is which."""
    blends = [part.saved["ensemble"][key] for part in merging.parts]
    turned = []
    for part, blend in zip(merging.parts, blends, strict=True):
        weights, covariance = np.array(blend["weights"]), np.array(blend["covariance"])
        if has_bias and merging.classes == 2:
            weights[-1] *= part.sign
            covariance[-1, :] *= part.sign
            covariance[:, -1] *= part.sign
        turned.append({"weights": weights, "covariance": covariance})
    means = {name: mean.tolist() for name, mean in _means(merging, turned).items()}
    return means | {"history": _means(merging, [blend["history"] for blend in blends])}


def _choose_continuity(merging: Merging) -> dict[str, Any]:
    """There is no mean of last events, so one model's are kept, whatever their order."""
    part = max(merging.parts, key=lambda p: (p.share, p.saved["ensemble"]["continuity"]["last"]))
    saved: dict[str, Any] = part.saved["ensemble"]["continuity"]
    return saved | {"usual_scores": [score * part.sign for score in saved["usual_scores"]]}


def _merge_records(merging: Merging, records: list[dict[str, Any]]) -> dict[str, Any]:
    """A member sleeps on only if it slept in every model."""
    least = {key: min(record[key] for record in records) for key in ("sleep", "naps")}
    return _means(merging, records) | least


def merge_committees(merging: Merging) -> dict[str, Any]:
    by_member = zip(*(part.saved["ensemble"]["standings"] for part in merging.parts), strict=True)
    standings = [_means(merging, list(own)) for own in by_member]
    return {
        "standings": standings,
        "leading": min(range(len(standings)), key=lambda index: standings[index]["error"]),
        "calibration": _merge_calibrations(merging),
    }


def _merge_calibrations(merging: Merging) -> list[float] | None:
    # A fit for two classes says nothing of the softmax for more.
    parts = [part for part in merging.parts if (len(part.classes) > 2) == (merging.classes > 2)]
    if not parts:
        return None
    fits = np.array([part.saved["ensemble"]["calibration"] for part in parts])
    if merging.classes == 2:
        fits[:, [1, 3]] *= [[part.sign] for part in parts]  # the offset and its cross term
    return [float(value) for value in replace(merging, parts=parts).mean(fits)]
