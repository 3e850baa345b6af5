import random

import pytest

from stream_perceptron._errors import ConnectorError
from stream_perceptron._events.fields import Fields
from stream_perceptron.connectors._formats.delimited import Delimited
from stream_perceptron.connectors._formats.format import Expected
from tests.formats.reading import read

CLEAN = "amt,city,y\n3.5,Oslo,1\n-2,São Paulo,0\n"
ROWS = CLEAN.partition("\n")[2]
EVENTS = [{"amt": 3.5, "city": "Oslo", "y": 1}, {"amt": -2, "city": "São Paulo", "y": 0}]
FEATURES = [{"amt": 3.5, "city": "Oslo"}, {"amt": -2, "city": "São Paulo"}]
NAMES = ["amt", "city", "y"]

AS_SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line feed": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", '\n\n,,\n"","",""\n'),
    "spaces": CLEAN.replace(",", " , "),
    "title": "Sales, all of 2024\nexported today\n\n" + CLEAN,
    "padded title": "Sales,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "capital label": CLEAN.replace(",y", ",Y"),
    "all quoted": '"amt","city","y"\n"3.5","Oslo","1"\n"-2","São Paulo","0"\n',
    "delimiter ends each row": CLEAN.replace("\n", ",\n"),
    "delimiter ends the header": CLEAN.replace("\n", ",\n", 1),
    "delimiter ends the events": "amt,city,y\n" + ROWS.replace("\n", ",\n"),
    "unnamed index": ",amt,city,y\n0,3.5,Oslo,1\n1,-2,São Paulo,0\n",
    "decimal commas": "amt;city;y\n3,5;Oslo;1\n-2;São Paulo;0\n",
    "minus sign": CLEAN.replace("-", "−"),
}


@pytest.mark.parametrize("learns", [True, False])
@pytest.mark.parametrize("form", AS_SAVED)
def test_a_file_as_people_save_it_gives_the_clean_files_events(form, learns):
    assert read(AS_SAVED[form], learns=learns) == EVENTS


def test_quoted_cells_keep_delimiters_quotes_and_line_feeds():
    assert read('note,more,y\n"a, ""b""\n\nc","d\ne",1\nshort\n') == [
        {"note": 'a, "b"\n\nc', "more": "d\ne", "y": 1},
        "line 6: the row has 1 cells, not 3",
    ]


def test_a_stray_quote_costs_one_row_and_swallows_no_others():
    assert read('note,y\n"open,1\nfine,0\n"quoted",1\n5" nail,0\n') == [
        "line 2: a quote is never closed",
        {"note": "fine", "y": 0},
        {"note": "quoted", "y": 1},
        {"note": '5" nail', "y": 0},
    ]


def test_stray_quotes_between_tabs_are_text():
    texts = ['"Hi there', "plain, really", 'bye"', '"a" and "b"']
    data = "".join(f"ham\t{text}\n" for text in texts)
    assert [event["text"] for event in read(data, "", columns=["y", "text"])] == texts


def test_short_and_long_rows_are_rejected_with_their_line():
    assert read("a,b,y\n1,1\n\n1,2,3,4\n") == [
        "line 2: the row has 2 cells, not 3",
        "line 4: the row has 4 cells, not 3",
    ]


def test_the_header_of_a_joined_file_is_not_learned():
    assert read(CLEAN + "\ufeff" + CLEAN) == [
        *EVENTS,
        "line 4: the row repeats the header",
        *EVENTS,
    ]


def test_cells_get_the_types_that_json_would_have():
    [event] = read("a,b,c,d,e,f,y\n1e3,TRUE,NaN,,2024-01-05,.5,true\n")
    assert event == {"a": 1000, "b": True, "c": None, "e": "2024-01-05", "f": 0.5, "y": True}


def test_numbers_are_read_to_the_last_bit():
    rng = random.Random(0)
    numbers = [rng.uniform(-1, 1) * 10 ** rng.randint(-8, 18) for _ in range(2000)]
    cells = [text for n in numbers for text in (repr(n), f"{n:.{rng.randrange(12)}f}", f"{n:E}")]
    events = read("a,y\n" + "".join(f"{cell},1\n" for cell in cells))
    assert [event["a"] for event in events] == [float(cell) for cell in cells]


