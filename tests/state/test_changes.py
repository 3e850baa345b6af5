"""Settings that change on a state that exists."""

import json
import tarfile
from pathlib import Path

import pytest

from stream_perceptron import AutoPerceptron, Perceptron, load, save
from stream_perceptron.connectors import feed, open_source
from tests.released import cases
from tests.service.events import append, events, only, plain, write
from tests.support.cli import Service, jsonl, learn, run
from tests.support.programs import wait_until

BORDERLINE = {"a": 0.1, "b": 50, "city": "c1"}


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.mark.parametrize(
    "change",
    [
        ["--threshold", 0.9],
        ["--class-weight", "spam=5"],
        ["--ignore", "city"],
        ["--cross", "a,city"],
        ["--classes", "ham,spam,phish"],
        ["--max-features", 5000],
        ["--max-memory", "100MB"],
        ["--forget-after", 1000],
        ["--max-waiting", 500],
        ["--max-mistakes", 7000],
        ["--relabel"],
    ],
    ids=lambda change: change[0],
)
def test_a_change_is_logged_once_and_keeps_the_model_the_waiting_and_the_position(state, change):
    records = only(events(400), "id", "a", "b", "city", "y")
    source = write(state.with_name("e.jsonl"), records[:300] + only(records[300:], "id", "a"))
    options = ["--label", "y", "--id", "id", "--rule", "auto", "--classes", "ham,spam"]
    learn(source, *options, "--max-mistakes", 5000, "--state", state)
    mistakes = load(state).n_mistakes
    first, second = (run("learn", source, "--state", state, *change) for _ in range(2))
    assert (first.returncode, first.stderr.count(f"{change[0]} changes from")) == (0, 1)
    assert "changes from" not in second.stderr
    assert load(state).n_mistakes == mistakes
    append(source, jsonl(only(records[300:], "id", "y")))
    summary = learn(source, "--state", state)
    assert (summary["events"], summary["late_labels"]["joined"]) == (400, 100)
    assert summary["error_rate"] < 0.3


def test_feed_keeps_the_given_models_threshold(state):
    samples = [(event, event.pop("y")) for event in plain(300)]
    feed(AutoPerceptron(), samples, state=state)
    assert feed(model := AutoPerceptron(threshold=0.9), [], state=state).events == 300
    assert model.threshold == load(state).threshold == 0.9


@pytest.mark.parametrize("follow", ["--follow", "--no-follow"])
def test_predict_takes_a_threshold_and_leaves_the_state_alone(state, follow):
    learn(
        "--label",
        "y",
        "--rule",
        "auto",
        "--classes",
        "ham,spam",
        "--state",
        state,
        stdin=jsonl(plain(300)),
    )
    before = state.read_bytes()
    for threshold, expected in ((0.001, "spam"), (0.999, "ham")):
        options = ["--state", state, "--threshold", threshold, follow]
        done = run("predict", *options, stdin=jsonl([BORDERLINE]))
        assert json.loads(done.stdout)["prediction"] == expected
    assert state.read_bytes() == before


def test_serve_keeps_its_threshold_and_follows_a_state_with_other_settings(state):
    def answer():
        status, text = server.request("/predict", json.dumps(BORDERLINE).encode())
        return status == 200 and json.loads(text)["prediction"]

    def taught(model, names):
        for event in plain(300):
            label = names[event.pop("y")]
            model.learn_one(event, label)
        return model

    save(taught(Perceptron(classes=("a", "b"), scale=True), {"ham": "a", "spam": "b"}), state)
    with Service("serve", "--state", state, "--threshold", 0.999) as server:
        wait_until(lambda: answer() == "a")
        save(taught(AutoPerceptron(classes=("c", "d")), {"ham": "c", "spam": "d"}), state)
        wait_until(lambda: answer() == "c")
        assert (server.metric("following"), server.metric("follow_failures_total")) == (1, 0)
        state.write_bytes(b"junk")
        server.wait_for("follow_failures_total", 1)
        assert (server.metric("following"), answer()) == (0, "c")


def test_a_role_may_be_added_only_for_a_field_that_the_model_has_never_seen(state):
    learn("--label", "y", "--rule", "auto", "--state", state, stdin=jsonl(plain(100)))
    noted = jsonl(event | {"note": f"plain {event['y']}"} for event in plain(100, seed=1))
    assert learn("--state", state, "--text", "note", stdin=noted)["events"] == 200
    assert load(state).predict_one({"note": "Spam, surely"}) == "spam"
    refused = run("learn", "--state", state, "--text", "note,city")
    assert (refused.returncode, "has learned from 'city'" in refused.stderr) == (2, True)


def test_a_run_says_once_that_a_new_state_would_get_a_better_model(state, tmp_path):
    with tarfile.open(Path(cases.__file__).with_name("format-2.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    old, new = (
        run("learn", "--label", "y", "--rule", "auto", "--state", path)
        for path in (tmp_path / "auto.state", state)
    )
    assert (old.returncode, old.stderr.count("try-a-setting-in-shadow")) == (0, 1)
    assert "shadow" not in new.stderr + run("learn", "--state", state).stderr


def test_a_backtest_that_goes_on_without_its_delay_says_so(state, caplog):
    def fed(name, records, **options):
        source = open_source(write(state.with_name(name), records), label="y", id="id")
        feed(Perceptron(), source, state=state, **options)
        return caplog.text.count("was a backtest with label_delay=")

    records = only(events(60), "id", "a", "y")
    assert fed("1.jsonl", records[:20], label_delay=5) == 0
    assert fed("2.jsonl", records[20:40], label_delay=5) == 0
    assert fed("3.jsonl", records[40:]) == 1


def test_a_new_range_and_threshold_are_saved_before_the_first_event(state):
    records = only(events(200), "t", "a", "b", "y")
    learn("--label", "y", "--time", "t", "--state", state, stdin=jsonl(records[:100]))
    new = ["--skip", f"{records[100]['t']}..{records[149]['t']}", "--threshold", 0.9]
    with Service("learn", "--state", state, *new, "--checkpoint-every", "1h") as trainer:
        trainer.send(records[100:110])
        trainer.wait_for("events_total", 10)
    summary = learn("--state", state, stdin=jsonl(records[100:]))
    assert (summary["labelled"], summary["skipped"], load(state).threshold) == (150, 50, 0.9)


@pytest.mark.parametrize(("name", "is_told"), [("m.onnx", 1), ("m.JSON", 1), ("m.state", 0)])
def test_export_says_what_it_writes_when_the_name_promises_another_format(name, is_told, state):
    save(Perceptron(), state)
    done = run("export", state.with_name(name), "--state", state)
    assert (done.returncode, done.stderr.count("is a stream-perceptron state, not")) == (0, is_told)
