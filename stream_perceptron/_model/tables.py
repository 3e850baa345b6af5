"""The rows of a data frame, an array or a sparse matrix."""

import sys
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from stream_perceptron._errors import BadEvent


class Table:
    """Gives each row as an event, and also a matrix of floats where it is one."""

    keys: list[Any] | range
    size: int
    matrix: NDArray[np.float64] | None = None

    def __iter__(self) -> Iterator[dict[Any, Any]]:
        raise NotImplementedError


class Frame(Table):
    def __init__(self, frame: nw.DataFrame[Any], as_floats: bool) -> None:
        self.frame, self.keys, self.size = frame, list(frame.columns), len(frame)
        if as_floats and self.keys and all(dtype.is_numeric() for dtype in frame.schema.values()):
            matrix = frame.select(nw.all().cast(nw.Float64)).to_numpy()
            if matrix.dtype == np.float64:  # pandas' nullable columns give objects
                self.matrix = matrix

    def __iter__(self) -> Iterator[dict[Any, Any]]:
        return (dict(zip(self.keys, row, strict=True)) for row in self.frame.iter_rows())

    def like_input(self, result: Any) -> Any:
        """The result in the input's own library, and with its index if it has one."""
        native = result.to_native()
        if (index := nw.maybe_get_index(self.frame)) is not None:
            native.index = index
        return native


class Array(Table):
    def __init__(self, array: Any, as_floats: bool) -> None:
        if np.ma.isMaskedArray(array):
            array = np.where(array.mask, np.array(None), array.data)
        self.array = np.asarray(array, dtype=None if hasattr(array, "dtype") else object)
        self.size, self.keys = _shape(self.array)
        if as_floats and self.array.dtype.kind in "fiub":
            self.matrix = self.array.astype(np.float64, copy=False)

    def __iter__(self) -> Iterator[dict[Any, Any]]:
        return (dict(enumerate(row.tolist())) for row in self.array)


class Sparse(Table):
    """A row has the cells that are stored for it, as in a libsvm file."""

    def __init__(self, matrix: Any) -> None:
        self.size, self.keys = _shape(matrix)
        self.rows = matrix.tocsr()
        if not self.rows.has_canonical_format:
            self.rows = self.rows.copy()
            self.rows.sum_duplicates()

    def __iter__(self) -> Iterator[dict[Any, Any]]:
        columns, values = self.rows.indices, self.rows.data
        for start, end in pairwise(self.rows.indptr.tolist()):
            yield dict(zip(columns[start:end].tolist(), values[start:end].tolist(), strict=True))


def read_table(table: Any, as_floats: bool) -> Table:
    frame = nw.from_native(table, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return Frame(frame, as_floats)
    sparse = sys.modules.get("scipy.sparse")  # whoever has such a matrix has imported it
    if sparse is not None and sparse.issparse(table):
        return Sparse(table)
    return Array(table, as_floats)


def _shape(matrix: Any) -> tuple[int, range]:
    if matrix.ndim != 2:
        raise BadEvent("X is a data frame, a 2-D array or a sparse matrix", "malformed")
    return matrix.shape[0], range(matrix.shape[1])
