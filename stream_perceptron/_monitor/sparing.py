"""Figures that take a pass over the whole model, during which it cannot learn."""

import time
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

Figure = TypeVar("Figure")

QUICK = 0.02  # seconds; what takes less is always found anew
REST = 50  # times as long as it took, so that watching costs at most a fiftieth

_kept: "weakref.WeakKeyDictionary[Any, dict[str, tuple[float, Any]]]"
_kept = weakref.WeakKeyDictionary()


def sparingly(owner: Any, name: str, find: Callable[[], Figure]) -> Figure:
    """The owner's figure, or its last one if that was slow to find and is not yet old."""
    figures, started = _kept.setdefault(owner, {}), time.monotonic()
    if name not in figures or started >= figures[name][0]:
        figure, seconds = find(), time.monotonic() - started
        figures[name] = started + (REST * seconds if seconds > QUICK else 0), figure
    kept: Figure = figures[name][1]
    return kept
