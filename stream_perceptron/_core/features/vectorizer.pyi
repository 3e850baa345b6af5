from array import array
from collections.abc import Mapping
from typing import Any, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from .judge import Judge

__all__ = [
    "BAND_MIDDLES",
    "STATISTICS_COLUMNS",
    "YOUNG_VALUES",
    "Union",
    "Vectorizer",
    "refresh_scales",
]

STATISTICS_COLUMNS: list[str]
YOUNG_VALUES: float
BAND_MIDDLES: list[float]

@final
class Vectorizer:  # the rest is used from Cython only: see vectorizer.pxd
    judge: Judge
    @property
    def is_legacy(self) -> bool: ...
    def band_range(self, name: Any) -> tuple[str, float | None, float | None] | None: ...
    def has_field(self, key: Any) -> bool: ...
    def first_keys(self, count: int) -> list[Any]: ...
    def describe(self, x: Mapping[Any, Any]) -> dict[int, tuple[str, Any]]: ...
    def unseen_fields(self, x: Mapping[Any, Any]) -> list[str]: ...

@disjoint_base
class Union:
    def __new__(cls, vectorizers: list[Vectorizer]) -> Union: ...
    @property
    def folded(self) -> int: ...
    @property
    def vacant(self) -> int: ...
    def add(self, vectorizer: Vectorizer, is_first: bool) -> array[int]: ...
    def rows_in(self, vectorizer: Vectorizer) -> array[int]: ...
    def dump(self) -> dict[str, Any]: ...

def refresh_scales(statistics: NDArray[np.void]) -> None: ...
