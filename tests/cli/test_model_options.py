import json

import pytest

from stream_perceptron import load
from tests.support.cli import run


@pytest.fixture
def source(tmp_path):
    events = [
        {"a": a, "b": b, "price": f"${1000 + i:,}", "y": a != b}
        for i in range(50)
        for a in "xy"
        for b in "xy"
    ]
    path = tmp_path / "events.jsonl"
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return path


def test_options_reach_the_model_and_are_kept_by_the_state(source, tmp_path):
    state = tmp_path / "state"
    options = ["--rule", "auto", "--linear", "--cross", "b,a", "--numeric", "price"]
    options += ["--max-memory", "1.5GiB", "--forget-after", 100]
    for given in (options, options, []):
        done = run("learn", source, "--label", "y", "--state", state, *given)
        assert done.returncode == 0, done.stderr
        assert "formatted numbers" not in done.stderr
    model = load(state)
    assert (model.linear, model.max_memory, model.forget_after) == (True, 3 * 2**29, 100)
    assert {"price", "a=x*b=y"} <= model.weights.keys()


def test_warning_of_numbers_written_as_text_names_the_flag(source):
    assert "--numeric price" in run("learn", source, "--label", "y").stderr


@pytest.mark.parametrize(
    "options",
    [
        ["--linear"],
        ["--cross", "a"],
        ["--cross", "a,"],
        ["--max-memory", "512"],
        ["--max-memory", "x"],
    ],
    ids=" ".join,
)
def test_bad_option_is_refused_by_name(source, options):
    done = run("learn", source, "--label", "y", *options)
    assert done.returncode == 2
    assert options[0] in done.stderr
