"""A record is learned only once, and only whole, wherever its file is cut between runs."""

import csv
import io
import json
import random
import subprocess
import time

import pytest

from stream_perceptron import Budget, Perceptron, load
from stream_perceptron.connectors import feed, open_source
from stream_perceptron.connectors._sources import chunks
from tests.service.events import StopAfter, append, learned, lines, write_stamp
from tests.support.cli import COMMAND, learn
from tests.support.states import read_body, write_body

KINDS = ["jsonl", "csv", "tsv", "libsvm", "arff", "utf-16.csv"]


def content(kind, rng, count):
    words = ["win", "é", "🎉", "a, b", 'say "hi"', "two\nlines"]
    rows = [
        (round(rng.gauss(0, 9), 3), " ".join(rng.choices(words, k=2)), rng.choice([1, 10, 100]))
        for _ in range(count)
    ]
    if kind == "jsonl":
        events = [{"größe": a, "t": t, "y": y} for a, t, y in rows]
        text = "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in events)
    elif kind == "libsvm":
        text = "".join(f"{y} 1:{a} 22:{len(t)} # é\n" for a, t, y in rows)
    elif kind == "arff":
        text = "@relation r\n@attribute größe real\n@attribute t string\n@attribute y {1,10,100}\n"
        text += "@data\n" + "".join(f"{a},{t!r},{y}\n" for a, t, y in rows)
    else:
        writer = csv.writer(file := io.StringIO(), delimiter="\t" if kind == "tsv" else ",")
        writer.writerows([("größe", "t", "y"), *rows])
        text = file.getvalue()
    text = rng.choice([text, text.rstrip()])
    return text.encode("utf-16" if "16" in kind else rng.choice(["utf-8", "utf-8-sig"]))


def fed(path, **options):
    model = Perceptron(scale=True, averaged=True, text="t")
    source = open_source(path, label="y", encoding="utf-16" if "16" in path.name else None)
    return feed(model, source, **options), learned(model)


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_cut_at_each_byte_in_turn_ends_as_the_whole_one(kind, tmp_path):
    data, path = content(kind, random.Random(1), 3), tmp_path / f"events.{kind}"
    for size in range(len(data) + 1):
        path.write_bytes(data[:size])
        result = fed(path, state=tmp_path / "state")
    assert result == fed(path)
    assert result[0].labelled == 3


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_appended_in_random_pieces_between_stops_ends_as_the_whole_one(
    kind, tmp_path, monkeypatch
):
    monkeypatch.setattr(chunks, "CHUNK", 200)
    for seed in range(5):
        rng, path, state = random.Random(seed), tmp_path / f"events.{kind}", tmp_path / str(seed)
        data = content(kind, rng, 60)
        for size in [*sorted(rng.sample(range(len(data)), 8)), len(data)]:
            path.write_bytes(data[:size])
            fed(path, state=state, stop=StopAfter(rng.choice([1, 2, 3, 99])))
        assert fed(path, state=state) == fed(path), seed


@pytest.mark.parametrize("kind", KINDS[:5])
def test_a_file_appended_in_random_pieces_between_kills_ends_as_the_whole_one(kind, tmp_path):
    rng, path, state = random.Random(0), tmp_path / f"events.{kind}", tmp_path / "state"
    data = content(kind, rng, 30_000)
    options = ["--label", "y", "--text", "t", "--scale", "--averaged", "--quiet"]
    command = [*COMMAND, "learn", path, *options, "--state", state, "--checkpoint-every", "0.001s"]
    for turn, size in enumerate(sorted(rng.sample(range(len(data)), 4))):
        path.write_bytes(data[:size])
        if turn % 2 == 0:  # these reach the line that is cut
            fed(path, state=state)
            continue
        with subprocess.Popen(command) as process:
            for _ in range(2):
                stamp = write_stamp(state)
                while write_stamp(state) == stamp and process.poll() is None:
                    time.sleep(0.001)
            process.kill()
    path.write_bytes(data)
    assert fed(path, state=state) == fed(path)


@pytest.fixture
def cut(tmp_path):
    (path := tmp_path / "events.csv").write_text("a,y\n1,ham\n2,spam\n3,sp")
    return path


def test_a_finished_file_with_no_last_line_feed_gives_all_its_rows_once(cut, tmp_path):
    options = {"state": tmp_path / "state", "predictions": tmp_path / "out"}
    first = fed(cut, **options)
    assert (first[0].events, learned(load(tmp_path / "state"))) == (3, first[1])
    assert (fed(cut, **options), len(lines(tmp_path / "out"))) == (first, 3)


def test_the_last_row_of_a_history_stays_learned_when_a_stream_follows(cut, tmp_path):
    learn(cut, "--label", "y", "--state", tmp_path / "state")
    assert learn("--state", tmp_path / "state", stdin='{"a": 1, "y": "ham"}\n')["events"] == 4


@pytest.mark.parametrize("old", ["a,y\n1,ham\n3,spam", "a,y\n3,spam"])
def test_the_last_row_of_a_file_stays_learned_when_the_file_is_rotated(old, cut, tmp_path):
    cut.write_text(old)
    before = fed(cut, state=tmp_path / "state")[0].events
    cut.write_text("a,y\n7,ham\n8,spam\n")
    assert fed(cut, state=tmp_path / "state")[0].events == before + 2


def test_the_last_file_of_a_folder_may_grow_while_another_appears(cut, tmp_path_factory):
    state = tmp_path_factory.mktemp("state") / "state"
    fed(cut.parent, state=state)
    append(cut, "am\n")
    (cut.parent / "more.csv").write_text("a,y\n4,ham\n")
    assert fed(cut.parent, state=state) == fed(cut.parent)


@pytest.mark.parametrize(("half", "rest", "labelled"), [("3,sp", "am", 5), ("3,", "spam", 5)])
def test_a_line_that_is_completed_after_other_input_is_neither_doubled_nor_lost(
    half, rest, labelled, cut, tmp_path
):
    cut.write_text(f"a,y\n1,ham\n2,spam\n{half}")
    (other := tmp_path / "other.csv").write_text("a,y\n9,ham\n")
    fed(cut, state=tmp_path / "state")
    fed(other, state=tmp_path / "state")
    append(cut, f"{rest}\n4,ham\n")
    assert fed(cut, state=tmp_path / "state")[0].labelled == labelled


def test_passes_over_a_file_with_no_last_line_feed_are_continued(cut, tmp_path):
    for passes in (1, 2, 4):
        result = fed(cut, state=tmp_path / "state", budget=Budget(max_passes=passes))
    assert result == fed(cut, budget=Budget(max_passes=4))


def test_a_position_in_the_words_of_format_1_takes_its_torn_line_again(tmp_path):
    path, state = tmp_path / "events.jsonl", tmp_path / "state"
    path.write_text('{"a": 1, "y": 1}\n{"a": 2, "y"')
    fed(path, state=state)
    body = read_body(state)
    [position] = body["run"]["positions"].values()
    position["before_torn"] = position.pop("torn")["checksum"]
    body["run"]["before_last_line"] = None
    write_body(state, body)
    append(path, ": 0}\n")
    assert fed(path, state=state)[1] == fed(path)[1]