def test_ids_and_categorical_fields_keep_their_zeros():
    events = read("id,zip,y\n007,0150,1\n7,150,1\n", id="id", verbatim=["zip"])
    assert [(event["id"], event["zip"]) for event in events] == [("007", "0150"), (7, "150")]


@pytest.mark.parametrize(
    "data",
    [
        'a,y\n"3,5",1\n',
        'a,y\n"1,234",1\n',
        "a\ty\n3,5\t1\n",
        "a;b;y\n0,25;1.200;1\n",
    ],
)
def test_a_number_with_an_ambiguous_separator_is_rejected_with_the_fix(data):
    [rejection] = read(data)
    assert "decimal_comma=True" in rejection


def test_decimal_comma_takes_dots_and_no_break_spaces_for_thousands():
    data = "a;b;c;d;y\n1.234,5;1.200;1\u00a0234,5;−0,25;1\n"
    assert read(data, decimal_comma=True) == [
        {"a": 1234.5, "b": 1200, "c": 1234.5, "d": -0.25, "y": 1}
    ]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("amt,yy\n1,1\n", "no column 'y', only .'amt', 'yy'.. Did you mean 'yy'"),
        (ROWS, "With no header, give columns="),
        ("a,a,y\n1,2,1\n", "2 columns 'a'"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("größe,y\n1,1\n".encode("latin-1"), "not UTF-8"),
        (b"PK\x03\x04\x14\n", "save it as CSV"),
        ('{"a": 1, "y": 1}\n', "format='jsonl'"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(data, message):
    with pytest.raises(ConnectorError, match=message):
        read(data)


def test_a_wide_file_without_the_label_is_refused_after_its_first_rows():
    row = ",".join(f'"c{i}"' for i in range(20_000)).encode() + b"\n"
    source = Delimited("wide", Expected(Fields("y"), True))
    source.frame_lines([row], 1, last=False)
    with pytest.raises(ConnectorError, match="no column 'y'"):
        source.frame_lines([row], 2, last=False)


def test_a_row_that_is_not_utf_8_is_rejected():
    assert read(CLEAN.encode("latin-1")) == [
        EVENTS[0],
        "line 3: the record is not UTF-8 text: give the file's encoding, such as encoding='cp1252'",
    ]


@pytest.mark.parametrize(
    "data",
    [
        ROWS,
        ROWS.replace(",", "\t"),
        ROWS.replace("\n", ",\n"),
        CLEAN,
        "Sales\n" + CLEAN,
        "amt,city,class\n" + ROWS,
        "y,city,amt\n1,Oslo,3.5\n0,São Paulo,-2\n",
    ],
)
def test_columns_name_a_file_with_or_without_a_header_of_its_own(data):
    assert read(data, columns=NAMES) == EVENTS


def test_columns_over_an_unrelated_header_draw_a_warning(caplog):
    read("price,town,class\n" + ROWS, columns=NAMES)
    assert "looks like a header" in caplog.text


def test_too_few_names_are_refused():
    with pytest.raises(ConnectorError, match=r"columns= has 2 names, but .* has 3"):
        read(ROWS, columns=["amt", "y"])


def test_a_file_to_predict_may_lack_the_label_weight_and_id_columns():
    options = {"columns": ["id", "y", "amt", "w", "city"], "id": "id", "weight": "w"}
    assert read("3.5,Oslo\n-2,São Paulo\n", learns=False, **options) == FEATURES
    assert read("7,3.5,Oslo\n", learns=False, **options) == [{"id": 7, **FEATURES[0]}]


@pytest.mark.parametrize(("header", "columns"), [("text\n", None), ("", ["y", "text"])])
def test_a_single_column_to_predict_is_not_split_at_its_commas(header, columns):
    texts = ["hello, world", "yes, please", "win now", "ok", "see you"]
    events = read(header + "\n".join(texts), learns=False, verbatim=["text"], columns=columns)
    assert events == [{"text": text} for text in texts]


def test_numbers_are_not_taken_for_the_header_of_a_file_to_predict():
    with pytest.raises(ConnectorError, match="give columns="):
        read("1,2\n3,4\n", learns=False)
