"""Files that other programs write in their own way are read rightly, or named."""

import json
import random

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream_perceptron import ConnectorError, Perceptron
from stream_perceptron.connectors import feed, open_source
from stream_perceptron.connectors._sources import chunks
from tests.formats.reading import read
from tests.service.events import write

FRAME = pd.DataFrame({"a": [1.5, 2.5, 3.5], "y": ["ok", "no", "ok"]})
ROWS = FRAME.to_dict("records")


@pytest.mark.parametrize("ending", ["", "\n"])
@pytest.mark.parametrize(
    ("text", "layout"),
    [
        (FRAME.to_json(), "a key for each column"),
        (json.dumps(FRAME.to_dict("list")), "a key for each column"),
        (FRAME.to_json(orient="index"), "a key for each row"),
        (FRAME.to_json(orient="split"), "its column names apart"),
        (FRAME.to_json(orient="table"), "its rows under the key 'data'"),
        (json.dumps({"count": 3, "rows": ROWS}), "its rows under the key 'rows'"),
    ],
)
def test_a_table_in_one_json_object_is_refused_by_its_layout(text, layout, ending, tmp_path):
    (path := tmp_path / "table.json").write_text(text + ending)
    with pytest.raises(ConnectorError, match=f"a whole table in one JSON object, with {layout}"):
        feed(Perceptron(), open_source(path, label="y"), state=tmp_path / "state")


def test_a_whole_json_line_with_no_label_is_not_forgiven_as_half_written(tmp_path):
    (path := tmp_path / "a.json").write_text('{"a": 1, "Y": 0}')
    with pytest.raises(ConnectorError, match="nothing was learned"):
        feed(Perceptron(), open_source(path, label="y"), state=tmp_path / "state")


@pytest.mark.parametrize("before", ["// exported\n", "```json\n", "/* a\nb */\n", "const rows = "])
@pytest.mark.parametrize("opening", ["[", "[\n"])
def test_an_array_after_a_comment_or_a_fence_is_refused(before, opening):
    text = before + opening + ",\n".join(map(json.dumps, ROWS)) + "\n]\n"
    with pytest.raises(ConnectorError, match="text before the JSON array"):
        read(text, ".json")


def test_an_object_that_was_encoded_twice_is_read_and_an_array_is_named():
    assert read("".join(json.dumps(json.dumps(row)) + "\n" for row in ROWS), ".jsonl") == ROWS
    assert "JSON inside a JSON string" in read(json.dumps(json.dumps(ROWS)), ".json")[0]


def test_fasttext_is_named_whatever_the_file_is_taken_for():
    text = "__label__ok see you soon\n__label__spam win now\n"
    for suffix in (".txt", ".libsvm"):
        assert all("fastText's format" in cause for cause in read(text, suffix))
    with pytest.raises(ConnectorError, match="fastText's format"):
        read(text, ".csv")


def test_the_index_that_pandas_writes_under_no_heading_is_left_out_or_named(caplog):
    assert read(FRAME.to_csv(index_label=False)) == ROWS
    assert "index_label" not in caplog.text
    shuffled = read(FRAME.iloc[::-1].to_csv(index_label=False))
    assert all("the row has 3 cells" in cause for cause in shuffled)
    assert "index_label=False" in caplog.text


TEXTS = ['a 24" screen, black', 'said "win" twice', '24"', '"', "plain", 'a\\"b', '5" x\nby "7"']


@pytest.mark.parametrize("size", [1, 2**16])
@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("escape", ['\\"', '""'])
def test_quotes_are_read_after_a_backslash_or_doubled(escape, delimiter, size, monkeypatch):
    def quoted(text):
        text = text.replace("\\", "\\\\") if escape == '\\"' else text
        return '"' + text.replace('"', escape) + '"'

    monkeypatch.setattr(chunks, "CHUNK", size)
    texts = random.Random(0).choices([*TEXTS, "C:\\"] if escape == '""' else TEXTS, k=60)
    rows = [("n", "body", "y"), *((str(n), quoted(text), "ok") for n, text in enumerate(texts))]
    assert read("".join(delimiter.join(row) + "\n" for row in rows)) == [
        {"n": n, "body": text, "y": "ok"} for n, text in enumerate(texts)
    ]


def test_a_backslash_before_a_delimiter_is_named():
    assert "backslash" in read("body,y\nred\\, large,ok\n")[0]


@pytest.mark.parametrize(
    ("pattern", "written", "moment"),
    [
        ("'dd/MM/yyyy HH:mm'", "03/04/2024 10:00", "2024-04-03T10:00:00"),
        ('"MM/dd/yy h:mm a" % US', "03/04/24 9:05 PM", "2024-03-04T21:05:00"),
        ("yyyyMMdd", "20240403", "2024-04-03"),
        ("'EEE, d MMM yyyy'", "Wed, 3 Apr 2024", "2024-04-03"),
        ("\"yyyy-MM-dd'T'HH:mmZ\"", "2024-04-03T10:00+0200", "2024-04-03T10:00:00+02:00"),
        ("HH:mm", "7:05", "07:05:00"),
        ("", "2024-04-03T10:00:00", "2024-04-03T10:00:00"),
    ],
)
def test_an_arff_date_is_read_by_its_declared_pattern(pattern, written, moment):
    text = f"@attribute t date {pattern}\n@attribute y {{a}}\n@data\n'{written}',a\n"
    assert read(text, ".arff") == [{"t": moment, "y": "a"}]
    assert read(text, ".arff", is_legacy=True) == [{"t": written, "y": "a"}]


def test_an_arff_date_that_cannot_be_read_is_named():
    text = "@attribute t date {}\n@attribute y {{a}}\n@data\n13/13/2024,a\n"
    assert "not a date as 'dd/MM/yyyy'" in read(text.format("dd/MM/yyyy"), ".arff")[0]
    with pytest.raises(ConnectorError, match="'ww' in a date pattern"):
        read(text.format("yyyy-ww"), ".arff")


def test_nominal_digits_are_categories_and_raise_no_doubt(tmp_path, caplog):
    header = "@attribute g {1,2}\n@attribute y {a,b}\n@data\n"
    (path := tmp_path / "a.arff").write_text(header + "1,a\n2,b\n" * 600)
    feed(model := Perceptron(), open_source(path, label="y"))
    assert (set(model.weights), caplog.text) == ({"g=1", "g=2"}, "")


@pytest.mark.parametrize("suffix", [".parquet", ".jsonl"])
def test_spark_vectors_teach_what_their_lists_would(suffix, tmp_path):
    sparse = {"type": 0, "size": 3, "indices": [0, 2], "values": [1.5, -2.0]}
    dense = {"type": 1, "size": None, "indices": None, "values": [0.5, 1.0, 3.0]}
    rows = [{"features": sparse, "label": 1}, {"features": dense, "label": 0}] * 3
    path = tmp_path / f"part{suffix}"
    pq.write_table(pa.Table.from_pylist(rows), path) if suffix == ".parquet" else write(path, rows)
    feed(model := Perceptron(), open_source(path, label="label"))
    lists = [({"features": [1.5, None, -2.0]}, 1), ({"features": dense["values"]}, 0)] * 3
    feed(expected := Perceptron(), lists)
    assert model.weights == expected.weights
