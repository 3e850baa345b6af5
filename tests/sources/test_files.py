"""Several files are one stream, and each is continued from its own position."""

import json
import os
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream_perceptron import Budget, ConnectorError, Perceptron
from stream_perceptron.connectors import LateLabels, feed, open_source
from stream_perceptron.connectors._sources import file, files
from tests.service.events import StopAfter, append, late, learned, lines, plain, write
from tests.support.cli import jsonl, learn
from tests.support.states import read_body

EVENTS = plain(900)


def fed(location, fields=(), **options):
    model = Perceptron(scale=True, averaged=True)
    report = feed(model, open_source(location, label="y", **dict(fields)), **options)
    return report, learned(model)


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def whole(tmp_path):
    return write(tmp_path / "whole.jsonl", EVENTS)


@pytest.fixture
def history(tmp_path):
    """The events in five files of three formats, among things that are no data."""
    folder = tmp_path / "history"
    (folder / "b").mkdir(parents=True)
    pq.write_table(pa.Table.from_pylist(EVENTS[700:]), folder / "d.parquet")
    (folder / "c.json").write_text(json.dumps(EVENTS[500:700]))
    rows = [f"{e['y']};{e['a']};{e['b']};{e['city']}" for e in EVENTS[200:500]]
    (folder / "b" / "2.csv").write_text("\n".join(["y;a;b;city", *rows]))
    (folder / "b" / "1.csv").touch()
    write(folder / "a.jsonl", EVENTS[:200])
    for name in ("_SUCCESS", ".a.jsonl.crc", "README.md", "e.csv.part"):
        (folder / name).write_text("junk\n")
    return folder


def test_a_folder_a_glob_and_a_list_give_the_files_once_each_in_name_order(history, whole):
    names = ["d.parquet", "b", "a.jsonl", "c.json", "b/../a.jsonl"]
    for location in (history, f"{history}/*", f"{history}/**", [history / n for n in names]):
        assert fed(location) == fed(whole), location


def test_records_are_numbered_through_the_files_and_placed_within_each(history, tmp_path):
    append(history / "b" / "2.csv", "\nshort\n")
    fed(history, predictions=tmp_path / "out", dead_letters=tmp_path / "dead")
    assert [line["id"] for line in lines(tmp_path / "out")] == [*range(1, 501), *range(502, 902)]
    [letter] = lines(tmp_path / "dead")
    assert (letter["id"], letter["place"]) == (501, f"{history}/b/2.csv line 302")


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("passes", [1, 3])
def test_a_run_stopped_at_every_turn_ends_as_one_over_the_joined_file(
    history, whole, state, passes, shuffle
):
    options = {"budget": Budget(max_passes=passes), "shuffle": shuffle}
    for turns in range(1, 200):
        result = fed(history, state=state, stop=StopAfter(turns), **options)
        if result[0].stopped != "signal":
            break
    assert turns > 3
    assert result == fed(whole, **options)


def test_late_labels_are_joined_across_files_and_restarts(tmp_path, state):
    parts = dict(zip(("events", "labels"), late(600, 50), strict=True))
    for name, records in parts.items():
        write(tmp_path / f"{name}.jsonl", records)
        (tmp_path / name).mkdir()
        for start in range(0, 600, 70):
            write(tmp_path / name / f"{start:03}.jsonl", records[start : start + 70])

    def joined(suffix, **options):
        fields = {"id": "id", "time": "t"}
        labels = LateLabels(source=open_source(tmp_path / f"labels{suffix}", label="y", **fields))
        return fed(tmp_path / f"events{suffix}", fields, late_labels=labels, **options)

    for turns in (5, 40, 90, 150):
        assert joined("", state=state, stop=StopAfter(turns))[0].stopped == "signal"
    report, model = joined("", state=state)
    assert (report.late_labels["joined"], model) == (600, joined(".jsonl")[1])


