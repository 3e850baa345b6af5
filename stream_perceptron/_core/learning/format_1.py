"""What a model learned, as format 1 states and the pickles of that time hold it."""

from typing import Any, TypedDict

from stream_perceptron._core.features.layout import SINCE_FORMAT_1

from .layout import Design, checked
from .members import linear_spec
from .tables import Cells, Memory

# Format 1 did not save these. They must never change.
AUTO: Design = {
    "ensemble": {"kind": "leader"},
    "members": [
        linear_spec("arow", "arow", 20),
        linear_spec("arow_bands", "arow", 5, bands=True),
        linear_spec("slow_pa", "pa", 0.01),
        linear_spec("fast_pa", "pa", 0.5),
    ],
}
CELLS_AT_ONCE = 2**18


class _Member(TypedDict):
    steps: int
    table: memoryview
    error: float
    spread: float


class _Committee(TypedDict):
    leading: int
    members: list[_Member]


class _Names(TypedDict):
    ends: memoryview


class _Scaler(TypedDict):
    statistics: memoryview


class _Learned(TypedDict):
    """As far as the upgrade reads it. The rest is checked when the model is restored."""

    labels: list[Any]
    names: _Names
    integer_keys: Any
    scaler: _Scaler | None
    committee: _Committee
    calibration: list[float]


def is_format_1(learned: dict[str, Any]) -> bool:
    return "committee" in learned


def upgrade(learned: dict[str, Any], is_arow: bool) -> dict[str, Any]:
    """The same in format 2. `is_arow` is about a model of one rule, which its settings name."""
    rest = dict(learned)
    checked(learned, _Learned)
    features = {key: rest.pop(key) for key in ("names", "integer_keys", "scaler")}
    committee, calibration = rest.pop("committee"), rest.pop("calibration")
    if len(committee["members"]) == 1:
        design, with_variances = None, [is_arow]
    else:
        design, with_variances = AUTO, [spec["rule"] == "arow" for spec in AUTO["members"]]
    rows, classes = len(features["names"]["ends"]) // 4, len(rest["labels"])
    members = [
        {"steps": member["steps"], "cells": _cells(member["table"], rows, classes, variances)}
        for member, variances in zip(committee["members"], with_variances, strict=True)
    ]
    ensemble = {
        "members": members,
        "standings": [{"error": m["error"], "spread": m["spread"]} for m in committee["members"]],
        "leading": committee["leading"],
        "calibration": calibration,
    }
    features |= SINCE_FORMAT_1 | {"scaler": _scaler(features["scaler"])}
    return rest | {"short_events": 0, "design": design, "features": features, "ensemble": ensemble}


def _scaler(scaler: Any) -> Any:
    """A number's statistics had 13 columns. The two for a heavy tail follow them."""
    if scaler is None:
        return None
    import numpy as np

    statistics = np.frombuffer(scaler["statistics"]).reshape(-1, 13)
    return scaler | {"statistics": np.pad(statistics, [(0, 0), (0, 2)]).tobytes()}


def _cells(table: Any, rows: int, classes: int, with_variances: bool) -> dict[str, Any]:
    """A table had every cell: by row, then lane, then class, padded to a multiple of four."""
    if classes <= 2:
        return {"shared": table, "block_rows": b"", "blocks": b""}
    import numpy as np

    dense = np.frombuffer(table).reshape(rows, -1, (classes + 3) // 4 * 4)[:, :, :classes]
    with_lags = dense.shape[1] > (2 if with_variances else 1)
    cells = Cells(Memory(2**62), with_variances, with_lags)
    cells.resize(rows, classes)
    step = CELLS_AT_ONCE // classes
    for start in range(0, rows, step):
        part = np.ascontiguousarray(dense[start : start + step].swapaxes(1, 2))
        cells.write_rows(np.arange(start, start + len(part), dtype=np.int32), part)
    return cells.dump()
