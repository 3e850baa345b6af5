"""Features, matched by name, and their scales, pooled."""

import logging
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_perceptron._core.features.vectorizer import (
    BAND_MIDDLES,
    STATISTICS_COLUMNS,
    YOUNG_VALUES,
    Union,
    refresh_scales,
)

from .parts import Floats, Merging, Part, Placement, Rescaling

# A model that saw a narrow range of a number knows little of the slope beyond it.
MOST_STRETCH = 4.0
STATISTICS = np.dtype([(column, np.float64) for column in STATISTICS_COLUMNS])
MIDDLES = np.array(BAND_MIDDLES)

log = logging.getLogger("stream_perceptron")


def unite_features(merging: Merging) -> dict[str, Any]:
    """What a vectorizer that met all their events would save. Sets each part's `placement`."""
    parts = merging.parts
    saved = [part.saved["features"] for part in parts]
    union = _unite_names(parts)
    united = union.dump() | {
        "integer_keys": sorted({key for own in saved for key in own["integer_keys"]}),
        "scaler": None,
        "marks": _unite_marks([own["marks"] for own in saved if own["marks"] is not None]),
        "ages": None if saved[0]["ages"] is None else _least_ages(parts),
        "has_forgotten": any(own["has_forgotten"] for own in saved),
        "infers": all(own["infers"] for own in saved),
        "is_legacy": any(own["is_legacy"] for own in saved),
        "mark_features": sorted({name for own in saved for name in own["mark_features"]}),
        "vector_sizes": _unite_sizes([own["vector_sizes"] for own in saved]),
    }
    if saved[0]["scaler"] is not None:
        events = round(merging.total(own["scaler"]["events"] for own in saved))
        united["scaler"] = _pool_scalers(parts, events, merging.shared_past, union.vacant)
    return united


def _unite_names(parts: list[Part]) -> Union:
    union = Union([part.model._vectorizer for part in parts])
    targets = [np.asarray(union.add(part.model._vectorizer, part is parts[0])) for part in parts]
    if union.folded:
        log.warning("merging moved %d features past the limits to hashed slots", union.folded)
    size = 1 + max(rows.max() for rows in targets)
    for part, rows in zip(parts, targets, strict=True):
        own = np.flatnonzero(rows != union.vacant).astype(np.int32)
        sources = np.full(size, -1, np.int32)
        np.maximum.at(sources, rows[own], own)
        extras = own[sources[rows[own]] != own]
        if part.model._facts()["hashed"] and sources.min() < 0:
            # What it learned of a feature that another model named is in one of its slots.
            sources = np.where(sources < 0, union.rows_in(part.model._vectorizer), sources)
        part.placement = Placement(rows, sources, extras)
    return union


def _unite_marks(marks: list[bytes]) -> bytes | None:
    if not marks:
        return None
    return bytes(np.bitwise_or.reduce([np.frombuffer(own, np.uint8) for own in marks]))


def _unite_sizes(sizes: list[dict[str, int]]) -> dict[str, int]:
    united: dict[str, int] = {}
    for own in sizes:
        for field, size in own.items():
            if united.setdefault(field, size) != size:
                raise ValueError(
                    f"the models learned from vectors of {united[field]:,} and of {size:,} "
                    f"numbers in {field!r}"
                )
    return united


def _least_ages(parts: list[Part]) -> memoryview:
    ages = np.full(len(parts[0].placement.sources), np.iinfo(np.int64).max)
    for part in parts:
        own = np.frombuffer(part.saved["features"]["ages"], np.int64)
        np.minimum.at(ages, part.placement.targets, own)
    return ages.data


def _scaler(part: Part) -> Any:
    return part.saved["features"]["scaler"]


