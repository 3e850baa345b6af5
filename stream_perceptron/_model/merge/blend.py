"""A mix's weights for its members, and its record of each."""

from typing import Any

import numpy as np

from .parts import Part, mean


def mix_blends(parts: list[Part], classes: int) -> dict[str, Any]:
    saved = [part.saved["ensemble"] for part in parts]
    blends = [_turned(part, one["blend"], classes) for part, one in zip(parts, saved, strict=True)]
    histories = [one["blend"]["history"] for one in saved]
    records = zip(*(one["roster"]["records"] for one in saved), strict=True)
    return {
        "blend": {
            **{key: mean(parts, (one[key] for one in blends)).tolist() for key in blends[0]},
            "history": {key: mean(parts, (one[key] for one in histories)) for key in histories[0]},
        },
        "roster": {
            "events": round(mean(parts, (one["roster"]["events"] for one in saved))),
            "records": [_mix_records(parts, list(own)) for own in records],
        },
        "log_usual_weight": mean(parts, (one["log_usual_weight"] for one in saved)),
    }


def _turned(part: Part, blend: dict[str, Any], classes: int) -> dict[str, Any]:
    """The last input is the bias, which is the only one that knows which side is which."""
    arrays = {key: np.array(blend[key], dtype=np.float64) for key in ("weights", "covariance")}
    if classes == 2:
        arrays["weights"][-1] *= part.sign
        arrays["covariance"][-1, :] *= part.sign
        arrays["covariance"][:, -1] *= part.sign
    return arrays


def _mix_records(parts: list[Part], records: list[dict[str, Any]]) -> dict[str, Any]:
    """A member sleeps on only if it slept in every model."""
    return {
        "error": mean(parts, (record["error"] for record in records)),
        "lowest_error": mean(parts, (record["lowest_error"] for record in records)),
        "age": round(mean(parts, (record["age"] for record in records))),
        "sleep": min(record["sleep"] for record in records),
        "naps": min(record["naps"] for record in records),
    }
