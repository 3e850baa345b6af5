"""`--transform` and `decode=`."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from stream_perceptron import Perceptron, StateError, load
from stream_perceptron.connectors import LateLabels, feed, open_source
from tests.support.cli import Service, jsonl

MODULE = """
from pathlib import Path
Path("imported").touch()

def product(x):
    if x["a"] == 0:
        return None
    return {"ab": x["a"] / x["b"]}

def other(x):
    return x
"""
EVENTS = [{"a": a, "b": b, "y": a == b} for a in (-1, 1) for b in (-1, 1)] * 5
TRANSFORM = "--transform derived:product"


@pytest.fixture
def folder(cli, monkeypatch):
    Path("derived.py").write_text(MODULE)
    Path("e.jsonl").write_text(jsonl(EVENTS))
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("derived", None)


def test_a_transform_derives_skips_and_rejects(folder, learn):
    Path("e.jsonl").write_text(jsonl([*EVENTS, {"a": 0, "y": True}, {"a": 1, "b": 0, "y": True}]))
    summary = learn(f"e.jsonl {TRANSFORM} --state s --dead-letters dead")
    assert (summary["events"], summary["skipped"], summary["rejected"]) == (20, 1, 1)
    assert list(load("s").weights) == ["ab"]
    assert "derived:product raised ZeroDivisionError" in Path("dead").read_text()


def test_a_state_needs_the_same_transform_and_never_imports_it(folder, cli, learn):
    learn(f"e.jsonl {TRANSFORM} --state s")
    del sys.modules["derived"]
    Path("imported").unlink()
    event = '--event {"a":1,"b":1}'
    commands = ("learn e.jsonl", "predict e.jsonl", f"inspect {event}", "serve")
    assert "derived:product" in cli("inspect --state s").stdout
    for command in commands:
        assert f"made with {TRANSFORM}" in cli(f"{command} --state s", status=1).stderr
    assert not Path("imported").exists()
    for command in commands:
        refused = cli(f"{command} --state s --transform derived:other", status=1)
        assert "cannot take derived:other" in refused.stderr
    assert "ab" in cli(f"inspect {event} --state s {TRANSFORM}").stdout


def test_a_state_without_a_transform_takes_none(folder, cli, learn):
    learn("e.jsonl --state s")
    for command in ("learn", "predict"):
        assert "made without" in cli(f"{command} e.jsonl --state s {TRANSFORM}", status=1).stderr


def test_training_predicting_and_serving_agree(folder, cli, learn):
    learn(f"e.jsonl {TRANSFORM} --state s")
    predicted = cli(f"predict e.jsonl --state s {TRANSFORM}").lines
    assert [line["prediction"] for line in predicted] == [event["y"] for event in EVENTS]
    for command in ("serve", "learn"):
        with Service(command, "--state", "s", *TRANSFORM.split()) as service:
            service.wait_for("source_up", 1)
            answers = json.loads(service.request("/predict", json.dumps(EVENTS).encode())[1])
            status, text = service.request("/predict", b'{"b": 1}')
        assert [a["probabilities"] for a in answers] == [p["probabilities"] for p in predicted]
        assert (status, "KeyError" in text) == (400, True)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("derived", "is MODULE:FUNCTION"),
        ("derived.py:product", "with no .py"),
        ("absent:product", "No module named 'absent'"),
        ("derived:absent", "no attribute 'absent'"),
        ("derived:__name__", "is not a function"),
    ],
)
def test_a_transform_that_cannot_be_had_is_named(folder, cli, name, message):
    assert message in cli(f"learn e.jsonl --label y --transform {name}", status=2).stderr


def test_with_late_labels_only_events_are_transformed_and_each_once(tmp_path):
    seen = []

    def double(x):
        seen.append(x["a"])
        return None if x["a"] == 3 else {"b": np.float64(2 * x["a"])}

    events = [{"id": n, "a": n} for n in (1, 2, 3)]
    labels = [{"id": 1, "y": 0}, {"id": 2, "y": 1, "reason": "x"}, {"id": 3, "y": 1}]
    (path := tmp_path / "e.jsonl").write_text(jsonl(events + labels))
    model, source = Perceptron(), open_source(path, label="y", id="id", transform=double)
    report = feed(model, source, late_labels=LateLabels(), state=tmp_path / "s")
    assert (seen, list(model.weights)) == ([1, 2, 3], ["b"])
    assert (report.labelled, report.skipped, report.rejected) == (2, 1, 0)
    with pytest.raises(StateError, match="double"):
        feed(Perceptron(), open_source(path, label="y", id="id"), state=tmp_path / "s")


def test_decode_takes_the_place_of_the_format(tmp_path):
    def decode(record):
        if record.startswith(b"#"):
            return None
        label, _, value = record.decode().partition("|")
        return [] if label == "list" else {"y": label, "out": {"a": int(value)}, "raw": value}

    (path := tmp_path / "e.log").write_text("[ok]|1\n# note\nbad|-1\nbad|x\nlist|1\n")
    model, dead = Perceptron(), tmp_path / "dead"
    report = feed(model, open_source(path, label="y", decode=decode), dead_letters=dead)
    assert (report.classes, report.skipped, report.rejected) == (["[ok]", "bad"], 1, 2)
    assert "raw=-1" in model.weights
    causes = [json.loads(line)["cause"] for line in dead.read_text().splitlines()]
    assert "raised ValueError" in causes[0]
    assert "gave a list" in causes[1]
