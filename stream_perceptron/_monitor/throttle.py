"""Limits how often the monitor computes a figure that reads every weight and so pauses learning."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

Figure = TypeVar("Figure")

SLOW = 0.02  # seconds; a figure that takes less is computed every time
REUSE_FACTOR = 50  # a slow figure is reused for this many times as long as it took


class _Cached(NamedTuple):
    figure: Any
    expires_at: float


_by_model: WeakKeyDictionary[Any, dict[str, _Cached]] = WeakKeyDictionary()


def throttled(model: Any, name: str, compute: Callable[[], Figure]) -> Figure:
    """Calls `compute`, unless the model has a recent result under this name that was slow."""
    cache = _by_model.setdefault(model, {})
    started = time.monotonic()
    if name in cache and started < cache[name].expires_at:
        figure: Figure = cache[name].figure
        return figure
    figure = compute()
    seconds = time.monotonic() - started
    if seconds > SLOW:
        cache[name] = _Cached(figure, started + REUSE_FACTOR * seconds)
    return figure