def test_more_files_than_are_remembered_once_gone_are_all_continued(tmp_path, state, monkeypatch):
    monkeypatch.setattr(files, "MOST_VANISHED", 5)
    (folder := tmp_path / "many").mkdir()
    for number, event in enumerate(EVENTS[:30]):
        write(folder / f"{number:02}.jsonl", [event])
    fed(folder, state=state)
    fed(other := write(tmp_path / "other.jsonl", EVENTS[:1]), state=state)
    assert fed(folder, state=state)[0].events == 31
    shutil.rmtree(folder)
    fed(other, state=state)
    assert len(read_body(state)["run"]["positions"]) == 5 + 1


def test_only_what_is_new_in_a_folder_is_learned(history, state, caplog):
    fed(history, state=state)
    append(history / "a.jsonl", jsonl(plain(10, seed=1)))
    write(history / "0.jsonl", plain(20, seed=2))
    (history / "c.json").write_text(json.dumps(plain(40, seed=3)))
    assert fed(history, state=state)[0].events == 970
    assert caplog.text.count("taking it as new") == 1
    assert fed(history / "d.parquet", state=state)[0].events == 970


def test_a_file_keeps_its_numbers_when_older_ones_are_deleted(history, state, tmp_path):
    fed(history, state=state, predictions=tmp_path / "out")
    (history / "a.jsonl").unlink()
    write(history / "e.jsonl", plain(5, seed=1))
    fed(history, state=state, predictions=tmp_path / "out")
    assert [line["id"] for line in lines(tmp_path / "out")] == list(range(1, 906))


def test_finished_files_are_not_read_again_until_they_change(history, state, monkeypatch):
    for path in history.rglob("*"):
        os.utime(path, (0, 0))
    first, opened, open_file = fed(history, state=state), [], file._open
    monkeypatch.setattr(file, "_open", lambda f, *rest: opened.append(f) or open_file(f, *rest))
    assert (fed(history, state=state), opened) == (first, [])
    append(history / "a.jsonl", jsonl(EVENTS[:1]))
    os.utime(history / "a.jsonl", (0, 0))
    assert fed(history, state=state)[0].events == 901


def test_a_runs_own_outputs_in_the_folder_are_not_read(history):
    outputs = {"state": history / "state.data", "predictions": history / "out.jsonl"}
    assert fed(history, **outputs) == fed(history, **outputs)


def test_a_shuffled_file_whose_last_record_was_rewritten_is_new(whole, state):
    fed(whole, state=state, shuffle=True)
    assert fed(whole, state=state, shuffle=True)[0].events == 900
    write(whole, [*EVENTS[:-1], EVENTS[0]])
    assert fed(whole, state=state, shuffle=True)[0].events == 1800


def test_the_command_takes_several_paths_and_then_a_stream(history, state):
    parts = [history / "b", history / "a.jsonl", f"{history}/[cd].*"]
    assert learn(*parts, "--label", "y", "--state", state)["events"] == 900
    assert learn("--state", state, stdin=jsonl(EVENTS[:7]))["events"] == 907
    assert learn(history, "--state", state)["events"] == 907


def test_a_file_of_no_known_format_is_left_out_with_a_warning_unless_one_is_given(tmp_path, caplog):
    write(tmp_path / "a.jsonl", EVENTS[:2])
    write(tmp_path / "part-00000", EVENTS[:3])
    assert fed(tmp_path)[0].events == 2
    assert "leaving out" in caplog.text
    assert fed(tmp_path, {"format": "jsonl"})[0].events == 5


def test_numbers_that_are_out_of_name_order_draw_a_warning(tmp_path, caplog):
    fed([write(tmp_path / f"day{number}.jsonl", EVENTS[:2]) for number in (2, 10)])
    assert "day10.jsonl comes before" in caplog.text


def test_a_name_that_looks_like_a_glob_is_the_file_of_that_name(tmp_path):
    assert fed(write(tmp_path / "a[1].jsonl", EVENTS[:2]))[0].events == 2


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["empty"], "there is no file in it"),
        (["*.csv"], "no file matches"),
        (["whole.jsonl", "missing.jsonl"], "missing.jsonl: No such file"),
        (["whole.jsonl", "pipe"], "cannot be one of several"),
    ],
)
def test_what_cannot_be_read_is_refused_before_anything_is(names, message, tmp_path, whole):
    (tmp_path / "empty").mkdir()
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ConnectorError, match=message):
        open_source([tmp_path / name for name in names], label="y")
