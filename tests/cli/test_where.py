"""--where, which picks the records that are events."""

import json
from pathlib import Path

import pytest

from stream_perceptron import Perceptron, load
from stream_perceptron.connectors import feed, open_source

ROWS = [
    {"kind": "pay", "n": 1, "ok": True, "zip": "02134", "y": "a"},
    {"kind": "refund", "n": 2, "ok": False, "zip": "10001", "y": "b"},
    {"kind": "login", "n": 2.5, "ok": True, "zip": "10001", "y": "c"},
    {"kind": None, "n": -1, "ok": False, "zip": "10001", "y": "d"},
]


@pytest.fixture(autouse=True)
def files(cli):
    Path("e.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    cells = [[json.dumps(value).strip('"') for value in row.values()] for row in ROWS]
    Path("e.csv").write_text("\n".join(map(",".join, [ROWS[0], *cells])).replace("null", "") + "\n")


@pytest.mark.parametrize("file", ["e.jsonl", "e.csv"])
@pytest.mark.parametrize(
    ("conditions", "classes"),
    [
        (["kind=pay,refund"], "ab"),
        (["kind=pay", "kind=login"], "ac"),
        (["kind=pay,refund", "ok=true"], "a"),
        (["n=2,2.5,-1"], "bcd"),
        (["zip=02134"], "a"),
        (["kind="], "d"),
        (["y=b,c"], "bc"),
    ],
)
def test_only_records_with_a_wanted_value_are_events(learn, file, conditions, classes):
    summary = learn(file, *(f"--where={condition}" for condition in conditions))
    assert "".join(sorted(summary["classes"])) == classes
    assert (summary["skipped"], summary["rejected"]) == (4 - len(classes), 0)


def test_the_state_remembers_it_and_a_question_is_not_filtered(cli, learn):
    learn("e.jsonl --where kind=pay,refund --state s")
    with open("e.jsonl", "a") as file:
        file.write('{"kind": "login", "y": "c"}\n{"kind": "pay", "y": "b"}\n')
    summary = learn("e.jsonl --state s")
    assert (summary["labelled"], summary["skipped"]) == (3, 3)
    assert "kind=pay" in load("s").weights
    assert "kind" in cli("inspect --state s --event", '{"kind": "login"}').stdout


def test_a_field_of_the_envelope_can_pick_and_other_records_need_no_envelope(learn):
    records = [{"op": op, "after": {"a": 1, "y": op}} for op in "cru"] + [{"heartbeat": 1}]
    Path("d.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    summary = learn("d.jsonl --unwrap after --where @value.op=c,r")
    assert (summary["classes"], summary["skipped"], summary["rejected"]) == (["c", "r"], 2, 0)
    assert summary["doubts"] == []


@pytest.mark.parametrize(
    ("condition", "hint"), [("Kind=pay", "Did you mean 'kind'"), ("kind=PAY", "'pay', 'refund'")]
)
def test_a_condition_that_nothing_meets_is_named(cli, condition, hint):
    (doubt,) = cli(f"check e.jsonl --where {condition} --json").lines[0]["doubts"]
    assert doubt["option"] == "--where"
    assert hint in doubt["message"]


@pytest.mark.parametrize("condition", ["kind", "=pay", "kind!=pay", "n>=2", "kind==pay"])
def test_any_other_form_is_refused(cli, condition):
    assert "FIELD=A,B" in cli(f"learn e.jsonl --label y --where {condition}", status=2).stderr


def test_python_takes_a_dict():
    source = open_source("e.jsonl", label="y", where={"n": [1, 2], "ok": False})
    assert feed(Perceptron(), source).classes == ["b"]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("l.jsonl", '{"id":1,"kind":"pay"}\n{"id":2,"kind":"login"}\n{"id":1,"y":"fraud"}\n'),
        ("l.csv", "id,kind,y\n1,pay,\n2,login,\n1,,fraud\n"),
    ],
)
def test_a_late_label_need_not_have_the_field(learn, file, text):
    Path(file).write_text(text)
    summary = learn(f"{file} --id id --where kind=pay --default-label ok")
    assert (summary["events"], summary["skipped"], summary["classes"]) == (1, 1, ["fraud"])


def test_a_skipped_record_that_may_be_a_late_label_draws_one_warning(cli):
    label = '{"id":1,"y":"fraud","reason":"stolen"}\n'
    Path("l.jsonl").write_text('{"id":1,"kind":"pay"}\n' + 2 * label)
    done = cli("learn l.jsonl --label y --id id --where kind=pay --default-label ok")
    assert done.stderr.count("if they are late labels") == 1
