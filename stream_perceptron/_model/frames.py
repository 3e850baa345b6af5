"""river's mini-batch interface, on arrays and on any data frame that narwhals knows."""

import collections
import logging
import weakref
from collections.abc import Iterable
from typing import Any, Protocol

import narwhals as nw
import numpy as np

from stream_perceptron._core.features.vectorizer import Vectorizer
from stream_perceptron._core.learning.model import Model
from stream_perceptron._errors import BadEvent

from .settings import Settings
from .tables import Frame, Sparse, Table, read_table

log = logging.getLogger("stream_perceptron")

BLOCK = 2**14  # rows whose labels and weights are spelled out at once, so that they stay in cache

_last_warning: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()  # by model


class Classifier(Protocol):
    """What this module needs of a model."""

    _running: Settings

    @property
    def _vectorizer(self) -> Vectorizer: ...
    @property
    def labels(self) -> list[Any]: ...
    def learn_one(self, x: Any, y: Any, w: float = ...) -> None: ...
    def predict_one(self, x: Any) -> Any: ...
    def predict_proba_one(self, x: Any) -> dict[Any, float]: ...
    def _facts(self) -> dict[str, Any]: ...
    def _run_matrix(
        self, matrix: Any, keys: list[Any], labels: Any = ..., weights: Any = ...
    ) -> list[Any]: ...


def learn(model: Classifier, X: Any, y: Any, w: Any) -> None:
    table = _read(model, X, "learn_one")
    if getattr(y, "ndim", 1) != 1 or isinstance(y, str) or not isinstance(y, Iterable):
        raise BadEvent("y has one label for each row, in one dimension", "label")
    labels = y if isinstance(y, np.ndarray) else _as_list(y)
    try:
        weights = np.asarray(w, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        weights = np.array(np.nan)
    if len(labels) != table.size or weights.shape not in ((), (table.size,)):
        raise BadEvent(f"X has {table.size} rows; y and w must have as many", "malformed")
    if not ((weights >= 0) & (weights <= 1e12)).all():
        raise BadEvent("a weight is a number from 0 to 1e12", "weight")
    weights = np.broadcast_to(weights, table.size)
    before = model._facts()["events"]
    try:
        if table.matrix is not None:
            for start in range(0, table.size, BLOCK):
                block = slice(start, start + BLOCK)
                matrix, keys = table.matrix[block], list(table.keys)
                model._run_matrix(matrix, keys, _as_list(labels[block]), weights[block].copy())
        elif _is_compiled(model, "learn_one"):
            steps = map(model.learn_one, table.features(), _as_list(labels), weights.data)
            collections.deque(steps, maxlen=0)  # runs them sooner than a loop in Python would
        else:
            for x, label, weight in zip(table, _as_list(labels), weights.tolist(), strict=True):
                if weight == 1:  # a subclass's learn_one may take no weight
                    model.learn_one(x, label)
                else:
                    model.learn_one(x, label, weight)
    except BadEvent as error:
        row = model._facts()["events"] - before
        message = f"row {row}: {error}; the rows before it were learned"
        raise BadEvent(message, error.reason) from None


def predict(model: Classifier, X: Any) -> Any:
    table = _read(model, X, "predict_one")
    if table.matrix is not None:
        labels = model._run_matrix(table.matrix, list(table.keys))
    else:
        labels = [model.predict_one(x) for x in _rows(model, table, "predict_one")]
    # Left to guess, numpy turns a mix of 1 and "a" into text, and tuples into a matrix.
    alike = len(set(map(type, model.labels))) == 1 and np.isscalar(model.labels[0])
    alike = alike and None not in labels[:1]
    if not isinstance(table, Frame):
        return np.array(labels) if alike else np.fromiter(labels, object)
    dtype = None if alike or None in labels[:1] or not model.labels else nw.Object()
    backend = nw.get_native_namespace(table.frame)
    return table.like_input(nw.new_series("prediction", labels, dtype, backend=backend))


def predict_proba(model: Classifier, X: Any) -> Any:
    table = _read(model, X, "predict_proba_one")
    labels = model.labels
    unknown = [np.nan] * len(labels)  # from a model that has learned no label yet
    events = _rows(model, table, "predict_proba_one")
    rows = [list(model.predict_proba_one(x).values()) or unknown for x in events]
    matrix = np.array(rows, dtype=np.float64).reshape(table.size, len(labels))
    if not isinstance(table, Frame):
        return matrix
    backend = nw.get_native_namespace(table.frame)
    if table.frame.implementation.is_pandas_like():
        return backend.DataFrame(matrix, columns=labels, index=nw.maybe_get_index(table.frame))
    columns = {str(label): matrix[:, i] for i, label in enumerate(labels)}
    return table.like_input(nw.from_dict(columns, backend=backend))


def _read(model: Classifier, X: Any, method: str) -> Table:
    """`method` is the one for a single row, which a subclass may have overridden."""
    # As floats, two long integer ids could become one category.
    as_floats = not (model._running.categorical or model._running.text)
    is_compiled = _is_compiled(model, method)
    table = read_table(X, as_floats and is_compiled)
    if is_compiled and table.size and model._facts()["events"]:
        warning = _mismatch(model, table, may_add_columns=method == "learn_one")
        if warning and _last_warning.get(model) != warning:
            _last_warning[model] = warning
            log.warning("%s", warning)
    return table


def _is_compiled(model: Classifier, method: str) -> bool:
    return getattr(type(model), method) is getattr(Model, method)


def _rows(model: Classifier, table: Table, method: str) -> Iterable[Any]:
    """A subclass's own method gets dicts."""
    return table.features() if _is_compiled(model, method) else table


def _mismatch(model: Classifier, table: Table, may_add_columns: bool) -> str | None:
    """Columns under other names, or in other places, would silently count for nothing."""
    knows, width = model._vectorizer.has_field, len(table.keys)
    if not isinstance(table, Frame) and knows(width):
        last = width
        while knows(last + 1):
            last += 1
        return (
            f"X has {width} columns, but the model learned from columns 0 to {last}: an array's "
            "columns are named by their place, so none can be left out"
        )
    if isinstance(table, Sparse):
        return None  # most of its columns are expected to be new
    keys = [key for key in table.keys if str(key) not in model._running.ignore]
    unknown = [key for key in keys if not knows(key)]
    if not unknown or (may_add_columns and len(unknown) < len(keys)):
        return None
    warning = f"the model has learned nothing from the columns {unknown!r:.200}"
    if len(unknown) == len(keys):
        warning += f"; its features include {model._vectorizer.first_keys(10)!r:.200}"
    return warning


def _as_list(y: Any) -> list[Any]:
    convert = getattr(y, "to_list", None) or getattr(y, "tolist", None)
    return convert() if convert else list(y)
