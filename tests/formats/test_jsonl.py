import pytest

from stream_perceptron._errors import ConnectorError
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
