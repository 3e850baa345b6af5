"""Many models into one, by feature and class name (McDonald, Hall and Mann 2010)."""

from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from stream_perceptron._model.changes import describe
from stream_perceptron._model.linear import LinearModel

from .blend import mix_blends
from .classes import by_united_class, unite_classes
from .committee import mix_committees
from .features import unite_features
from .members import mix_cells, mix_member
from .parts import Part, tally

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
    if any(part.saved["design"] != parts[0].saved["design"] for part in parts):
        raise ValueError("the models differ in their members: different releases began them")
    result = models[0].clone()
    result._restore(_all_but_weights(parts, shared_past))
    # Models that were over the budget already lose nothing by being merged.
    budget = result._facts()["max_memory"]
    result._set_memory_limit(max(budget, *(part.model._facts()["memory"] for part in parts)))
    mix_cells(result, parts, shared_past)
    result._set_memory_limit(budget)
    return result


def _all_but_weights(parts: list[Part], shared_past: bool) -> dict[str, Any]:
    def total(values: Iterable[Any]) -> Any:
        return tally(parts, values, shared_past)

    labels = unite_classes(parts, may_drop=shared_past)
    counts = total(by_united_class(part, part.saved["counts"], len(labels)) for part in parts)
    design = parts[0].model._design
    members = [
        mix_member(spec, index, parts, len(labels), shared_past)
        for index, spec in enumerate(design["members"])
    ]
    mix_ensembles = mix_blends if design["ensemble"]["kind"] == "mix" else mix_committees
    return {
        **{
            key: round(total(part.saved[key] for part in parts))
            for key in ("events", "mistakes", "updates", "short_events")
        },
        "merged": True,
        "weighted": any(part.saved["weighted"] for part in parts),
        "labels": labels,
        "counts": counts.tolist(),
        "total_count": total(part.saved["total_count"] for part in parts),
        "design": parts[0].saved["design"],
        "features": unite_features(parts, shared_past),
        "ensemble": {"members": members, **mix_ensembles(parts, len(labels))},
    }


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
