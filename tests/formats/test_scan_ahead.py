"""Lines that stay in their chunk, and the thread that scans them."""

import io
import json
import random
import threading

import pytest

from stream_perceptron import Perceptron
from stream_perceptron._events.event import Event
from stream_perceptron.connectors import feed, open_source
from stream_perceptron.connectors._formats.text import Lines, ScanAhead
from tests.formats.scanning import (
    check_same_as_msgspec,
    json_scanner,
    random_records,
    scanned_ahead,
)
from tests.fuzz.mutations import mutate_bytes
from tests.model.streams import state, trained


def random_lines(rng, count):
    return [record.replace(b"\n", b" ") for record in random_records(rng, count)]


def are_scanned(records, ahead=None):
    return [type(event) is Event for _, event in scanned_ahead(records, ahead)]


def test_lines_of_a_chunk_are_those_that_python_reads():
    rng = random.Random(0)
    for _ in range(2000):
        head = bytes(rng.choices(b"a \t", k=rng.randrange(3)))
        chunk = bytes(rng.choices(b"a\0 \t\f\n\n", k=rng.randrange(90))) + b"\n"
        expected = io.BytesIO(head + chunk).readlines()
        lines = Lines(head, chunk + rng.choice([b"", b"torn"]))
        assert (list(lines), lines[1:5], lines[-1]) == (expected, expected[1:5], expected[-1])
        assert lines.has_blank == any(map(bytes.isspace, expected))
        assert b"".join(lines.pieces()) == head + chunk


@pytest.mark.parametrize("seed", range(10))
def test_lines_scanned_ahead_teach_the_same_bits_as_dicts(seed):
    rng = random.Random(seed)
    assert check_same_as_msgspec(random_lines(rng, 300), rng, scanned_ahead) > 150


def test_whatever_is_scanned_ahead_of_damaged_lines_is_valid_and_the_same():
    rng = random.Random(0)
    lines = [bytes(mutate_bytes(line, rng)) for line in random_lines(rng, 4000)]
    assert check_same_as_msgspec(lines, rng, scanned_ahead) > 100


@pytest.mark.parametrize("cut", range(1, 24))
def test_a_record_does_not_run_on_into_the_next_line(cut):
    record = b'{"a": [1.5, "x"], "b":2}'
    assert are_scanned([record, record[:cut], record[cut:], record]) == [True, False, False, True]


def test_lines_with_more_values_than_there_is_room_for_are_left_to_the_loop():
    lines = [b'{"a":[%s1]}' % (b"1," * 500)] * 1000
    scanned = are_scanned(lines)
    assert (scanned[0], scanned[-1]) == (True, False)


def test_an_event_outlives_its_batch_and_the_thread_comes_back():
    ahead = ScanAhead(json_scanner())
    [(_, first)] = scanned_ahead([b'{"a":"one\\u00e9","b":1}'], ahead)
    assert are_scanned([b'{"c":"two\\n","b":2}'] * 5, ahead) == [True] * 5
    expected = {"a": "oneé", "b": 1}
    assert first.features.as_dict() == expected
    models = [trained(Perceptron(), [(x, 1)]) for x in (first.features, expected)]
    assert state(models[0]) == state(models[1])


def test_a_file_is_learned_where_no_thread_can_be_started(tmp_path, monkeypatch):
    def refuse(thread):
        refused.append(thread.name)
        raise RuntimeError("can't start new thread")

    events, refused = [({"a": i % 7, "b": "x" * 200}, i % 2) for i in range(4000)], []
    path = tmp_path / "events.jsonl"
    path.write_text("".join(json.dumps(x | {"y": y}) + "\n" for x, y in events))
    monkeypatch.setattr(threading.Thread, "start", refuse)
    feed(model := Perceptron(), open_source(path, label="y"))
    assert (refused, state(model)) == (["scan"], state(trained(Perceptron(), events)))
