"""Going back to before a half-written line never drops what another source gave."""

import random

import pytest

from stream_perceptron import Perceptron
from stream_perceptron.connectors import LateLabels, feed, open_source
from stream_perceptron.connectors._sources import chunks
from tests.service.events import StopAfter, append, late, write
from tests.support.cli import jsonl


def fed(events, labels, state, **options):
    def opened(path):
        return open_source(path, label="y", id="id", time="t")

    joining = LateLabels(source=opened(labels), timeout=10**6)
    return feed(Perceptron(), opened(events), late_labels=joining, state=state, **options)


def cut_short(path, records):
    """Writes all but the end of the last line, and returns that end."""
    path.write_text(jsonl(records)[:-9])
    return jsonl(records)[-9:]


@pytest.mark.parametrize("in_a_folder", [False, True])
def test_yesterdays_events_stay_learned_when_the_half_written_label_grows(in_a_folder, tmp_path):
    (events, labels), state = late(1100, 1), tmp_path / "state"
    (folder := tmp_path / "days").mkdir()
    day1 = write(folder / "1.jsonl", events[:1000])
    rest = cut_short(tmp_path / "labels.jsonl", labels[:100])
    fed(folder if in_a_folder else day1, tmp_path / "labels.jsonl", state)
    append(tmp_path / "labels.jsonl", rest + jsonl(labels[100:]))
    day2 = write(folder / "2.jsonl", events[1000:])
    if in_a_folder:
        day1.unlink()
    report = fed(folder if in_a_folder else day2, tmp_path / "labels.jsonl", state)
    assert (report.events, report.labelled) == (1100, 1100)


def test_yesterdays_labels_stay_learned_when_the_half_written_event_grows(tmp_path):
    (events, labels), state = late(1100, 1), tmp_path / "state"
    rest = cut_short(tmp_path / "events.jsonl", events[:100])
    fed(tmp_path / "events.jsonl", write(tmp_path / "1.jsonl", labels[:1000]), state)
    append(tmp_path / "events.jsonl", rest + jsonl(events[100:]))
    report = fed(tmp_path / "events.jsonl", write(tmp_path / "2.jsonl", labels[1000:]), state)
    assert (report.events, report.labelled) == (1100, 1100)


@pytest.mark.parametrize("seed", range(25))
def test_two_sources_cut_anywhere_and_rotated_give_each_event_and_label_once(
    seed, tmp_path, monkeypatch
):
    monkeypatch.setattr(chunks, "CHUNK", 300)
    rng, state = random.Random(seed), tmp_path / "state"
    left = [jsonl(records) for records in late(80, 20, seed)]
    paths = [tmp_path / "events.jsonl", tmp_path / "labels.jsonl"]
    for turn in range(8):
        is_rotating = [rng.random() < 0.3 for _ in paths]
        for i, path in enumerate(paths):
            size = rng.choice([0, rng.randrange(len(left[i]) // 2 + 1)])
            if is_rotating[i]:  # the file ends with a whole line, and is read to its end
                size = left[i].find("\n", size) + 1
            append(path, left[i][:size])
            left[i] = left[i][size:]
        fed(*paths, state, stop=None if any(is_rotating) else StopAfter(rng.choice([2, 5, 999])))
        for i, path in enumerate(paths):
            if is_rotating[i]:
                paths[i] = path.with_name(f"{turn}{path.name}")
    for path, text in zip(paths, left, strict=True):
        append(path, text)
    report = fed(*paths, state)
    outcomes = report.late_labels
    assert (report.events, report.labelled) == (80, 80)
    assert (outcomes["joined"], outcomes["duplicate"], outcomes["waiting"]) == (80, 0, 0)
