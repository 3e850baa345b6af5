"""Small files that were once misread, through the command as a user would give them."""

import shutil
from pathlib import Path

import pytest

from stream_perceptron import load


@pytest.fixture(autouse=True)
def cases(cli):
    shutil.copytree(Path(__file__).with_name("cases"), ".", dirs_exist_ok=True)


@pytest.mark.parametrize(
    ("line", "events", "classes", "features"),
    [
        ("no-header.csv --columns a,b,c,y --label y", 4, {0, 1}, {"a", "b", "c"}),
        ("trailing-semicolon.csv --label y", 20, {0, 1}, {"u", "v"}),
        ("na-label.csv --label y", 4, {0, 1}, {"u"}),
        ("nan.jsonl --label y", 2, {0, 1}, {"a", "b"}),
        ("quoted-numbers.jsonl --label y --numeric amount", 12, {0, 1}, {"amount"}),
        ("thousands.csv --label y", 2, {0, 1}, {"amount"}),
        ("spaces.data --label y --delimiter space", 2, {"hi", "lo"}, {"u", "v"}),
        ("r-row-names.csv --label y", 2, {0, 1}, {"u", "v"}),
        ("moa.arff --label class", 2, {"hi", "lo"}, {"u"}),
        ("envelope.jsonl --label y --unwrap payload", 2, {0, 1}, {"a"}),
        ("envelope.jsonl --label payload.y --ignore schema", 2, {0, 1}, {"payload.a"}),
        ("tiny.libsvm.bz2", 2, {-1, 1}, {"1"}),
    ],
)
def test_it_is_read(cli, line, events, classes, features):
    (summary,) = cli(f"learn {line} --state s --summary -").lines
    assert (summary["events"], summary["rejected"]) == (events, 0)
    assert (set(summary["classes"]), set(load("s").weights)) == (classes, features)


def test_a_pound_sign_in_another_encoding_is_a_token(learn):
    assert learn("cp1252.csv --text body --encoding cp1252 --state s")["events"] == 3
    assert "body:£" in load("s").weights


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("no-header.csv --label 3", 1, ["--columns"]),
        ("cp1252.csv --label y --text body", 0, ["--encoding"]),
        ("quoted-numbers.jsonl --label y", 0, ["--numeric amount"]),
        ("thousands-ambiguous.csv --label y", 0, ["1250", "1.25", "--decimal-comma"]),
        ("spaces.data --label y", 1, ["--delimiter space"]),
        ("tiny.vw --label y", 1, ["Vowpal Wabbit"]),
        ("envelope.jsonl --label y", 1, ["--unwrap payload"]),
    ],
)
def test_the_cause_is_named(cli, line, status, words):
    said = cli(f"learn {line}", status=status).stderr
    assert [word for word in words if word not in said] == [], said


def test_labels_that_the_model_does_not_know_are_named(cli, learn):
    learn("labels-train.csv --state s")
    assert "'high.'" in cli("predict labels-test.csv --state s").stderr
