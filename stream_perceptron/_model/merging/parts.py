"""The models that go into a merge, and how much each counts."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_perceptron._core.learning.declared import ADD, MOST, Merge
from stream_perceptron._core.learning.model import Model

Floats = NDArray[np.float64]
Rows = NDArray[np.int32]


@dataclass
class Rescaling:
    """Carries weights over to the pooled scale: old value = stretch × new value + shift."""

    rows: Rows
    stretch: Floats
    shift: Floats
    bands: Rows
    band_sources: Rows


@dataclass
class Placement:
    """Where the rows of one table go in the united table."""

    targets: Rows  # for each of its rows, the united row
    sources: Rows  # for each united row, one of its own, or -1
    extras: Rows  # its other rows, which share a hashed slot with a source
    rescaling: Rescaling | None = None


@dataclass
class Part:
    """One model, and where its features and classes go."""

    model: Model
    saved: dict[str, Any]
    share: float
    placement: Placement = field(init=False)
    classes: list[int | None] = field(init=False)  # for each of its classes, the united index

    @property
    def sign(self) -> int:
        """−1 if its two sides are the other way round."""
        return -1 if self.classes[0] == 1 or self.classes[1] == 0 else 1

    def by_united_class(self, values: Any, classes: int) -> Floats:
        """Values that are by its own classes first, with zeros for the classes that it lacks."""
        own = np.asarray(values, dtype=np.float64)
        placed = np.zeros((classes, *own.shape[1:]))
        for index, value in zip(self.classes, own, strict=True):
            if index is not None:
                placed[index] = value
        return placed

    def column_sources(self, classes: int) -> list[tuple[int, float]]:
        """For each united column of weights: its own column, and a factor that is 0 if it has none.

        Two classes share one column w, which splits into −w/2 and w/2 beside a third class.
        """
        if classes == 2:
            return [(0, self.sign)]
        sources = [(0, 0.0)] * classes
        for own, index in enumerate(self.classes):
            if index is not None:
                sources[index] = (0, own - 0.5) if len(self.classes) == 2 else (own, 1.0)
        return sources


@dataclass
class Merging:
    """One merge: its parts, and the ways in which their numbers combine."""

    parts: list[Part]
    classes: int
    shared_past: bool  # whether the parts went on from one earlier mix

    def mean(self, values: Iterable[Any]) -> Any:
        total = sum(part.share * value for part, value in zip(self.parts, values, strict=True))
        return total / sum(part.share for part in self.parts)

    def total(self, values: Iterable[Any]) -> Any:
        """Counts add up, unless each of them holds a common past."""
        return self.mean(values) if self.shared_past else sum(values)

    def combine(self, how: Merge, values: list[Any]) -> Any:
        """A value from each part as one. Whole numbers stay whole."""
        if how is MOST:
            return max(values)
        combined = self.total(values) if how is ADD else self.mean(values)
        return round(combined) if isinstance(values[0], int) else combined

    def combine_by_class(self, how: Merge, lists: list[list[float]]) -> Any:
        pairs = zip(self.parts, lists, strict=True)
        placed = [part.by_united_class(values, self.classes) for part, values in pairs]
        return self.combine(how, placed).tolist()
