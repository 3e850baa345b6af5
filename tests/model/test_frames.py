import math
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from stream_perceptron import BadEvent, Perceptron
from stream_perceptron._model import tables
from tests.model.streams import MODELS, blobs, state, trained

EVENTS = blobs(60, classes=3)
LABELS = ["xyz"[y] for _, y in EVENTS]
NUMERIC = [x for x, _ in EVENTS]
NUMBERED = [dict(enumerate(x.values())) for x in NUMERIC]
GAPPY = [
    {"n": i if i % 3 else None, "b": x["b"] if i > 20 else None} for i, x in enumerate(NUMERIC)
]
MIXED = [
    x | {"city": [None, "Oslo", "Rome"][i % 3], "new": i % 2 == 0} for i, x in enumerate(GAPPY)
]
NESTED = [{"v": list(x.values()), "user": x} for x in NUMERIC]


def array(rows, dtype=None):
    return np.array([list(row.values()) for row in rows], dtype)


def numbered(rows):
    return [dict(enumerate(row.values())) for row in rows]


# A table, and the events that it stands for.
TABLES = {
    "numpy": (array(NUMERIC), NUMBERED),
    "numpy_by_column": (np.asfortranarray(array(NUMERIC)), NUMBERED),
    "numpy_bool": (array(NUMERIC) > 0, [{k: v > 0 for k, v in x.items()} for x in NUMBERED]),
    "numpy_nan": (array(GAPPY, float), numbered(GAPPY)),
    "numpy_masked": (np.ma.fix_invalid(array(GAPPY, float)), numbered(GAPPY)),
    "numpy_mixed": (array(MIXED, object), numbered(MIXED)),
    "lists": ([list(x.values()) for x in MIXED], numbered(MIXED)),
    "pandas": (pd.DataFrame(NUMERIC), NUMERIC),
    "pandas_integer_names": (pd.DataFrame(NUMBERED), NUMBERED),
    "pandas_nullable": (pd.DataFrame(GAPPY).convert_dtypes(), GAPPY),
    "pandas_mixed": (pd.DataFrame(MIXED), MIXED),
    "pandas_mixed_nullable": (pd.DataFrame(MIXED).convert_dtypes(), MIXED),
    "pandas_category": (pd.DataFrame(MIXED).astype({"city": "category"}), MIXED),
    "polars": (pl.DataFrame(NUMERIC), NUMERIC),
    "polars_nullable": (pl.DataFrame(GAPPY), GAPPY),
    "polars_mixed": (pl.DataFrame(MIXED), MIXED),
    "polars_nested": (pl.DataFrame(NESTED), NESTED),
}
LIBRARIES = {name: TABLES[name][0] for name in ("numpy", "pandas", "polars")}
every_library = pytest.mark.parametrize("X", LIBRARIES.values(), ids=LIBRARIES)


@pytest.mark.parametrize(("X", "rows"), TABLES.values(), ids=TABLES)
@pytest.mark.parametrize("max_features", [1, 1000])
@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_batches_equal_one_by_one(make, max_features, X, rows, monkeypatch):
    monkeypatch.setattr(tables, "LEAST_ROWS", 20)  # so only the first part goes as dicts
    weights = [i % 4 for i in range(len(rows))]
    one = trained(make(max_features=max_features), zip(rows, LABELS, weights, strict=True))
    many = make(max_features=max_features)
    for part in (slice(0, 10), slice(10, None)):
        many.learn_many(X[part], LABELS[part], weights[part])
    assert list(many.predict_many(X)) == [one.predict_one(x) for x in rows]
    expected = [list(one.predict_proba_one(x).values()) for x in rows]
    assert np.asarray(many.predict_proba_many(X)).tolist() == expected
    assert state(many) == state(one)


@pytest.mark.parametrize("series", [np.array, pd.Series, pl.Series, tuple])
def test_labels_and_weights_come_in_any_container(series):
    model = Perceptron()
    model.learn_many(array(NUMERIC), series(LABELS), series([2.0] * 60))
    assert state(model) == state(
        trained(Perceptron(), zip(NUMBERED, LABELS, [2] * 60, strict=True))
    )


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_roles_apply_to_numeric_columns_and_long_ids_stay_apart(frame):
    model = Perceptron(categorical="user", ignore="id")
    model.learn_many(frame({"user": [2**60, 2**60 + 1], "id": [1, 2], "n": [0.5, 1.5]}), [0, 1])
    assert set(model.weights) == {f"user={2**60}", f"user={2**60 + 1}", "n"}


def test_pandas_answers_keep_the_index_and_name_the_labels():
    X, model = pd.DataFrame(NUMERIC, index=range(200, 140, -1)), trained(Perceptron(), blobs(20))
    assert model.predict_many(X).index.equals(X.index)
    assert model.predict_proba_many(X).index.equals(X.index)
    assert list(model.predict_proba_many(X)) == [0, 1]


def test_polars_answers_are_polars_with_the_labels_as_text():
    X, model = pl.DataFrame(NUMERIC), trained(Perceptron(), blobs(20))
    assert isinstance(model.predict_many(X), pl.Series)
    assert model.predict_proba_many(X).columns == ["0", "1"]


