"""CSV as R, pandas, spreadsheets and old archives write it."""

import csv
import io
import random

import pytest

from stream_perceptron import Perceptron
from stream_perceptron._errors import ConnectorError
from stream_perceptron._events.fields import Fields
from stream_perceptron.connectors import feed, open_source
from stream_perceptron.connectors._formats.choice import Reading, topic_format
from stream_perceptron.connectors._formats.format import Expected
from stream_perceptron.connectors._formats.text import split_quoted
from stream_perceptron.connectors._sources import chunks
from tests.formats.reading import read
from tests.support.cli import run

EVENTS = [{"u": 1.5, "v": 2, "y": "hi"}, {"u": -2, "v": 3, "y": "lo"}]


@pytest.fixture(params=[1, 2**16])
def _any_chunks(request, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK", request.param)


def labels(data, **options):
    return [event.get("y") for event in read(data, **options)]


@pytest.mark.usefixtures("_any_chunks")
@pytest.mark.parametrize(
    ("data", "label"),
    [
        ("3,140,0,1\n1,85,2,0\n7,180,0,1\n", "3"),
        ("5,140,0,1\n1,85,2,0\n3,180,0,1\n2,90,4,0\n", "3"),
        ("39,Oslo,7,1\n50,Rome,8,0\n", "1"),
        ("3,140,0,1\n", "3"),
        ("5.1,3.5,setosa\n7,3.2,virginica\n4.9,3,setosa\n", "setosa"),
    ],
)
def test_an_event_is_not_taken_for_the_header_because_it_holds_the_label(data, label):
    with pytest.raises(ConnectorError, match=r"has no header.*columns="):
        read(data, label=label)


@pytest.mark.usefixtures("_any_chunks")
@pytest.mark.parametrize(
    ("header", "label"),
    [("0,1,2", "2"), ("2019,2020,2021", "2021"), ("a,7,3", "3"), ("400.5,410,y", "y")],
)
def test_a_header_may_have_numbers_for_names(header, label):
    assert read(f"{header}\n5,6,1\n", label=label) == [
        dict(zip(header.split(","), [5, 6, 1], strict=True))
    ]


@pytest.mark.parametrize(
    "data",
    [
        "y,u,v\nhi,1.5,2;\nlo,-2,3 ;;\n",
        "u,v,y\n1.5,2,hi;\n-2,3,lo\n",
        "u,v,y;\n1.5,2,hi;\n-2,3,lo;\n",
        'y\tu\tv\n"hi"\t1.5\t2;\nlo\t-2\t3;\n',
    ],
)
def test_a_semicolon_that_ends_a_row_is_no_part_of_its_last_cell(data):
    assert read(data) == EVENTS


def test_a_semicolon_that_ends_text_is_kept():
    assert read("y,t\n1,x = 1;\n") == [{"y": 1, "t": "x = 1;"}]


@pytest.mark.usefixtures("_any_chunks")
@pytest.mark.parametrize("gap", ["NA", "NULL", "n/a", "None", "#N/A", "\\N"])
@pytest.mark.parametrize("known", [1, True, 0.5])
def test_a_gap_among_numbers_or_booleans_is_a_missing_label(gap, known):
    assert labels(f"u,y\n1,{gap}\n2,\n3,{known}\n4,{gap}\n") == [None, None, known, None]


@pytest.mark.usefixtures("_any_chunks")
def test_a_gap_among_words_is_a_class_with_a_warning(caplog):
    assert labels("u,y\n1,NA\n2,EU\n3,NA\n") == ["NA", "EU", "NA"]
    assert caplog.text.count("the label 'NA' is taken as a class") == 1


def test_labels_that_spell_one_number_are_one_class_with_a_warning(caplog):
    assert labels("u,y\n1,250.1\n2,250.10\n") == [250.1, 250.1]
    assert "'250.1' and '250.10' are one number" in caplog.text


def test_labels_that_spell_one_number_are_two_classes_if_both_are_declared(tmp_path):
    (path := tmp_path / "codes.csv").write_text("u,y\n1,250.1\n-2,250.10\n-3,250.10\n")
    report = feed(Perceptron(classes=["250.1", "250.10"]), open_source(path, label="y"))
    counts = {name: of_class["labelled"] for name, of_class in report.per_class.items()}
    assert counts == {"250.1": 1, "250.10": 2}


def test_an_id_as_pandas_writes_a_column_with_a_gap_is_the_whole_number():
    events = read("id,y\n7,1\n7.0,1\n-7.0,1\n7.5,1\n07.0,1\n", id="id")
    assert [event["id"] for event in events] == [7, 7, -7, "7.5", "07.0"]


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    ("cell", "number"),
    [("1,250.50", 1250.5), ("-1,250,000", -1250000), ("1,25,000.5", 125000.5)],
)
def test_commas_that_can_only_mark_thousands_do(cell, number, delimiter):
    assert read(f'a{delimiter}y\n"{cell}"{delimiter}1\n') == [{"a": number, "y": 1}]


def test_an_ambiguous_comma_is_rejected_with_both_readings_and_each_can_be_chosen():
    data = 'amount,y\n"1,250",1\n'
    [rejection] = read(data)
    assert "1250 with numeric='amount', and 1.25 with decimal_comma=True" in rejection
    assert read(data, numeric=["amount"]) == [{"amount": 1250, "y": 1}]
    assert read(data, decimal_comma=True) == [{"amount": 1.25, "y": 1}]


