"""Many models into one, by feature and class name (McDonald, Hall and Mann 2010)."""

from collections.abc import Iterable
from typing import TypeVar

import numpy as np

from .changes import describe
from .linear import LinearModel
from .merging import merge_into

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
    result = models[0].clone()
    merge_into(result, models, _shares(models, weights), shared_past=shared_past)
    return result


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
