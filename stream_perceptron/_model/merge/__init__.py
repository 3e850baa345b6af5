"""Many models into one, by feature and class name (McDonald, Hall and Mann 2010)."""

from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from stream_perceptron._core.learning.declared import ADD
from stream_perceptron._model.changes import describe
from stream_perceptron._model.linear import LinearModel

from .cells import merge_cells
from .classes import unite_classes
from .ensembles import merge_committees, merge_mixes
from .features import unite_features
from .parts import Merging, Part

M = TypeVar("M", bound=LinearModel)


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


def _combine(models: list[M], weights: Iterable[float] | None, shared_past: bool) -> M:
    _check_alike(models)
    parts = [
        Part(model, model._dump(), share)
        for model, share in zip(models, _shares(models, weights), strict=True)
        if share
    ]
    labels = unite_classes(parts, may_drop=shared_past)
    return _build(models[0].clone(), Merging(parts, len(labels), shared_past), labels)


def turned(model: LinearModel) -> dict[str, Any]:
    """What a model of two classes would save if they had been on each other's sides."""
    part = Part(model, model._dump(), 1.0)
    part.classes = [1, 0]
    result = _build(model.clone(), Merging([part], 2, shared_past=True), model._labels()[::-1])
    return result._dump() | {"merged": part.saved["merged"]}


def _build(result: M, merging: Merging, labels: list[Any]) -> M:
    """Gives a new model all that the parts learned."""
    parts = merging.parts
    result._restore(_all_but_cells(merging, labels))
    # Models that were over the budget already lose nothing by being merged.
    budget = result._facts()["max_memory"]
    result._set_memory_limit(max(budget, *(part.model._facts()["memory"] for part in parts)))
    merge_cells(result._members, merging)
    result._set_memory_limit(budget)
    return result


def _all_but_cells(merging: Merging, labels: list[Any]) -> dict[str, Any]:
    """What the merged model would save, if its members' cells were blank."""
    saved = [part.saved for part in merging.parts]
    features = unite_features(merging)
    largest = _largest([part.model for part in merging.parts])
    by_member = zip(*(part.model._members for part in merging.parts), strict=True)
    members = [
        member.merge(list(own), merging)
        for member, own in zip(largest._members, by_member, strict=True)
    ]
    is_mix = largest._design["ensemble"]["kind"] == "mix"
    ensemble = merge_mixes(merging) if is_mix else merge_committees(merging)
    counters = ("events", "mistakes", "updates", "short_events", "total_count")
    return {
        **{key: merging.combine(ADD, [one[key] for one in saved]) for key in counters},
        "merged": True,
        "weighted": any(one["weighted"] for one in saved),
        "labels": labels,
        "counts": merging.combine_by_class(ADD, [one["counts"] for one in saved]),
        "design": None if saved[0]["design"] is None else largest._design,
        "features": features,
        "ensemble": {"members": members, **ensemble},
    }


def _largest(models: list[LinearModel]) -> LinearModel:
    """The model with the largest tables: its members were made under the largest budget."""
    sizes = []
    for model in models:
        if _unsized_specs(model) != _unsized_specs(models[0]):
            raise ValueError("the models differ in their members: different releases began them")
        pairs = zip(model._members, model._design["members"], strict=True)
        sizes.append([spec[key] for member, spec in pairs for key in member.sized(0)])
    return models[sizes.index(max(sizes))]


def _unsized_specs(model: LinearModel) -> list[dict[str, Any]]:
    pairs = zip(model._members, model._design["members"], strict=True)
    return [spec | member.sized(0) for member, spec in pairs]


def _check_alike(models: list[M]) -> None:
    if not models:
        raise ValueError("there are no models to merge")
    for model in models:
        if not isinstance(model, LinearModel):
            raise TypeError(f"only our perceptrons can be merged, not {type(model).__name__}")
    first, *others = models
    for other in others:
        if type(other).__name__ != type(first).__name__:
            kinds = f"{type(first).__name__!r} and {type(other).__name__!r}"
            raise ValueError(f"the models differ in kind: {kinds}")
        for name in first._running.differences(other._running):
            values = f"{describe(first._running, name)} and {describe(other._running, name)}"
            raise ValueError(f"the models differ in {name}: {values}")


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
