"""`--keep`, `history` and `rollback`."""

import json
import stat
import time

import pytest

from stream_perceptron import Perceptron, StateError
from stream_perceptron._state import file, versions
from stream_perceptron.connectors import feed, open_source
from tests.service.events import StopAfter, append, late, plain, saved_events, write
from tests.support.cli import Service, jsonl, learn, run
from tests.support.programs import wait_until


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


def grow_and_learn(state, runs, keep=9):
    source = state.with_name("events.jsonl")
    for seed in range(runs):
        append(source, jsonl(plain(100, seed=seed)))
        feed(Perceptron(), open_source(source, label="y"), state=state, keep=keep)
    return source


def history(state):
    done = run("history", "--state", state, "--json")
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def kept_events(state):
    return [saved_events(version.path) for version in versions.Versions(state).oldest_first()]


def test_a_version_is_kept_at_every_exit_and_only_the_last_ones_stay(state):
    grow_and_learn(state, 5, keep=3)
    rows = history(state)
    assert [row["events"] for row in rows] == [300, 400, 500]
    assert [row["version"] for row in rows] == sorted({row["version"] for row in rows})
    assert rows[-1]["error_rate"] == learn("--state", state)["error_rate"]
    assert rows[-1]["saved_at"] in run("history", "--state", state).stdout


def test_restarts_that_learn_nothing_push_out_no_version(state):
    source = grow_and_learn(state, 2, keep=2)
    for _ in range(3):
        feed(Perceptron(), open_source(source, label="y"), state=state, keep=2)
    assert kept_events(state) == [100, 200]


def test_the_state_from_before_the_first_keep_is_kept_with_its_permissions(state):
    feed(Perceptron(), [({"a": 1}, "ham")], state=state)
    state.chmod(0o600)
    feed(Perceptron(), [({"a": 1}, "spam")], state=state, keep=5)
    assert kept_events(state) == [1, 2]
    for version in versions.Versions(state).oldest_first():
        assert stat.S_IMODE(version.path.stat().st_mode) == 0o600


def test_a_running_trainer_keeps_versions_at_the_interval_and_refuses_a_rollback(state):
    options = ["--label", "y", "--state", state, "--keep", 9, "--keep-every", "0.1s"]
    with Service("learn", *options) as service:
        for total in (50, 100):
            service.send(plain(50))
            wait_until(lambda total=total: total in kept_events(state))
        refused = run("rollback", "--state", state, "--to", 1)
        assert (refused.returncode, "another trainer" in refused.stderr) == (1, True)
        assert saved_events(state) == 100


def test_a_rollback_takes_the_positions_back_and_can_be_undone(state):
    source = grow_and_learn(state, 3)
    newest, rows = state.read_bytes(), history(state)
    assert run("rollback", "--state", state, "--to", rows[0]["version"]).returncode == 0
    assert saved_events(state) == 100
    assert run("rollback", "--state", state, "--to", rows[-1]["version"]).returncode == 0
    assert state.read_bytes() == newest
    run("rollback", "--state", state, "--to", rows[0]["version"])
    assert learn(source, "--state", state)["error_rate"] == rows[-1]["error_rate"]


def test_what_a_rollback_replaces_is_kept_even_if_it_was_no_version(state):
    grow_and_learn(state, 1)
    feed(Perceptron(), [({"a": 1}, "ham")], state=state)
    done = run("rollback", "--state", state, "--to", 1)
    assert "roll back to version 2" in done.stderr
    assert kept_events(state) == [100, 101]


def test_a_time_picks_the_last_version_saved_by_then(state):
    grow_and_learn(state, 2)
    time.sleep(0.02)
    between = time.time()
    time.sleep(0.02)
    grow_and_learn(state, 1)
    run("rollback", "--state", state, "--to", between)
    assert saved_events(state) == 200
    run("rollback", "--state", state, "--to", history(state)[0]["saved_at"])
    assert saved_events(state) == 100


