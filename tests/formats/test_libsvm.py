import pytest

from tests.formats.reading import read


def test_comments_blank_lines_tabs_qid_and_lone_labels_are_read():
    data = "# made by hand\n+1 qid:3 1:0.5\t7000:-2e3 # 9:9\r\n\n-1\n2:1\n"
    assert read(data, ".libsvm", label=None) == [
        {"label": 1, "1": 0.5, "7000": -2000},
        {"label": -1},
        {"2": 1},
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 2:1 2:3", "index 2 is given twice"),
        ("1 2:", "'2:' is not INDEX:NUMBER"),
        ("1 2:0,5", "'2:0,5' is not INDEX:NUMBER"),
        ("1 a:1", "'a:1' is not INDEX:NUMBER"),
        ("1 0.5 0.7", "'0.5' is not INDEX:NUMBER"),
        ("1,2 3:1", "'1,2' is not one label"),
    ],
)
def test_a_bad_line_is_rejected_with_the_word_at_fault(line, cause):
    assert read(f"# comment\n{line}\n", ".svm") == [f"line 2: {cause}"]