def _pool_scalers(parts: list[Part], events: int, shared_past: bool, vacant: int) -> dict[str, Any]:
    """The statistics of all the values that the parts saw. Sets each part's `rescaling`."""
    tables = [np.frombuffer(_scaler(part)["statistics"], STATISTICS) for part in parts]
    tables = [
        table[part.placement.targets[table["row"].astype(np.int32)] != vacant]
        for part, table in zip(parts, tables, strict=True)
    ]
    own_rows = [table["row"].astype(np.int32) for table in tables]
    sizes = [len(table) for table in tables]
    every = np.concatenate(tables)
    targets = np.concatenate(
        [p.placement.targets[rows] for p, rows in zip(parts, own_rows, strict=True)]
    )
    rows, first, places = np.unique(targets, return_index=True, return_inverse=True)
    share = np.repeat([part.share for part in parts], sizes)
    presence = share / np.maximum(every["gap"], 1)

    def total(values: Floats) -> Floats:
        return np.bincount(places, values, len(rows)).astype(np.float64)

    def mean(values: Floats, by: Floats) -> Floats:
        return total(values * by) / np.maximum(total(by), 1e-300)

    pooled = every[first]
    pooled["row"] = rows
    pooled["count"] = np.ceil(mean(every["count"], share) - 1e-6)
    if not shared_past:
        pooled["count"] = total(every["count"])
    pooled["knee"] = _choose_knees(every["knee"], presence, places, len(rows))
    alike = presence * (every["knee"] == pooled["knee"][places])
    pooled["mean"] = mean(every["mean"], alike)
    apart = every["mean"] - pooled["mean"][places]
    pooled["variance"] = mean(every["variance"] + apart**2, alike)
    # One part's half-filled block must not make the pooled spread look like an outlier's.
    pooled["low"], pooled["high"] = pooled["mean"] + np.outer([-1, 1], np.sqrt(pooled["variance"]))
    if not all(part.saved["features"]["is_legacy"] for part in parts):
        _pool_long_blocks(pooled, every, places)
    pooled["gap"] = 1 / total(presence)
    ages = np.repeat([_scaler(part)["events"] for part in parts], sizes) - every["seen_at"]
    pooled["seen_at"] = events - np.round(mean(ages, share))
    bands = [
        p.placement.targets[t["first_band"].astype(np.int32)]
        for p, t in zip(parts, tables, strict=True)
    ]
    first_bands = np.zeros(len(rows), np.int32)
    np.maximum.at(first_bands, places, np.concatenate(bands))
    pooled["first_band"] = first_bands
    refresh_scales(pooled)
    for part, table, at in zip(parts, tables, np.split(places, np.cumsum(sizes)[:-1]), strict=True):
        part.placement.rescaling = _rescaling(table, pooled[at])
    return {"events": events, "statistics": pooled.view(np.float64).data}


def _pool_long_blocks(
    pooled: NDArray[np.void], every: NDArray[np.void], places: NDArray[np.intp]
) -> None:
    """A long block outlasts a group's rounds, so its range is kept, to show the end of a glitch."""
    low, high = np.full(len(pooled), np.inf), np.full(len(pooled), -np.inf)
    np.minimum.at(low, places, every["low"])
    np.maximum.at(high, places, every["high"])
    is_mature = pooled["count"] > YOUNG_VALUES
    pooled["low"][is_mature], pooled["high"][is_mature] = low[is_mature], high[is_mature]


def _choose_knees(knees: Floats, presence: Floats, places: NDArray[np.intp], size: int) -> Floats:
    """A tail is heavy if any model found it so. The one that saw the number most sets the knee."""
    chosen = np.zeros(size)
    for i in sorted(np.flatnonzero(knees), key=lambda i: presence[i]):
        chosen[places[i]] = knees[i]
    return chosen


def _rescaling(old: NDArray[np.void], new: NDArray[np.void]) -> Rescaling:
    """Under another knee no line leads from the old scale to the new, so a weight stays."""
    scaled = (old["factor"] > 0) & (new["factor"] > 0) & (old["knee"] == new["knee"])
    old, new = old[scaled], new[scaled]
    factor = np.minimum(old["factor"], MOST_STRETCH * new["factor"])
    stretch, shift = factor / new["factor"], (new["center"] - old["center"]) * factor
    # Each new band takes the weight of the old band in which its middle lies.
    banded = old["first_band"] > 0
    middles = stretch[banded, None] * MIDDLES + shift[banded, None]
    sources = np.searchsorted((MIDDLES[1:] + MIDDLES[:-1]) / 2, middles)
    first = old["first_band"][banded, None]
    return Rescaling(
        old["row"].astype(np.int32),
        stretch,
        shift / np.maximum(old["gap"], 1),  # the bias is always there, and the number is not
        (first + np.arange(len(MIDDLES))).astype(np.int32).ravel(),
        (first + sources).astype(np.int32).ravel(),
    )
