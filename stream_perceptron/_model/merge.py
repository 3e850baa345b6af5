"""Many models into one, by feature and class name (McDonald, Hall and Mann 2010)."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from stream_perceptron import rules
from stream_perceptron._core.learning.alignment import (
    BAND_MIDDLES,
    STATISTICS,
    look_up,
    refresh_scales,
    unite,
)
from stream_perceptron._core.learning.classes import MOST_CLASSES, class_key

from .linear import LinearModel, Member, field_names

M = TypeVar("M", bound=LinearModel)
Floats = NDArray[np.float64]
Rows = NDArray[np.int32]

# A model that saw a narrow range of a number knows little of the slope beyond it.
MOST_STRETCH = 4.0

log = logging.getLogger("stream_perceptron")


def merge(models: Iterable[M], weights: Iterable[float] | None = None) -> M:
    """A new model that combines what `models` learned apart. They are left as they are.

    Each weight is the weighted mean over the models that know its feature and class; for AROW
    the surer model counts for more. Counters add up.

    Parameters
    ----------
    models
        `Perceptron`s or `AutoPerceptron`s with the same settings.
    weights
        How much each counts; by default, the number of events it learned. 0 leaves it out.

    Examples
    --------
    >>> from stream_perceptron import Perceptron
    >>> one, other = Perceptron(), Perceptron()
    >>> one.learn_one({"a": 1, "b": 1}, False)
    >>> other.learn_one({"b": 3, "c": 2}, False)
    >>> merge([one, other]).weights
    {'a': -2.0, 'b': -4.0, 'c': -4.0}

    """
    return _combine(list(models), weights, shared_past=False)


def mix(models: Iterable[M], weights: Iterable[float]) -> M:
    """As `merge`, for models that went on from one earlier mix.

    Each holds the common past, so counts and AROW's precisions are averaged and not added.
    """
    return _combine(list(models), weights, shared_past=True)


@dataclass
class _Rescaling:
    """Carries weights over to the pooled scale: old value = stretch × new value + shift."""

    rows: Rows
    stretch: Floats
    shift: Floats
    bands: Rows
    band_sources: Rows


@dataclass
class _Part:
    """One model, and where its rows and classes go."""

    saved: dict[str, Any]
    share: float
    hashes: bool
    has_bias: bool
    targets: Rows = field(init=False)  # for each of its rows, the united row
    sources: Rows = field(init=False)  # for each united row, one of its own, or -1
    extras: Rows = field(init=False)  # its other rows, which share a hashed slot with a source
    classes: list[int | None] = field(init=False)  # for each of its classes, the united index
    rescaling: _Rescaling | None = None

    @property
    def sign(self) -> int:
        """−1 if its two sides are the other way round."""
        return -1 if self.classes[0] == 1 or self.classes[1] == 0 else 1


def _combine(models: list[M], weights: Iterable[float] | None, shared_past: bool) -> M:
    _check_alike(models)
    parts = [
        _Part(model._dump(), share, model._facts()["hashed"] > 0, getattr(model, "fit_bias", True))
        for model, share in zip(models, _shares(models, weights), strict=True)
        if share
    ]
    result = models[0].clone()
    labels = _unite_classes(parts, may_drop=shared_past)
    names = _unite_features(parts, result.max_features)

    def tally(values: Iterable[Any]) -> Any:
        return _mean(parts, values) if shared_past else sum(values)

    counts = [np.zeros(len(labels)) for _ in parts]
    for part, placed in zip(parts, counts, strict=True):
        for index, count in zip(part.classes, part.saved["counts"], strict=True):
            if index is not None:
                placed[index] = count
    saved = {
        **{
            key: round(tally(part.saved[key] for part in parts))
            for key in ("events", "mistakes", "updates")
        },
        "merged": True,
        "weighted": any(part.saved["weighted"] for part in parts),
        "labels": labels,
        "counts": tally(counts).tolist(),
        "total_count": tally(part.saved["total_count"] for part in parts),
        "names": names,
        "integer_keys": sorted({key for part in parts for key in part.saved["integer_keys"]}),
        "scaler": None,
        "calibration": _mix_calibration(parts, len(labels)) or result._dump()["calibration"],
    }
    if parts[0].saved["scaler"] is not None:
        events = round(tally(part.saved["scaler"]["events"] for part in parts))
        saved["scaler"] = _pool_scalers(parts, events, shared_past)
    members: list[dict[str, Any]] = []
    for index, member in enumerate(result._members):
        own = [part.saved["committee"]["members"][index] for part in parts]
        mixed = {key: _mean(parts, [m[key] for m in own]) for key in own[0] if key != "table"}
        mixed["steps"] = round(tally(m["steps"] for m in own))
        table = _mix_tables(parts, own, member, len(labels), mixed["steps"], shared_past)
        members.append(mixed | {"table": table.ravel().data})
    leading = min(range(len(members)), key=lambda index: members[index]["error"])
    result._restore(saved | {"committee": {"leading": leading, "members": members}})
    return result


def _check_alike(models: list[M]) -> None:
    if not models:
        raise ValueError("there are no models to merge")
    for model in models:
        if not isinstance(model, LinearModel):
            raise TypeError(f"only our perceptrons can be merged, not {type(model).__name__}")
    first, *others = map(_comparable, models)
    for other in others:
        for name, value in first.items():
            if other[name] != value:
                raise ValueError(f"the models differ in {name}: {value!r} and {other[name]!r}")


def _comparable(model: LinearModel) -> dict[str, Any]:
    """The settings, with the ways of spelling one made the same."""
    settings = {"kind": type(model).__name__, **model._settings()}
    for name in ("text", "categorical", "ignore"):
        settings[name] = sorted(field_names(settings[name]))
    if model.classes is not None:
        settings["classes"] = [class_key(label) for label in model.classes]
    return settings | {"rule": model._members[0][0]}


def _shares(models: list[M], weights: Iterable[float] | None) -> list[float]:
    if weights is None:
        events = [model._facts()["events"] for model in models]
        weights = events if any(events) else [1] * len(models)
    shares = np.array(list(weights), dtype=np.float64)
    if shares.shape != (len(models),):
        raise ValueError(f"{len(models)} models need as many weights, not {shares.size}")
    if not (np.isfinite(shares).all() and shares.min() >= 0 and shares.any()):
        raise ValueError("weights are finite, none is negative, and at least one is above 0")
    shares /= shares.max()
    return [float(share) for share in shares / shares.sum()]


def _mean(parts: list[_Part], values: Iterable[Any]) -> Any:
    total = sum(part.share * value for part, value in zip(parts, values, strict=True))
    return total / sum(part.share for part in parts)


def _unite_classes(parts: list[_Part], may_drop: bool) -> list[Any]:
    labels: list[Any] = [None, None]
    indices: dict[Any, int] = {}
    # A model that has met both sides decides which is which.
    for part in sorted(parts, key=lambda part: any(y is None for y in part.saved["labels"])):
        for side, label in enumerate(part.saved["labels"]):
            if label is not None and class_key(label) not in indices:
                vacant = [i for i in (0, 1) if labels[i] is None]
                index = side if side in vacant else vacant[0] if vacant else len(labels)
                labels[index : index + 1] = [label]
                indices[class_key(label)] = index
    if len(labels) > MOST_CLASSES:
        message = f"the models have {len(labels):,} classes, past the limit of {MOST_CLASSES:,}"
        if not may_drop:
            raise ValueError(message)
        # Each worker kept to the limit alone, and their work is committed: the group must go on.
        log.warning("%s: leaving out the last", message)
    kept = {key: index for key, index in indices.items() if index < MOST_CLASSES}
    for part in parts:
        part.classes = [kept.get(class_key(label)) for label in part.saved["labels"]]
    return labels[:MOST_CLASSES]


def _unite_features(parts: list[_Part], limit: int) -> dict[str, Any]:
    names, targets, folded = unite([part.saved["names"] for part in parts], limit)
    if folded:
        log.warning("merging moved %d features past max_features to hashed slots", folded)
    size = 1 + max(rows.max() for rows in targets)
    for part, rows in zip(parts, targets, strict=True):
        own = np.arange(len(rows), dtype=np.int32)
        part.targets = rows
        part.sources = np.full(size, -1, np.int32)
        np.maximum.at(part.sources, rows, own)
        part.extras = own[part.sources[rows] != own]
        if part.hashes and part.sources.min() < 0:
            # What it learned of a feature that another model named is in one of its slots.
            slots = look_up(part.saved["names"], names, limit)
            part.sources = np.where(part.sources < 0, slots, part.sources)
    return names


def _mix_calibration(parts: list[_Part], classes: int) -> list[float] | None:
    # A fit for two classes says nothing of the softmax for more.
    parts = [part for part in parts if (len(part.classes) > 2) == (classes > 2)]
    if not parts:
        return None
    fits = np.array([part.saved["calibration"] for part in parts])
    if classes == 2:
        fits[:, [1, 3]] *= [[part.sign] for part in parts]  # the offset and its cross term
    return [float(value) for value in _mean(parts, fits)]


def _pool_scalers(parts: list[_Part], events: int, shared_past: bool) -> dict[str, Any]:
    """The statistics of all the values that the parts saw. Sets each part's `rescaling`."""
    tables = [np.frombuffer(part.saved["scaler"]["statistics"], STATISTICS) for part in parts]
    own_rows = [table["row"].astype(np.int32) for table in tables]
    sizes = [len(table) for table in tables]
    every = np.concatenate(tables)
    targets = np.concatenate([p.targets[rows] for p, rows in zip(parts, own_rows, strict=True)])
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
    ages = np.repeat([part.saved["scaler"]["events"] for part in parts], sizes) - every["seen_at"]
    pooled["seen_at"] = events - np.round(mean(ages, share))
    bands = [
        p.targets[t["first_band"].astype(np.int32)] for p, t in zip(parts, tables, strict=True)
    ]
    first_bands = np.zeros(len(rows), np.int32)
    np.maximum.at(first_bands, places, np.concatenate(bands))
    pooled["first_band"] = first_bands
    refresh_scales(pooled)
    for part, table, at in zip(parts, tables, np.split(places, np.cumsum(sizes)[:-1]), strict=True):
        part.rescaling = _rescaling(table, pooled[at])
    return {"events": events, "statistics": pooled.view(np.float64).data}


