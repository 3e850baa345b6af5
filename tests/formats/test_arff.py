import pytest

from stream_perceptron._errors import ConnectorError
from tests.formats.reading import read

HEADER = """% A comment
@RELATION 'the weather'

@attribute 'wind speed' REAL % in knots
@attribute\tzone\t{1, 2, 'far, north'}
@attribute note string
@Attribute day date "yyyy-MM-dd HH:mm"
@attribute y{no,yes}
@data
"""
EVENTS = [
    {"wind speed": 1.5, "zone": "2", "note": "it's 5% {wet}", "day": "2024-01-05", "y": "yes"},
    {"wind speed": 0, "zone": "1", "note": None, "day": None, "y": "no"},
    {"wind speed": None, "zone": "far, north", "note": "7", "day": None, "y": None},
]
AS_WRITTEN = {
    "dense": "1.5,2,'it\\'s 5% {wet}',2024-01-05,yes\n0,1,?,?,no\n?,'far, north',7,?,?\n",
    "as MOA": "1.5,2,\"it's 5% {wet}\",2024-01-05,yes,\n0,1,?,?,no,\n?,'far, north',7,?,?,\n",
    "loose": "1.5 , 2 , \"it's 5% {wet}\" , '2024-01-05' , yes % dry\n\n% gap\n0 1 ? ? no\r\n"
    "?\t'far, north'\t7\t?\t?",
    "sparse": '{0 1.5, 1 2, 2 "it\'s 5% {wet}", 3 2024-01-05, 4 yes}\n{}\n'
    "{0 ?,1 'far, north',2 7,4 ?}\n",
}


@pytest.mark.parametrize("form", AS_WRITTEN)
def test_values_have_their_declared_types(form):
    assert read(HEADER + AS_WRITTEN[form], ".arff") == EVENTS


def test_numeric_classes_are_numbers_as_in_any_other_format():
    data = "@attribute a real\n@attribute Y {-1,1}\n@data\n2,1\n{0 3}\n"
    assert read(data, ".arff") == [{"a": 2, "y": 1}, {"a": 3, "y": -1}]


def test_a_wide_sparse_row_stays_sparse_but_keeps_the_class_that_it_leaves_out():
    header = "".join(f"@attribute w{i} numeric\n" for i in range(2000)) + "@attribute y {a,b}\n"
    assert read(header + "@data\n{7 2}\n", ".arff") == [{"w7": 2, "y": "a"}]


@pytest.mark.parametrize("row", ["2,1,{0.5}", "{0 2,1 1}, {0.5}", "{0 2,1 1} {0.5}"])
def test_a_rows_weight_is_read_when_it_is_given_a_name(row):
    data = f"@attribute a real\n@attribute y {{0,1}}\n@data\n{row}\n"
    assert read(data, ".arff", weight="w") == [{"a": 2, "y": 1, "w": 0.5}]
    assert "give weight=" in read(data, ".arff")[0]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("x,1,a,b,no", "'wind speed' is 'x', not a number"),
        ("1,3,a,b,no", "'zone' is '3', not one of ['1', '2', 'far, north']"),
        ("1,1,a,no", "the row has 4 values, not 5"),
        ("1,1,'a,b,no", "a quote is never closed"),
        ("{5 1}", "'5 1' is not an index below 5 and a value"),
        ("{0 1, 0 2}", "index 0 is given twice"),
        ("{0 1", "the sparse row does not end with }"),
    ],
)
def test_a_bad_row_is_rejected_with_its_cause(row, cause):
    assert read(f"{HEADER}{row}\n", ".arff") == [f"line 10: {cause}"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("a,y\n1,1\n", "line 1: 'a,y' is not @relation"),
        ("@attribute bag relational\n", "of type 'relational', which is not read"),
        ("@attribute a {x,y\n", "not all between"),
        ("@attribute y real\n@attribute y real\n@data\n", "a name of its own"),
        ("@attribute a real\n@attribute class {a}\n@data\n", "no attribute 'y'.*last is 'class'"),
        ("@attribute é real\n".encode("cp1252"), "encoding='cp1252'"),
    ],
)
def test_a_bad_header_is_refused_with_its_cause(data, message):
    with pytest.raises(ConnectorError, match=message):
        read(data, ".arff")
