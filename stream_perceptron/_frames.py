"""river's mini-batch interface, on numpy arrays and on any data frame that narwhals knows."""

from collections.abc import Iterator
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from ._core.model import Model
from ._errors import BadEvent


class _Rows:
    """A table as a matrix of floats where it is one, and as dicts otherwise."""

    def __init__(self, table: Any) -> None:
        frame = nw.from_native(table, eager_only=True, pass_through=True)
        self.frame = frame if isinstance(frame, nw.DataFrame) else None
        self.matrix: NDArray[np.float64] | None = None
        if self.frame is not None:
            self.keys: list[Any] = list(self.frame.columns)
            self.size = len(self.frame)
            if self.keys and all(dtype.is_numeric() for dtype in self.frame.schema.values()):
                self.matrix = self.frame.select(nw.all().cast(nw.Float64)).to_numpy()
                if self.matrix.dtype != np.float64:  # pandas' nullable columns give objects
                    self.matrix = None
            return
        self.array = np.asarray(table, dtype=None if hasattr(table, "dtype") else object)
        if self.array.ndim != 2:
            raise BadEvent("X is a data frame or a 2-D array", "malformed")
        self.size, self.keys = len(self.array), list(range(self.array.shape[1]))
        if self.array.dtype.kind in "fiu":
            self.matrix = self.array.astype(np.float64, copy=False)

    def __iter__(self) -> Iterator[dict[Any, Any]]:
        rows = self.array if self.frame is None else self.frame.iter_rows()
        return (dict(zip(self.keys, row, strict=True)) for row in rows)

    def like_input(self, result: Any) -> Any:
        """The result in the input's own library, and with its index if it has one."""
        assert self.frame is not None
        native = result.to_native()
        if (index := nw.maybe_get_index(self.frame)) is not None:
            native.index = index
        return native


def learn(model: Model, X: Any, y: Any, w: Any) -> None:
    rows = _Rows(X)
    if getattr(y, "ndim", 1) != 1:
        raise BadEvent("y has one label for each row, in one dimension", "label")
    labels = y.to_list() if hasattr(y, "to_list") else y.tolist() if hasattr(y, "tolist") else [*y]
    weights = np.asarray(w, dtype=np.float64)
    if len(labels) != rows.size or weights.shape not in ((), (rows.size,)):
        raise BadEvent(f"X has {rows.size} rows; y and w must have as many", "malformed")
    if not ((weights >= 0) & (weights <= 1e12)).all():
        raise BadEvent("a weight is a number from 0 to 1e12", "weight")
    weights = np.ascontiguousarray(np.broadcast_to(weights, rows.size))
    before = model._facts()["events"]
    try:
        if rows.matrix is not None:
            model._run_matrix(rows.matrix, rows.keys, labels, weights)
        else:
            for x, label, weight in zip(rows, labels, weights, strict=True):
                model.learn_one(x, label, weight)
    except BadEvent as error:
        row = model._facts()["events"] - before
        message = f"row {row}: {error}; the rows before it were learned"
        raise BadEvent(message, error.reason) from None


def predict(model: Model, X: Any) -> Any:
    rows = _Rows(X)
    if rows.matrix is not None:
        labels = model._run_matrix(rows.matrix, rows.keys)
    else:
        labels = [model.predict_one(x) for x in rows]
    if rows.frame is not None:
        backend = nw.get_native_namespace(rows.frame)
        return rows.like_input(nw.new_series("prediction", labels, backend=backend))
    # numpy would turn a mix of 1 and "a" into text.
    return np.array(labels, dtype=None if len(set(map(type, labels))) == 1 else object)


def predict_proba(model: Model, X: Any) -> Any:
    rows = _Rows(X)
    labels = [label for label in model._labels() if label is not None]
    matrix = np.array([list(model.predict_proba_one(x).values()) for x in rows], dtype=np.float64)
    matrix = matrix.reshape(rows.size, len(labels))
    if rows.frame is None:
        return matrix
    backend = nw.get_native_namespace(rows.frame)
    if rows.frame.implementation.is_pandas_like():
        return backend.DataFrame(matrix, columns=labels, index=nw.maybe_get_index(rows.frame))
    columns = {str(label): matrix[:, i] for i, label in enumerate(labels)}
    return rows.like_input(nw.from_dict(columns, backend=backend))
