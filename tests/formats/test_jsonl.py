import json
import math

import pytest

from stream_perceptron._errors import ConnectorError
from stream_perceptron.connectors._sources import chunks
from tests.formats.reading import read


def test_a_byte_order_mark_crlf_and_blank_lines_change_nothing():
    data = '\ufeff{"a": 1}\r\n\r\n  \n{"b": {"c": [1, "x"]}}'
    assert read(data, ".jsonl") == [{"a": 1}, {"b": {"c": [1, "x"]}}]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"a": 1', "truncated"),
        (b'{"a": 1}{"a": 2}', "trailing characters"),
        (b"[1, 2]", "an event is a JSON object"),
        (b'{"a": -Infinity}', "'a' is -Infinity"),
        (b'{"a": 1e999}', "beyond ±1e100"),
        (b'{"a": "\xe9"}', "not UTF-8"),
        ('{"a": 1}'.encode("utf-16"), "not UTF-8"),
        (b"amt,y", "format='csv' or libsvm"),
        (b"-1 3:1", "format='csv' or libsvm"),
        pytest.param(b'{"a":' * 100_000, "nested", id="deep"),
    ],
)
def test_a_bad_line_is_rejected_by_name_and_spares_its_neighbours(line, cause):
    before, rejection, after = read(b'{"a": 1}\n' + line + b'\n{"a": 2}\n', ".jsonl")
    assert (before, after) == ({"a": 1}, {"a": 2})
    assert rejection.startswith("line 2: ")
    assert cause in rejection


@pytest.mark.parametrize("data", ["[\n[1],\n[2]\n]", '{\n  "a": 1\n}'])
def test_other_indented_json_is_refused_with_the_conversion(data):
    with pytest.raises(ConnectorError, match="jq -c"):
        read(data, ".json")


def test_nan_as_python_writes_it_is_missing():
    event = {"a": math.nan, "b": [1, math.nan], "t": 'NaN "NaN"', "y": 0}
    assert read(json.dumps(event), ".jsonl") == [event | {"a": None, "b": [1, None]}]


@pytest.mark.parametrize(
    ("written", "text"),
    [
        (r"hi \ud83d", "hi \ufffd"),
        (r"\uDE00 hi \ud83d\ude00", "\ufffd hi 😀"),
        (r"\ud83d\ud83d\ude00\n", "\ufffd😀\n"),
        (r"\\ud83d \ud83d", "\\ud83d \ufffd"),
    ],
)
def test_text_cut_inside_an_emoji_loses_only_that(written, text):
    assert read(f'{{"t": "{written}", "y": 1}}', ".jsonl") == [{"t": text, "y": 1}]


EVENTS = [{"a": n, "t": 'x\\"}],{[' * n, "b": [{"c": [n]}], "y": n % 2} for n in range(5)]


@pytest.mark.parametrize("size", [1, 7, 2**16])
@pytest.mark.parametrize(
    "text",
    [
        json.dumps(EVENTS),
        "\ufeff\n" + json.dumps(EVENTS, indent=2).replace("\n", "\r\n") + "\n",
        json.dumps(EVENTS[:2]) + "\n[]\n" + json.dumps(EVENTS[2:]),
    ],
)
def test_an_array_gives_its_objects(text, size, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK", size)
    assert read(text, ".json") == EVENTS


def test_a_bad_element_is_rejected_with_its_line_and_spares_its_neighbours():
    first, number, broken, last = read('[{"a": NaN},\n7,\n{"a": },\n{"a": 2},]', ".json")
    assert (first, last) == ({"a": None}, {"a": 2})
    assert number.startswith("line 2: an event is a JSON object")
    assert broken.startswith("line 3: JSON is malformed")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"a": 1},\n{"a"', "line 2: the JSON array is never closed"),
        ('[{"a": 1}]\n{"a": 2}', "line 2: text follows the array"),
        pytest.param('[{"a": 1},\n{"a": [' + "1," * 2**23, "line 2: .* 8 MiB", id="huge"),
    ],
)
def test_a_broken_array_is_a_failure_and_not_a_shorter_one(text, message):
    with pytest.raises(ConnectorError, match=message):
        read(text, ".json")
