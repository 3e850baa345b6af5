"""Features, matched by name, and their scales, pooled."""

import logging
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_perceptron._core.learning.alignment import (
    BAND_MIDDLES,
    STATISTICS,
    look_up,
    refresh_scales,
    unite,
)

from .parts import Floats, Part, Placement, Rescaling, tally

# A model that saw a narrow range of a number knows little of the slope beyond it.
MOST_STRETCH = 4.0

log = logging.getLogger("stream_perceptron")


def unite_features(parts: list[Part], limit: int, shared_past: bool) -> dict[str, Any]:
    """What a vectorizer that met all their events would save. Sets each part's `placement`."""
    saved = [part.saved["features"] for part in parts]
    united = {
        "names": _unite_names(parts, limit),
        "integer_keys": sorted({key for own in saved for key in own["integer_keys"]}),
        "scaler": None,
    }
    if saved[0]["scaler"] is not None:
        events = round(tally(parts, (own["scaler"]["events"] for own in saved), shared_past))
        united["scaler"] = _pool_scalers(parts, events, shared_past)
    return united


def _unite_names(parts: list[Part], limit: int) -> dict[str, Any]:
    names, targets, folded = unite([part.saved["features"]["names"] for part in parts], limit)
    if folded:
        log.warning("merging moved %d features past max_features to hashed slots", folded)
    size = 1 + max(rows.max() for rows in targets)
    for part, rows in zip(parts, targets, strict=True):
        own = np.arange(len(rows), dtype=np.int32)
        sources = np.full(size, -1, np.int32)
        np.maximum.at(sources, rows, own)
        extras = own[sources[rows] != own]
        if part.model._facts()["hashed"] and sources.min() < 0:
            # What it learned of a feature that another model named is in one of its slots.
            slots = look_up(part.saved["features"]["names"], names, limit)
            sources = np.where(sources < 0, slots, sources)
        part.placement = Placement(rows, sources, extras)
    return names


def _scaler(part: Part) -> Any:
    return part.saved["features"]["scaler"]


def _pool_scalers(parts: list[Part], events: int, shared_past: bool) -> dict[str, Any]:
    """The statistics of all the values that the parts saw. Sets each part's `rescaling`."""
    tables = [np.frombuffer(_scaler(part)["statistics"], STATISTICS) for part in parts]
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
    pooled["mean"] = mean(every["mean"], presence)
    apart = every["mean"] - pooled["mean"][places]
    pooled["variance"] = mean(every["variance"] + apart**2, presence)
    # One part's half-filled block must not make the pooled spread look like an outlier's.
    pooled["low"], pooled["high"] = pooled["mean"] + np.outer([-1, 1], np.sqrt(pooled["variance"]))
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


def _rescaling(old: NDArray[np.void], new: NDArray[np.void]) -> Rescaling:
    scaled = (old["factor"] > 0) & (new["factor"] > 0)
    old, new = old[scaled], new[scaled]
    factor = np.minimum(old["factor"], MOST_STRETCH * new["factor"])
    stretch, shift = factor / new["factor"], (new["center"] - old["center"]) * factor
    # Each new band takes the weight of the old band in which its middle lies.
    banded = old["first_band"] > 0
    middles = stretch[banded, None] * BAND_MIDDLES + shift[banded, None]
    sources = np.searchsorted((BAND_MIDDLES[1:] + BAND_MIDDLES[:-1]) / 2, middles)
    first = old["first_band"][banded, None]
    return Rescaling(
        old["row"].astype(np.int32),
        stretch,
        shift / np.maximum(old["gap"], 1),  # the bias is always there, and the number is not
        (first + np.arange(len(BAND_MIDDLES))).astype(np.int32).ravel(),
        (first + sources).astype(np.int32).ravel(),
    )
