"""A committee's standings and calibration."""

from typing import Any

import numpy as np

from .parts import Part, mean


def mix_committees(parts: list[Part], classes: int) -> dict[str, Any]:
    saved = [part.saved["ensemble"] for part in parts]
    standings = [
        {key: mean(parts, [one[key] for one in own]) for key in ("error", "spread")}
        for own in zip(*(one["standings"] for one in saved), strict=True)
    ]
    return {
        "standings": standings,
        "leading": min(range(len(standings)), key=lambda index: standings[index]["error"]),
        "calibration": _mix_calibrations(parts, classes),
    }


def _mix_calibrations(parts: list[Part], classes: int) -> list[float] | None:
    # A fit for two classes says nothing of the softmax for more.
    parts = [part for part in parts if (len(part.classes) > 2) == (classes > 2)]
    if not parts:
        return None
    fits = np.array([part.saved["ensemble"]["calibration"] for part in parts])
    if classes == 2:
        fits[:, [1, 3]] *= [[part.sign] for part in parts]  # the offset and its cross term
    return [float(value) for value in mean(parts, fits)]
