import datetime as dt
import io
import math
import random
import uuid
from contextlib import closing
from decimal import Decimal
from unittest import mock

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream_perceptron import Budget, Perceptron
from stream_perceptron._errors import ConnectorError
from stream_perceptron.connectors import feed, open_source
from stream_perceptron.connectors._formats import parquet
from tests.formats.reading import read
from tests.service.events import learned, lines, plain, write
from tests.support.cli import run

MOMENT, ID = dt.datetime(2024, 1, 5, 12, 30), uuid.UUID(int=7)


def packed(table, **options):
    pq.write_table(table, file := io.BytesIO(), **options)
    return file.getvalue()


def column(array, **options):
    events = read(packed(pa.table({"a": array}), **options), ".parquet")
    return [event if isinstance(event, str) else event["a"] for event in events]


@pytest.mark.parametrize(
    ("kind", "stored", "expected"),
    [
        (pa.int64(), 2**62 + 1, 2**62 + 1),
        (pa.uint8(), 200, 200),
        (pa.float32(), 0.5, 0.5),
        (pa.float64(), 0.1 + 0.2, 0.1 + 0.2),
        (pa.float64(), math.nan, None),
        (pa.bool_(), False, False),
        (pa.decimal128(10, 2), Decimal("1250.50"), 1250.5),
        (pa.decimal256(50, 0), Decimal(7), 7),
        (pa.large_string(), 'é\n"', 'é\n"'),
        (pa.dictionary(pa.int8(), pa.string()), "Oslo", "Oslo"),
        (pa.binary(), b"Oslo", "Oslo"),
        (pa.binary(2), b"\xff\0", "ff00"),
        (pa.uuid(), ID.bytes, str(ID)),
        (pa.timestamp("ns"), MOMENT, "2024-01-05T12:30:00"),
        (pa.timestamp("ms", "Europe/Oslo"), 1500, "1970-01-01T00:00:01.5Z"),
        (pa.timestamp("ms"), 2**48, "10889-08-02T05:31:50.656"),
        (pa.date32(), MOMENT.date(), "2024-01-05"),
        (pa.time64("ns"), MOMENT.time(), "12:30:00"),
        (pa.duration("ms"), 1500, 1.5),
        (pa.list_(pa.float64()), [1, None], [1, None]),
        (pa.large_list(pa.list_(pa.string())), [[], None, ["a"]], [[], None, ["a"]]),
        (pa.map_(pa.string(), pa.decimal128(3, 1)), [("k", Decimal("1.5"))], {"k": 1.5}),
        (pa.map_(pa.int32(), pa.string()), [(7, "a")], {"7": "a"}),
        (pa.map_(pa.string(), pa.string()), [], {}),
        (pa.list_(pa.struct({"d": pa.date32()})), [{"d": 0}, None], [{"d": "1970-01-01"}, None]),
        (pa.struct({"m": pa.map_(pa.string(), pa.int8())}), {"m": [("k", 1)]}, {"m": {"k": 1}}),
        (pa.null(), None, None),
    ],
    ids=str,
)
def test_each_type_becomes_what_json_would_have(kind, stored, expected):
    assert column(pa.array([stored, None, stored], kind)) == [expected, None, expected]


def test_the_old_timestamps_of_spark_keep_the_end_of_time():
    array = pa.array([dt.datetime(9999, 12, 31)], pa.timestamp("us"))
    assert column(array, use_deprecated_int96_timestamps=True) == ["9999-12-31T00:00:00"]


def test_a_bad_value_costs_only_its_row():
    assert column(pa.array([-math.inf, 1])) == [
        "line 1: 'a' is -Infinity, which is beyond ±1e100",
        1,
    ]
    first, second = column(pa.array([b"\xe9\n", b"a"]).view(pa.string()))
    assert (first[:31], second) == ("line 1: the record is not UTF-8", "a")


def test_a_dead_letter_has_the_row_and_its_number(tmp_path):
    pq.write_table(pa.table({"a": [1, 1e200], "y": [1, 0]}), path := tmp_path / "a.parquet")
    feed(Perceptron(), open_source(path, label="y"), dead_letters=tmp_path / "dead")
    [letter] = lines(tmp_path / "dead")
    assert (letter["place"], letter["original"]) == (f"{path} row 2", '{"a":1e200,"y":0}')


def fed(path, **options):
    model = Perceptron(scale=True)
    return feed(model, open_source(path, label="y"), **options), learned(model)


@pytest.mark.parametrize("writer", ["pyarrow", "pandas", "polars"])
def test_a_file_gives_the_model_that_its_rows_give_as_json(writer, tmp_path):
    events, path = plain(3000), tmp_path / "events.parquet"
    if writer == "pyarrow":
        pq.write_table(pa.Table.from_pylist(events), path, row_group_size=700)
    elif writer == "pandas":  # which stores an index that is no range as a column
        pd.DataFrame(events, index=random.Random(0).sample(range(9000), 3000)).to_parquet(path)
    else:
        pl.DataFrame(events).write_parquet(path)
    assert fed(path) == fed(write(tmp_path / "events.jsonl", events))