@pytest.mark.parametrize(
    ("data", "decimal_comma"),
    [
        ('a,y\n"$1,250.50",1\n', False),
        ("a;y\n1.250,50 €;1\n", False),
        ('a,y\n"1.250,5 €",1\n', True),
    ],
)
def test_a_formatted_number_reaches_the_model_as_that_number(data, decimal_comma, tmp_path):
    (path := tmp_path / "prices.csv").write_text(data, encoding="utf-8")
    model, expected = Perceptron(numeric="a", classes=(1, 0)), Perceptron(classes=(1, 0))
    expected.learn_one({"a": 1250.5}, 1)
    feed(model, open_source(path, label="y", decimal_comma=decimal_comma))
    assert model.weights == expected.weights != {"a": 0}


SPACED = [
    "u v y\n1.5 2 hi\n-2 3 lo\n",
    "    u\t v   y \n  1.5\t 2  hi\n\n   -2\t 3  lo  \n",
    '"u" "v" "y"\n"1" 1.5 2 "hi"\n"2" -2 3 "lo"\n',
]


@pytest.mark.parametrize("data", SPACED)
def test_spaces_separate_cells_when_that_is_given(data):
    assert read(data, ".data", delimiter="space") == EVENTS


def test_quotes_keep_spaces_and_line_feeds_between_spaced_cells():
    assert read('t y\n"a  b\nc" 1\n', delimiter="space") == [{"t": "a  b\nc", "y": 1}]


@pytest.mark.parametrize(
    ("data", "options", "delimiter"),
    [
        *((data, {}, "space") for data in SPACED),
        (SPACED[0], {"learns": False}, "space"),
        ("1.5 2 hi\n-2 3 lo\n", {}, "space"),
        ("1.5 2 hi\n-2 3 lo\n", {"columns": ["u", "v", "y"]}, "space"),
        ("u:v:y\n1.5:2:hi\n", {}, ":"),
    ],
)
def test_a_delimiter_that_is_not_tried_is_named_and_never_guessed(data, options, delimiter):
    with pytest.raises(ConnectorError, match=f"delimiter='{delimiter}'"):
        read(data, ".data", **options)


@pytest.mark.parametrize(
    ("given", "mark"), [("^", "^"), ("tab", "\t"), ("\\t", "\t"), ("\1", "\1")]
)
def test_a_given_delimiter_is_the_only_one(given, mark):
    data = f"a,b;c{mark}y\nx,y;z{mark}1\n"
    assert read(data, ".txt", delimiter=given) == [{"a,b;c": "x,y;z", "y": 1}]


@pytest.mark.parametrize("delimiter", ["", "::", '"', "§"])
def test_a_delimiter_that_cannot_be_one_is_refused(delimiter):
    with pytest.raises(ValueError, match="one ASCII character"):
        read("", delimiter=delimiter)


@pytest.mark.usefixtures("_any_chunks")
@pytest.mark.parametrize("learns", [True, False])
@pytest.mark.parametrize(
    "data",
    [
        '"u","v","y"\n"1",1.5,2,"hi"\n"2",-2,3,"lo"\n',
        '"u"\t"v"\t"y"\n"Mazda RX4"\t1.5\t2\t"hi"\n"Fiat"\t-2\t3\t"lo"\n',
        "u,v,y\n1,1.5,2,hi\n2,-2,3,lo\n",
    ],
)
def test_the_row_names_that_r_writes_are_left_out(data, learns):
    assert read(data, learns=learns) == EVENTS


def test_rows_that_are_too_long_for_another_reason_are_rejected():
    assert read("u,y\n3,5,hi\n7,25,lo\n") == [
        "line 2: the row has 3 cells, not 2",
        "line 3: the row has 3 cells, not 2",
    ]


def test_another_encoding_is_named_in_the_warning_and_in_the_closing_summary(tmp_path):
    path = tmp_path / "sms.csv"
    path.write_text("y,body\nham,see you\nspam,win £500 now\nham,lunch\n", encoding="cp1252")
    command = ["learn", path, "--label", "y", "--text", "body", "--summary", "-"]
    warning, *summary = run(*command).stderr.splitlines()
    assert "--encoding cp1252" in warning
    assert "--encoding" in " ".join(summary)
    assert '"labelled":3' in run(*command, "--encoding", "cp1252").stdout


def test_quoted_cells_are_split_as_the_csv_module_splits_them():
    rng = random.Random(0)
    for _ in range(3000):
        row = "".join(rng.choices('ab ,,""', k=rng.randint(1, 12)))
        for strict in (False, True):
            try:
                [cells] = csv.reader(io.StringIO(row), skipinitialspace=True, strict=strict)
                expected = [cell.encode() for cell in cells]
            except csv.Error:
                expected = None
            assert split_quoted(row.encode(), ",", strict) == expected, row


@pytest.mark.parametrize("end", [b"", b"\n", b"\r\n"])
def test_a_topics_record_is_a_row_under_the_given_columns(end):
    format = topic_format(Reading.checked(columns="u,v,y"), "topic", Expected(Fields("y")))
    assert [format.decode(row + end) for row in (b"1.5,2,hi", b'-2,3,"lo"')] == EVENTS


@pytest.mark.parametrize("mark", ["-", "#DIV/0!", "(null)", "undefined"])
def test_any_missing_mark_among_numeric_labels_is_no_class(mark):
    text = f"a,y\n1,{mark}\n2,0\n3,{mark}\n"
    assert [row["y"] for row in read(text)] == [None, 0, None]
    assert [row["y"] for row in read(text, is_legacy=True)] == [mark, 0, mark]


def test_minus_is_a_class_beside_plus(caplog):
    assert [row["y"] for row in read("a,y\n1,-\n2,+\n")] == ["-", "+"]
    assert not caplog.text
