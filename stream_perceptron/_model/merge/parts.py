"""The models that go into a merge, and how much each counts."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_perceptron._model.linear import LinearModel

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

    model: LinearModel
    saved: dict[str, Any]
    share: float
    placement: Placement = field(init=False)
    classes: list[int | None] = field(init=False)  # for each of its classes, the united index

    @property
    def sign(self) -> int:
        """−1 if its two sides are the other way round."""
        return -1 if self.classes[0] == 1 or self.classes[1] == 0 else 1


def mean(parts: list[Part], values: Iterable[Any]) -> Any:
    total = sum(part.share * value for part, value in zip(parts, values, strict=True))
    return total / sum(part.share for part in parts)


def tally(parts: list[Part], values: Iterable[Any], shared_past: bool) -> Any:
    """Counts add up, unless each of them holds a common past."""
    return mean(parts, values) if shared_past else sum(values)