def test_a_run_is_continued_within_a_row_group_and_after_rows_are_added(tmp_path):
    events, path, state = plain(6000), tmp_path / "events.parquet", tmp_path / "state"
    pq.write_table(pa.Table.from_pylist(events[:5000]), path, row_group_size=3000)
    for limit in (1, 150, 300):
        report, _ = fed(path, state=state, budget=Budget(max_mistakes=limit))
        assert report.stopped == "budget"
    pq.write_table(pa.Table.from_pylist(events), path, compression="zstd")
    assert fed(path, state=state, budget=Budget()) == fed(path)


def test_the_columns_that_name_a_data_sets_folders_are_fields(tmp_path):
    table = pa.table({"a": [1, 2], "city": ["São Paulo", None], "y": [1, 0]})
    pq.write_to_dataset(table, tmp_path / "set", partition_cols=["y", "city"])
    model = Perceptron()
    assert feed(model, open_source(tmp_path / "set", label="y")).classes == [0, 1]
    assert set(model.weights) == {"a", "city=São Paulo"}


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: b"", lambda data: data[60:]]
)
def test_a_damaged_file_is_refused(damage):
    with pytest.raises(ConnectorError, match=r"cannot read .*data.parquet"):
        read(damage(packed(pa.Table.from_pylist(plain(100)))), ".parquet")


def test_a_footer_whose_schema_does_not_match_its_columns_is_refused():
    """Among these bytes is the one that makes an optional column required."""
    data, refused = packed(pa.table({"a": [1, None], "b": [[1.5], None]})), 0
    footer = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    for at in (at for at in range(footer, len(data)) if data[at] == 2):
        try:
            read(data[:at] + b"\0" + data[at + 1 :], ".parquet")
        except ConnectorError:
            refused += 1
    assert refused


def test_a_pipe_is_refused():
    done = run("learn", "--format", "parquet", "--label", "y")
    assert (done.returncode, "stdin is a pipe" in done.stderr) == (1, True)


def test_a_small_file_that_declares_a_huge_row_is_refused():
    data = packed(pa.table({"a": pa.ListArray.from_arrays([0, 2**21], pa.nulls(2**21, pa.int8()))}))
    assert len(data) < 2000
    with pytest.raises(ConnectorError, match="rows of 2,097,152 values"):
        read(data, ".parquet")


@pytest.mark.parametrize("may_give_rows", [True, False])
def test_a_long_text_that_every_row_repeats_is_expanded_a_few_rows_at_a_time(
    may_give_rows, tmp_path
):
    texts = pa.DictionaryArray.from_arrays([0] * 5000, ["x" * 500_000])
    pq.write_table(pa.table({"a": texts}), path := tmp_path / "a.parquet", store_schema=False)
    before = pa.total_allocated_bytes()
    with closing(parquet.ParquetChunks(str(path), {}, may_give_rows)) as reader:
        chunk = reader.read(0)
        if may_give_rows:
            with mock.patch.object(parquet, "_as_json", wraps=parquet._as_json) as as_json:
                chunk[0]
            chunk = parquet._as_json(*as_json.call_args.args)
        assert 500_000 < len(chunk) < 2**20
        assert pa.total_allocated_bytes() - before < 3 * parquet.BATCH_BYTES


def test_reading_a_flat_file_does_not_import_pandas(tmp_path):
    """pyarrow imports it for `to_numpy`, and that takes as long as half a million rows."""
    columns = {"a": [1.5, None], "b": ["x", "y"], "t": [MOMENT, None], "y": [0, 1]}
    pq.write_table(pa.table(columns), path := tmp_path / "a.parquet")
    done = run("learn", path, "--label", "y", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert (done.returncode, " pyarrow\n" in done.stderr) == (0, True)
    assert " pandas\n" not in done.stderr


def test_one_large_row_group_is_not_held_whole(tmp_path):
    rng = random.Random(0)
    table = pa.table({"a": [rng.random() for _ in range(1_000_000)]})
    pq.write_table(table, path := tmp_path / "a.parquet", use_dictionary=False)
    before, reader, most = (
        pa.total_allocated_bytes(),
        parquet.ParquetChunks(str(path), {}, may_give_rows=True),
        0,
    )
    while reader.read(0):
        most = max(most, pa.total_allocated_bytes() - before)
    assert 0 < most < path.stat().st_size / 2


@pytest.mark.parametrize("decimals", [0, 2, 6, 7, 17])
def test_floats_keep_every_bit_however_few_their_decimals(decimals):
    rng = random.Random(decimals)
    numbers = [round(rng.gauss(0, 10 ** rng.randint(-6, 8)), decimals) + 0.0 for _ in range(3000)]
    found = column(pa.array(numbers))
    assert found == numbers
    assert {type(number) for number in found} == {float}


def test_several_passes_take_the_columns_and_give_what_json_does(tmp_path):
    events, path, budget = plain(300), tmp_path / "events.parquet", Budget(max_passes=3)
    pq.write_table(pa.Table.from_pylist(events), path)
    expected = fed(write(tmp_path / "events.jsonl", events), budget=budget)
    with mock.patch.object(parquet, "RowEvents", wraps=parquet.RowEvents) as by_columns:
        assert fed(path, budget=budget) == expected
    assert by_columns.call_count == 3