def _rescaling(old: NDArray[np.void], new: NDArray[np.void]) -> _Rescaling:
    scaled = (old["factor"] > 0) & (new["factor"] > 0)
    old, new = old[scaled], new[scaled]
    factor = np.minimum(old["factor"], MOST_STRETCH * new["factor"])
    stretch, shift = factor / new["factor"], (new["center"] - old["center"]) * factor
    # Each new band takes the weight of the old band in which its middle lies.
    banded = old["first_band"] > 0
    middles = stretch[banded, None] * BAND_MIDDLES + shift[banded, None]
    sources = np.searchsorted((BAND_MIDDLES[1:] + BAND_MIDDLES[:-1]) / 2, middles)
    first = old["first_band"][banded, None]
    return _Rescaling(
        old["row"].astype(np.int32),
        stretch,
        shift / np.maximum(old["gap"], 1),  # the bias is always there, and the number is not
        (first + np.arange(len(BAND_MIDDLES))).astype(np.int32).ravel(),
        (first + sources).astype(np.int32).ravel(),
    )


def _width(classes: int) -> int:
    return 1 if classes == 2 else (classes + 3) // 4 * 4


def _lanes(part: _Part, saved: dict[str, Any], member: Member) -> tuple[Floats, Floats]:
    """A member's weights and averages, by lane, row and column, and its precisions; rescaled."""
    rule, averaged, _ = member
    classes = len(part.classes)
    table = np.frombuffer(saved["table"]).reshape(len(part.targets), -1, _width(classes))
    table = table[:, :, : 1 if classes == 2 else classes]
    weights = np.empty((1 + averaged, len(table), table.shape[2]))
    weights[0] = table[:, 0]
    if averaged:
        weights[1] = table[:, 0] - table[:, -1] / max(saved["steps"], 1)
    precisions = np.ones_like(weights[0])
    if isinstance(rule, rules.AROW):
        precisions /= np.maximum(table[:, 1], 1e-250)
    if change := part.rescaling:
        if part.has_bias:
            weights[:, 0] += (weights[:, change.rows] * change.shift[:, None]).sum(axis=1)
        weights[:, change.rows] *= change.stretch[:, None]
        weights[:, change.bands] = weights[:, change.band_sources]
        if isinstance(rule, rules.AROW):
            squares = np.maximum(change.stretch[:, None] ** 2, 1e-50)
            precisions[change.rows] = np.maximum(precisions[change.rows] / squares, 1)
            precisions[change.bands] = precisions[change.band_sources]
    return weights, precisions