@pytest.mark.parametrize(
    ("to", "status", "said"),
    [("7", 1, "no version 7"), ("2001-01-01", 1, "the oldest is"), ("soon", 2, "a version or")],
)
def test_a_version_that_is_not_there_is_refused(state, to, status, said):
    grow_and_learn(state, 2)
    done = run("rollback", "--state", state, "--to", to)
    assert (done.returncode, said in done.stderr, saved_events(state)) == (status, True, 200)


def test_a_damaged_version_is_refused_and_a_damaged_state_is_mended(state):
    grow_and_learn(state, 2)
    first, second = versions.Versions(state).oldest_first()
    for path in (first.path, state):
        path.write_bytes(path.read_bytes()[:-1])
    assert "is damaged" in run("rollback", "--state", state, "--to", first.number).stderr
    assert [row["version"] for row in history(state)] == [second.number]
    assert run("rollback", "--state", state, "--to", second.number).returncode == 0
    assert saved_events(state) == 200


@pytest.mark.parametrize("renames", [0, 1])
def test_a_rollback_cut_short_at_either_rename_leaves_the_state_as_it_was(
    state, renames, monkeypatch
):
    grow_and_learn(state, 1)
    feed(Perceptron(), [({"a": 1}, "ham")], state=state)
    before, steps = state.read_bytes(), [file.os.replace] * renames

    def replace(*paths):
        if not steps:
            raise SystemExit  # past every handler, as a kill is
        steps.pop()(*paths)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(file.os, "replace", replace)
        kept = versions.Versions(state)
        kept.make_present(kept.oldest_first()[0])
    assert state.read_bytes() == before
    assert run("rollback", "--state", state, "--to", 1).returncode == 0
    assert (saved_events(state), kept_events(state)) == (100, [100, 101])


def test_serve_follows_a_rollback(state, tmp_path):
    def answer():
        status, text = server.request("/predict", b'{"a": 1}')
        return status == 200 and json.loads(text)["prediction"]

    for label in ("ham", "spam"):
        source = write(tmp_path / f"{label}.jsonl", [{"a": 1, "y": label}] * 5)
        learn(source, "--label", "y", "--state", state, "--keep", 5)
    ham = next(row for row in history(state) if row["events"] == 5)
    with Service("serve", "--state", state) as server:
        wait_until(lambda: answer() == "spam")
        run("rollback", "--state", state, "--to", ham["version"])
        wait_until(lambda: answer() == "ham")


def test_a_save_waits_for_a_reader_that_blocks_the_rename_as_on_windows(state, monkeypatch):
    refusals, replace = [PermissionError(13, "Access is denied")] * 3, file.os.replace

    def held_open(*paths):
        if refusals:
            raise refusals.pop()
        replace(*paths)

    monkeypatch.setattr(file.os, "replace", held_open)
    file.write_atomically(state, b"new")
    assert state.read_bytes() == b"new"
    refusals += [PermissionError(13, "Access is denied")] * 1000
    monkeypatch.setattr(file, "WAIT_FOR_READERS", 0.05)
    with pytest.raises(StateError, match="Access is denied"):
        file.write_atomically(state, b"newer")


@pytest.mark.parametrize("time_field", [None, "t"])
def test_restarts_with_waiting_events_and_no_input_make_no_version(time_field, state):
    source = write(state.with_name("events.jsonl"), late(50, 1)[0])
    for stop in (None, None, StopAfter(1), None):
        opened = open_source(source, label="y", id="id", time=time_field)
        feed(Perceptron(), opened, state=state, keep=3, stop=stop)
    assert [version.number for version in versions.Versions(state).oldest_first()] == [1]


def test_the_state_its_versions_and_the_summary_are_not_read_from_the_sources_folder(tmp_path):
    write(tmp_path / "events.jsonl", plain(100))
    options = ["--label", "y", "--state", tmp_path / "m.json", "--keep", 3, "--format", "jsonl"]
    for _ in range(3):
        done = run("learn", tmp_path, *options, "--summary", tmp_path / "summary.json")
        assert done.returncode == 0, done.stderr
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["events"], summary["rejected"]) == (100, 0)
