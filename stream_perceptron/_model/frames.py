"""river's mini-batch interface, on numpy arrays and on any data frame that narwhals knows."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from stream_perceptron._errors import BadEvent

BLOCK = 2**14  # rows whose labels and weights are spelled out at once, so that they stay in cache


class Classifier(Protocol):
    """What this module needs of a model."""

    text: Any
    categorical: Any

    @property
    def labels(self) -> list[Any]: ...
    def learn_one(self, x: Any, y: Any, w: float = ...) -> None: ...
    def predict_one(self, x: Any) -> Any: ...
    def predict_proba_one(self, x: Any) -> dict[Any, float]: ...
    def _facts(self) -> dict[str, int]: ...
    def _run_matrix(
        self, matrix: Any, keys: list[Any], labels: Any = ..., weights: Any = ...
    ) -> list[Any]: ...


class _Rows:
    """A table as a matrix of floats where it is one, and as dicts otherwise."""

    def __init__(self, table: Any, model: Classifier) -> None:
        # As floats, two long integer ids could become one category.
        as_floats = not (model.categorical or model.text)
        frame = nw.from_native(table, eager_only=True, pass_through=True)
        self.frame = frame if isinstance(frame, nw.DataFrame) else None
        self.matrix: NDArray[np.float64] | None = None
        if self.frame is not None:
            self.keys: list[Any] = list(self.frame.columns)
            self.size = len(self.frame)
            numeric = all(dtype.is_numeric() for dtype in self.frame.schema.values())
            if as_floats and numeric and self.keys:
                self.matrix = self.frame.select(nw.all().cast(nw.Float64)).to_numpy()
                if self.matrix.dtype != np.float64:  # pandas' nullable columns give objects
                    self.matrix = None
            return
        if np.ma.isMaskedArray(table):
            table = np.where(table.mask, np.array(None), table.data)
        self.array = np.asarray(table, dtype=None if hasattr(table, "dtype") else object)
        if self.array.ndim != 2:
            raise BadEvent("X is a data frame or a 2-D array", "malformed")
        self.size, self.keys = len(self.array), list(range(self.array.shape[1]))
        if as_floats and self.array.dtype.kind in "fiub":
            self.matrix = self.array.astype(np.float64, copy=False)

    def __iter__(self) -> Iterator[dict[Any, Any]]:
        rows = (
            (row.tolist() for row in self.array) if self.frame is None else self.frame.iter_rows()
        )
        return (dict(zip(self.keys, row, strict=True)) for row in rows)

    def like_input(self, result: Any) -> Any:
        """The result in the input's own library, and with its index if it has one."""
        assert self.frame is not None
        native = result.to_native()
        if (index := nw.maybe_get_index(self.frame)) is not None:
            native.index = index
        return native


def learn(model: Classifier, X: Any, y: Any, w: Any) -> None:
    rows = _Rows(X, model)
    if getattr(y, "ndim", 1) != 1 or isinstance(y, str) or not isinstance(y, Iterable):
        raise BadEvent("y has one label for each row, in one dimension", "label")
    labels = y if isinstance(y, np.ndarray) else _as_list(y)
    try:
        weights = np.asarray(w, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        weights = np.array(np.nan)
    if len(labels) != rows.size or weights.shape not in ((), (rows.size,)):
        raise BadEvent(f"X has {rows.size} rows; y and w must have as many", "malformed")
    if not ((weights >= 0) & (weights <= 1e12)).all():
        raise BadEvent("a weight is a number from 0 to 1e12", "weight")
    weights = np.broadcast_to(weights, rows.size)
    before = model._facts()["events"]
    try:
        if rows.matrix is not None:
            for start in range(0, rows.size, BLOCK):
                block = slice(start, start + BLOCK)
                model._run_matrix(
                    rows.matrix[block], rows.keys, _as_list(labels[block]), weights[block].copy()
                )
        else:
            for x, label, weight in zip(rows, _as_list(labels), weights, strict=True):
                model.learn_one(x, label, weight)
    except BadEvent as error:
        row = model._facts()["events"] - before
        message = f"row {row}: {error}; the rows before it were learned"
        raise BadEvent(message, error.reason) from None


def _as_list(y: Any) -> list[Any]:
    return y.to_list() if hasattr(y, "to_list") else y.tolist() if hasattr(y, "tolist") else [*y]


def predict(model: Classifier, X: Any) -> Any:
    rows = _Rows(X, model)
    if rows.matrix is not None:
        labels = model._run_matrix(rows.matrix, rows.keys)
    else:
        labels = [model.predict_one(x) for x in rows]
    # Left to guess, numpy turns a mix of 1 and "a" into text, and tuples into a matrix.
    alike = len(set(map(type, model.labels))) == 1 and np.isscalar(model.labels[0])
    if rows.frame is None:
        return np.array(labels) if alike else np.fromiter(labels, object)
    dtype = None if alike or not model.labels else nw.Object()
    backend = nw.get_native_namespace(rows.frame)
    return rows.like_input(nw.new_series("prediction", labels, dtype, backend=backend))


def predict_proba(model: Classifier, X: Any) -> Any:
    rows = _Rows(X, model)
    labels = model.labels
    matrix = np.array([list(model.predict_proba_one(x).values()) for x in rows], dtype=np.float64)
    matrix = matrix.reshape(rows.size, len(labels))
    if rows.frame is None:
        return matrix
    backend = nw.get_native_namespace(rows.frame)
    if rows.frame.implementation.is_pandas_like():
        return backend.DataFrame(matrix, columns=labels, index=nw.maybe_get_index(rows.frame))
    columns = {str(label): matrix[:, i] for i, label in enumerate(labels)}
    return rows.like_input(nw.from_dict(columns, backend=backend))
