"""What commit 3dbe24b saved opens, and goes on with that commit's bits. Never make it again."""

import json
import pickle
import tarfile
from pathlib import Path

import pytest

from stream_perceptron import load
from tests.released import cases
from tests.support.states import read_body, write_body


@pytest.fixture
def recorded(tmp_path):
    """Unpacks the fixtures into `tmp_path`, and gives what the release did with them."""
    with tarfile.open(Path(__file__).with_name("format-2.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return json.loads((tmp_path / "recorded.json").read_text())


def move_positions(state, folder):
    """Rewrites a state as if the release had made it in this folder."""
    body = read_body(state)
    run = body["run"]
    run["positions"] = {
        stream.replace(str(cases.MADE_IN), str(folder.resolve())): position
        for stream, position in run["positions"].items()
    }
    if run["before_last_line"]:
        state.write_bytes(run["before_last_line"])
        move_positions(state, folder)
        run["before_last_line"] = state.read_bytes()
    write_body(state, body, version=2)


def as_recorded(now, then):
    """A summary may have gained keys since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_recorded(now[key], then[key]) for key in then}
    return now


@pytest.mark.parametrize("name", cases.RUNS)
def test_state_opens_and_goes_on_with_the_same_bits(name, recorded, tmp_path):
    recorded, state = recorded["runs"][name], tmp_path / f"{name}.state"
    assert cases.bits_of(load(state)) == recorded["opened"]
    move_positions(state, tmp_path)
    continued = cases.go_on_with_run(name, tmp_path)
    assert as_recorded(continued, recorded["continued"]) == recorded["continued"]


@pytest.mark.parametrize("name", cases.MODELS)
def test_pickle_opens_and_goes_on_with_the_same_bits(name, recorded, tmp_path):
    recorded, (_, label) = recorded["pickles"][name], cases.MODELS[name]
    model = pickle.loads((tmp_path / f"{name}.pickle").read_bytes())
    assert cases.bits_of(model) == recorded["opened"]
    cases.teach(model, label, cases.EVENTS[cases.HALF :])
    assert cases.bits_of(model) == recorded["continued"]


def test_kept_version_is_listed_and_a_rollback_to_it_ends_with_the_same_bits(recorded, tmp_path):
    assert cases.history(tmp_path) == recorded["history"]
    cases.command(tmp_path, "rollback", "--state", "rosenblatt.state", "--to", "1")
    move_positions(tmp_path / "rosenblatt.state", tmp_path)
    continued = cases.go_on_with_run("rosenblatt", tmp_path)
    assert continued["model"] == recorded["runs"]["rosenblatt"]["continued"]["model"]
