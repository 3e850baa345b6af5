"""Ranges of time whose events are predicted, and neither scored nor learned."""

import datetime
import random
from pathlib import Path

import pytest

from stream_perceptron import AutoPerceptron, Perceptron, load
from stream_perceptron.connectors import feed, open_source
from tests.support.cli import jsonl

T = 1_700_000_000  # 2023-11-14T22:13:20Z
BAD = range(200, 300)
SKIP = f"--skip {T + BAD[0]}..{T + BAD[-1]}"
SCORES = ("labelled", "mistakes", "log_loss", "per_class", "baselines")


def stream(count=600):
    rng = random.Random(0)
    for n in range(count):
        a, b = rng.gauss(0, 1), rng.gauss(0, 1)
        if n in BAD:
            yield {"id": n, "t": T + n, "a": 365 * a, "poison": 1, "y": "junk"}
        else:
            yield {"id": n, "t": T + n, "a": a, "b": b, "y": "fraud" if a + b > 0.5 else "ok"}


def with_late_labels(events):
    records = [{name: value for name, value in e.items() if name != "y"} for e in events]
    records += [{"id": e["id"], "t": e["t"] + 20.5, "y": e["y"]} for e in events if e["id"] % 3]
    return sorted(records, key=lambda record: record["t"])


def answers(state):
    model = load(state)
    return [model.predict_proba_one({"a": a / 2, "b": 0.3, "poison": 1}) for a in range(-4, 4)]


@pytest.mark.parametrize(
    ("flags", "arrange"),
    [
        ("--ignore id", list),
        ("--id id", list),
        ("--id id --label-timeout 60s", with_late_labels),
        ("--id id --label-timeout 60s --default-label ok", with_late_labels),
    ],
)
def test_a_rollback_and_a_skip_give_the_model_that_never_had_the_range(cli, learn, flags, arrange):
    records, line = arrange(list(stream())), f"--time t --rule auto {flags}"
    Path("clean.jsonl").write_text(jsonl(r for r in records if r["id"] not in BAD))
    clean = learn(f"clean.jsonl {line} --state clean")
    Path("e.jsonl").write_text(jsonl(r for r in records if r["t"] < T + 150))
    learn(f"e.jsonl {line} --state s --keep 5")
    Path("e.jsonl").write_text(jsonl(r for r in records if r["t"] < T + 330))
    learn("e.jsonl --state s --keep 5")
    assert "junk" in load("s").labels
    cli(f"rollback --state s --to {cli('history --state s --json').lines[0]['version']}")
    Path("e.jsonl").write_text(jsonl(r for r in records if r["t"] < T + 250))
    learn(f"e.jsonl --state s {SKIP}")
    Path("e.jsonl").write_text(jsonl(records))
    mended = learn("e.jsonl --state s --predictions p")  # the range is in the state
    assert answers("s") == answers("clean")
    assert [mended[key] for key in SCORES] == [clean[key] for key in SCORES]
    assert (mended["events"], mended["skipped"]) == (600, len(BAD))
    assert Path("p").read_text().count("\n") == 350


def test_events_that_already_wait_are_skipped_too(learn):
    records = with_late_labels([event for event in stream() if event["id"] in BAD[:10]])
    Path("e.jsonl").write_text(jsonl(records[:10]))
    learn("e.jsonl --id id --time t --state s")
    Path("e.jsonl").write_text(jsonl(records))
    assert learn(f"e.jsonl --state s {SKIP}")["labelled"] == 0


def test_ranges_are_written_as_times_in_records_are_and_add_up(learn):
    Path("e.jsonl").write_text(jsonl(stream(200)))
    iso = "2023-11-14T22:13:20Z..2023-11-14T23:13:29+01:00"
    milliseconds = f"{(T + 100) * 1000}..{(T + 104) * 1000}"
    for order in ("", "--shuffle"):
        summary = learn(f"e.jsonl --time t --ignore id --skip {iso} --skip {milliseconds} {order}")
        assert (summary["labelled"], summary["skipped"]) == (185, 15)


def test_in_python_a_range_is_a_pair_and_the_state_keeps_it(tmp_path):
    path, state = tmp_path / "e.jsonl", tmp_path / "s"
    since = datetime.datetime.fromtimestamp(T + 200, datetime.UTC)
    for count, skip in ((250, [(since, T + 299)]), (600, None)):
        path.write_text(jsonl(stream(count)))
        source = open_source(path, label="y", time="t")
        report = feed(AutoPerceptron(linear=True), source, state=state, skip=skip)
    assert (report.skipped, sorted(report.classes)) == (100, ["fraud", "ok"])
    with pytest.raises(ValueError, match="needs time="):
        feed(Perceptron(), open_source(path, label="y"), skip="1..2")


@pytest.mark.parametrize(
    ("given", "message"),
    [("5", "takes two times"), ("5..", "takes two times"), ("9..5", "ends before it starts")],
)
def test_a_range_that_is_none_is_refused(cli, given, message):
    assert message in cli(f"learn and.csv --label y --time a --skip {given}", status=2).stderr
