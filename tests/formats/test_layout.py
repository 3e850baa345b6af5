"""Records that repeat their keys skip the dicts, and nothing else may differ."""

import json
import random

import pytest
from river import linear_model

from stream_perceptron import AutoPerceptron, Perceptron, rules
from stream_perceptron._events.event import Event
from stream_perceptron._events.fields import Fields
from stream_perceptron.connectors import feed, open_source
from stream_perceptron.connectors._formats import jsonl

ODD_LINES = [
    '{"b":0.1,"a":0.7,"y":1,"c":0.3,"w":1}',
    '{"c":0.3,"a":0.7,"y":1,"b":0.1,"c":0.2,"w":1}',
    '{"a":0.7,"y":1,"b":0.1,"c":0.3,"w":1,"d":2.5}',
    '{"a":0.7,"y":1,"b":0.1,"c":0.3}',
    '{"a":0.7,"y":null,"b":null,"c":"Oslo","w":null}',
    '{"a":[1,"x"],"y":0,"b":true,"c":"12:30","w":2}',
    '{"a":{"y":1},"b":0.1,"c":0.3,"w":1}',
    '{"a":1e200,"y":1,"b":0.1,"c":0.3,"w":1}',
    '{"a":1e999,"y":1,"b":0.1,"c":0.3,"w":1}',
    '{"a":0.7,"y":1,"b":0.1,"c":0.3,"w":-1}',
    '{"a":0.7,"y":1,"b":0.1,"c":0.3,"w":',
    '{"x\\"a":0.7,"y":1,"b":0.1,"c":0.3,"w":1}',
]


def usual_lines(count, keys="abc"):
    numbers = random.Random(0)
    for _ in range(count):
        a, b, c = (numbers.gauss(0, 1) for _ in range(3))
        yield json.dumps({keys[0]: a, "y": int(a > b), keys[1]: b, keys[2]: c, "w": 1})


def with_and_without_layouts(new_model, lines, tmp_path, monkeypatch):
    events, predictions, letters = (tmp_path / name for name in ("in", "out", "letters"))
    events.write_text("\n".join(lines))
    for relearn_after in (jsonl.RELEARN_AFTER, 10**9):
        monkeypatch.setattr(jsonl, "RELEARN_AFTER", relearn_after)
        model, source = new_model(), open_source(events, label="y", weight="w")
        feed(model, source, predictions=predictions, dead_letters=letters)
        yield dict(model.weights), predictions.read_text(), letters.read_text()


def test_repeated_keys_get_a_layout():
    decode = jsonl.JsonLines("events", Fields(label="y")).quick_decoder()
    records = [line.encode() for line in usual_lines(jsonl.RELEARN_AFTER)]
    assert {type(event) for event in map(decode, records)} == {dict}
    assert {type(event) for event in map(decode, records)} == {Event}


@pytest.mark.parametrize("odd", ODD_LINES)
def test_an_odd_record_is_taken_as_it_would_be_without_a_layout(odd, tmp_path, monkeypatch):
    lines = [*usual_lines(6000), odd, *usual_lines(10)]
    for new_model in (AutoPerceptron, lambda: Perceptron(rules.PassiveAggressive())):
        fast, plain = with_and_without_layouts(new_model, lines, tmp_path, monkeypatch)
        assert fast == plain


@pytest.mark.parametrize("keys", [("", "é", "a b"), ('"', "\\", "\n"), ("a:b", "f1", "__class__")])
def test_any_key_is_taken_as_it_would_be_without_a_layout(keys, tmp_path, monkeypatch):
    fast, plain = with_and_without_layouts(
        Perceptron, usual_lines(6000, keys), tmp_path, monkeypatch
    )
    assert fast == plain


def test_a_foreign_classifier_still_gets_dicts(tmp_path, monkeypatch):
    new_model = linear_model.LogisticRegression
    fast, plain = with_and_without_layouts(new_model, usual_lines(6000), tmp_path, monkeypatch)
    assert fast == plain
