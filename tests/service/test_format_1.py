"""Files written in format 1, which every later release has to open. Never make them again.

Each is the first half of `events.jsonl`, read as /tmp/events.jsonl, with the options in its input.
"""

import json
import shutil
from pathlib import Path

import pytest

from stream_perceptron import load
from stream_perceptron._state.envelope import pack, unpack
from stream_perceptron._state.file import read_file
from stream_perceptron._state.model import SavedModel, dump_model
from stream_perceptron.connectors._loop.report import saved_report
from tests.support.cli import learn
from tests.support.states import read_body, write_body

FIXTURES = Path(__file__).with_name("fixtures")
RECORDED = json.loads((FIXTURES / "format-1.json").read_text())
each_kind = pytest.mark.parametrize("kind", ["perceptron", "auto"])


def path_of(kind):
    return FIXTURES / f"format-1-{kind}.state"


def with_keys_of(old, new):
    """A later format may add keys, at any depth."""
    if not isinstance(old, dict):
        return new
    return {key: with_keys_of(old[key], new[key]) for key in old}


@each_kind
def test_it_opens_whole_and_predicts_as_recorded(kind):
    model, state = load(path_of(kind)), read_file(path_of(kind))
    again = unpack(pack(dump_model(model)), "state", SavedModel)
    assert with_keys_of(state.model.learned, again.learned) == state.model.learned
    assert again.is_legacy
    assert RECORDED[kind]["saved"].items() <= saved_report(state, model).to_dict().items()
    for event, prediction, probabilities in RECORDED[kind]["answers"]:
        assert model.predict_one(event) == prediction
        assert model.predict_proba_one(event) == pytest.approx(probabilities)


@each_kind
def test_it_is_continued_from_its_position_and_its_waiting_events_are_joined(kind, tmp_path):
    source = Path(shutil.copy(FIXTURES / "events.jsonl", tmp_path)).resolve()
    state = read_body(path_of(kind))
    assert state["run"]["waiting"]["events"]
    positions = state["run"]["positions"]
    positions[f"file:{source}"] = positions.pop("file:/tmp/events.jsonl")
    write_body(tmp_path / "state", state, version=1)
    summary = learn(source, "--state", tmp_path / "state")
    assert RECORDED[kind]["continued"].items() <= summary.items()
    assert summary["error_rate"] < 0.3