def _mix_tables(
    parts: list[_Part],
    saved: list[dict[str, Any]],
    member: Member,
    classes: int,
    steps: int,
    shared_past: bool,
) -> Floats:
    """One member's table, laid out as `Weights` has it."""
    rule, averaged, _ = member
    shape = (len(parts[0].sources), _width(classes))
    weighted = np.zeros((1 + averaged, *shape))
    say, shares, evidence = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    for part, own in zip(parts, saved, strict=True):
        old_weights, old_precisions = _lanes(part, own, member)
        weights = old_weights.take(part.sources, axis=1)
        precisions = old_precisions.take(part.sources, axis=0)
        # Features that now share a slot add up, as if they always had.
        slots = part.targets[part.extras]
        np.add.at(weights.swapaxes(0, 1), slots, old_weights.swapaxes(0, 1)[part.extras])
        if isinstance(rule, rules.AROW):
            np.add.at(precisions, slots, old_precisions[part.extras] - 1)
        columns: slice | list[int] = slice(None)
        if classes == 2:
            weights *= part.sign
        else:
            columns = [index for index in part.classes if index is not None]
            if len(part.classes) == 2:  # the shared column splits, as it does for a third class
                weights = weights * [s - 0.5 for s in (0, 1) if part.classes[s] is not None]
            elif len(columns) < len(part.classes):
                kept = np.array([index is not None for index in part.classes])
                precisions = np.broadcast_to(precisions, weights.shape[1:])[:, kept]
                weights = weights[:, :, kept]
        knows = (part.sources >= 0)[:, None]
        own_say = part.share * knows * precisions
        weighted[:, :, columns] += weights * own_say
        say[:, columns] += own_say
        if isinstance(rule, rules.AROW):
            shares[:, columns] += part.share * knows
            evidence[:, columns] += knows * (precisions - 1) * (part.share if shared_past else 1)
    weighted /= np.maximum(say, 1e-300)
    lanes = [weighted[0]]
    if isinstance(rule, rules.AROW):
        lanes.append(1 / (1 + (evidence / np.maximum(shares, 1e-300) if shared_past else evidence)))
    if averaged:
        lanes.append((weighted[0] - weighted[1]) * steps)
    return np.stack(lanes, axis=1)
