from collections.abc import Iterator
from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

from stream_perceptron._events.event import EventSequence

MOST_COLUMNS: int
MOST_TEXT: int

@final
class Column:
    def __new__(
        cls,
        entries: NDArray[Any],
        is_present: Any = None,
        text: bytes | None = None,
        codes: NDArray[Any] | None = None,
    ) -> Self: ...
    @property
    def n_rows(self) -> int: ...
    @property
    def longest_text(self) -> int: ...
    @property
    def text(self) -> bytes: ...
    @staticmethod
    def of_nulls(n_rows: int) -> Column: ...
    @staticmethod
    def of_texts(texts: list[Any]) -> Column: ...
    def take(self, codes: NDArray[Any], is_present: Any = None) -> Column: ...
    def add_to_checksums(self, checksums: NDArray[np.uint64]) -> None: ...

@final
class RowFeatures(EventSequence):
    def __new__(cls, columns: dict[str, Column], n_rows: int) -> Self: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Any]: ...

@final
class RowEvents(EventSequence):
    def __new__(
        cls, columns: dict[str, Column], n_rows: int, part_names: tuple[str | None, ...]
    ) -> Self: ...