@pytest.mark.parametrize("classes", [(1, "a"), (1, 2.5), ((1, 2), (3, 4))], ids=str)
@every_library
def test_unusual_labels_come_back_as_given(X, classes):
    answers = Perceptron(classes=classes, init={"a": 1, 0: 1}).predict_many(X)
    assert [repr(y) for y in answers] == [repr(classes[x["a"] >= 0]) for x in NUMERIC]


@every_library
def test_empty_batch_learns_and_answers_nothing(X):
    model = trained(Perceptron(), blobs(20))
    before = state(model)
    model.learn_many(X[:0], [])
    assert model.predict_many(X[:0]).shape == (0,)
    assert model.predict_proba_many(X[:0]).shape == (0, 2)
    assert state(model) == before


@every_library
def test_model_that_knows_no_label_answers_none(X):
    assert list(Perceptron().predict_many(X)) == [None] * 60
    assert Perceptron().predict_proba_many(X).shape[1] == 0


@pytest.mark.parametrize("dtype", [float, object])
@pytest.mark.parametrize(("value", "label"), [(math.inf, "x"), (1.0, None)])
def test_bad_row_is_named_and_only_the_rows_before_it_are_learned(value, label, dtype):
    X, model = array(NUMERIC, dtype), Perceptron()
    X[7, 1] = value
    with pytest.raises(BadEvent, match="row 7: "):
        model.learn_many(X, [*LABELS[:7], label, *LABELS[8:]])
    assert state(model) == state(trained(Perceptron(), zip(NUMBERED[:7], LABELS, strict=False)))


@pytest.mark.parametrize(
    ("X", "y", "w", "reason"),
    [
        (np.ones(2), [0, 1], 1, "malformed"),
        (np.eye(2), [0], 1, "malformed"),
        (np.eye(2), [0, 1], [1, 1, 1], "malformed"),
        (np.eye(2), np.eye(2), 1, "label"),
        (np.eye(2), None, 1, "label"),
        (np.eye(2), "ab", 1, "label"),
        (np.eye(2), [0, 1], [1, -1], "weight"),
        (np.eye(2), [0, 1], [1, "heavy"], "weight"),
    ],
)
def test_batch_of_the_wrong_shape_or_weight_is_rejected_whole(X, y, w, reason):
    model = Perceptron()
    with pytest.raises(BadEvent) as caught:
        model.learn_many(X, y, w)
    assert caught.value.reason == reason
    assert state(model) == state(Perceptron())


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_sparse_matrix_is_learned_as_its_stored_cells(make, kind, caplog):
    X = kind(sparse.random(60, 10**5, 5e-5, random_state=np.random.default_rng(0)))
    rows = [{int(j): float(row[0, j]) for j in sorted(row.indices)} for row in sparse.csr_matrix(X)]
    many, one = make(), trained(make(), zip(rows, LABELS, strict=True))
    many.learn_many(X, LABELS)
    assert state(many) == state(one)
    assert list(many.predict_many(X)) == [one.predict_one(x) for x in rows]
    assert many.predict_proba_many(X).shape == (60, 3)
    assert not caplog.messages


@pytest.mark.parametrize(
    ("learned", "given", "named"),
    [
        (pd.DataFrame(NUMERIC), array(NUMERIC), r"columns \[0, 1\].*\['a', 'b'\]"),
        (array(NUMERIC), pl.DataFrame(NUMERIC), r"columns \['a', 'b'\].*\[0, 1\]"),
        (array(NUMERIC), array(NUMERIC)[:, 1:], "1 columns.*columns 0 to 1"),
        (array(MIXED, object), array(MIXED, object)[:, :2], "2 columns.*columns 0 to 3"),
    ],
)
@pytest.mark.parametrize("method", ["predict_many", "predict_proba_many", "learn_many"])
def test_columns_that_do_not_match_are_named_once(method, learned, given, named, caplog):
    model = Perceptron()
    model.learn_many(learned, LABELS)
    for _ in range(2):
        getattr(model, method)(given, *[LABELS] if method == "learn_many" else [])
    (warning,) = caplog.messages
    assert re.search(named, warning)


def test_renamed_column_is_named_in_a_prediction_and_a_new_one_may_be_learned(caplog):
    model = Perceptron(ignore="id")
    model.learn_many(pl.DataFrame(NESTED), LABELS)
    X = pl.DataFrame(NESTED).with_columns(id=1)
    model.predict_many(X)
    model.learn_many(X.with_columns(new=2), LABELS)
    assert not caplog.messages
    model.predict_many(X.rename({"user": "User"}))
    assert caplog.messages == ["the model has learned nothing from the columns ['User']"]


def test_numpy_input_imports_no_frame_library():
    program = """
import sys, numpy, stream_perceptron
model, X = stream_perceptron.Perceptron(), numpy.eye(2)
model.learn_many(X, [0, 1]), model.predict_many(X), model.predict_proba_many(X)
print(sorted({"pandas", "polars"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


def test_batch_of_several_blocks_equals_one_by_one(monkeypatch):
    monkeypatch.setattr("stream_perceptron._model.frames.BLOCK", 7)
    whole, single, weights = Perceptron(), Perceptron(), np.arange(len(LABELS)) % 3
    whole.learn_many(array(NUMERIC), np.array(LABELS), weights)
    for x, y, w in zip(NUMBERED, LABELS, weights, strict=True):
        single.learn_one(x, y, w)
    assert state(whole) == state(single)
