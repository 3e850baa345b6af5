"""The rows of a data frame, an array or a sparse matrix."""

import sys
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from stream_perceptron._core.columns import MOST_COLUMNS, MOST_TEXT, Column, RowFeatures
from stream_perceptron._errors import BadEvent

BLOCK = 2**15  # rows whose columns are converted at once
LEAST_ROWS = 1000  # for converting columns to be quicker than making a dict of each row
# UInt64 is not among them, since an int64 cannot hold all its values.
NUMBERS = (
    *(nw.Float32, nw.Float64, nw.Int8, nw.Int16, nw.Int32, nw.Int64),
    *(nw.UInt8, nw.UInt16, nw.UInt32),
)


class Table:
    """Gives each row as an event, and also a matrix of floats where it is one."""

    keys: list[Any] | range
    size: int
    matrix: NDArray[np.float64] | None = None

    def __iter__(self) -> Iterator[dict[Any, Any]]:
        raise NotImplementedError

    def features(self) -> Iterator[Any]:
        """The rows in the quickest form that the compiled model takes."""
        return iter(self)


class Frame(Table):
    def __init__(self, frame: nw.DataFrame[Any], as_floats: bool) -> None:
        self.frame, self.keys, self.size = frame, list(frame.columns), len(frame)
        if as_floats and self.keys and all(dtype.is_numeric() for dtype in frame.schema.values()):
            matrix = frame.select(nw.all().cast(nw.Float64)).to_numpy()
            if matrix.dtype == np.float64:  # pandas' nullable columns give objects
                self.matrix = matrix

    def __iter__(self) -> Iterator[dict[Any, Any]]:
        return (dict(zip(self.keys, row, strict=True)) for row in self.frame.iter_rows())

    def features(self) -> Iterator[Any]:
        if self.size < LEAST_ROWS or not 0 < len(self.keys) <= MOST_COLUMNS:
            return iter(self)
        if any(type(key) is not str for key in self.keys):
            return iter(self)
        schema = self.frame.schema  # once, since pandas' objects are examined for it
        blocks = (self.frame[start : start + BLOCK] for start in range(0, self.size, BLOCK))
        return chain.from_iterable(_block_features(block, schema) for block in blocks)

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


def _block_features(block: nw.DataFrame[Any], schema: nw.Schema) -> Iterable[Any]:
    columns = {}
    for series in block.iter_columns():
        if (column := _as_column(series, schema[series.name])) is None:
            return Frame(block, as_floats=False)
        columns[series.name] = column
    if sum(len(column.text) for column in columns.values()) > MOST_TEXT:
        return Frame(block, as_floats=False)
    return RowFeatures(columns, len(block))


def _as_column(series: nw.Series[Any], dtype: Any) -> Column | None:
    """None unless the series has only numbers, booleans or strings."""
    if dtype in NUMBERS or dtype == nw.Boolean:
        is_present = _is_present(series)
        if is_present is not None:
            series = series.fill_null(False if dtype == nw.Boolean else 0)
        values = series.to_numpy()
        return Column(values, is_present) if values.dtype.kind in "fiub" else None
    if dtype not in (nw.String, nw.Categorical, nw.Enum, nw.Object):
        return None
    try:
        if series.implementation.is_pandas_like():
            codes, distinct = series.to_native().factorize()
            return Column.of_texts(distinct.tolist()).take(codes, codes >= 0)
        if series.implementation.is_polars() and dtype != nw.Object:
            return _joined_texts(series.cast(nw.String))
        return Column.of_texts(series.to_list())
    except (TypeError, ValueError):  # a value is no string, or has no UTF-8, or they are too long
        return None


def _is_present(series: nw.Series[Any]) -> NDArray[np.bool_] | None:
    return ~series.is_null().to_numpy().astype(bool) if series.null_count() else None


def _joined_texts(series: nw.Series[Any]) -> Column:
    """polars joins its strings sooner than it finds the distinct ones."""
    texts = series.to_native().fill_null("").str
    sizes, text = texts.len_bytes().to_numpy(), texts.join("").item().encode()
    return Column(sizes, _is_present(series), text)


def _shape(matrix: Any) -> tuple[int, range]:
    if matrix.ndim != 2:
        raise BadEvent("X is a data frame, a 2-D array or a sparse matrix", "malformed")
    return matrix.shape[0], range(matrix.shape[1])
