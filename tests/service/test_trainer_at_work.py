"""A trainer that is left running, and those who share its state."""

import json
import resource
import signal

import pytest

from stream_perceptron import Perceptron, StateError, load, save
from tests.service.events import lines, plain, saved_events, write
from tests.support.cli import Service, jsonl, learn, run
from tests.support.programs import wait_until


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


def trainer(state, *options, **process):
    arguments = ["--label", "y", "--state", state, "--checkpoint-every", 0.05]
    return Service("learn", *arguments, *options, **process)


def send_and_save(service, state, records):
    expected = saved_events(state) + len(records)
    service.send(records)
    wait_until(lambda: saved_events(state) == expected, what="the checkpoint")


def small_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))


def many_features(count):
    return [{f"feature number {i}": 1, "y": "spam"} for i in range(count)]


def test_an_idle_trainer_saves_once_with_its_outputs_and_stays_fresh(state, tmp_path):
    with trainer(state, "--predictions", tmp_path / "out") as service:
        send_and_save(service, state, plain(50))
        assert len(lines(tmp_path / "out")) == 50
        written = state.stat().st_mtime_ns
        service.wait_for("last_event_age_seconds", 0.5)
        wait_until(lambda: service.metric("checkpoint_age_seconds") < 0.4)
        assert state.stat().st_mtime_ns == written


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_the_state_and_exits_with_zero(state, number):
    with Service("learn", "--label", "y", "--state", state, "--summary", "-") as service:
        service.send(plain(50))
        service.wait_for("events_total", 50)
        assert service.stop(number) == 0
        assert (json.loads(service.stdout)["stopped"], saved_events(state)) == ("signal", 50)


def test_a_second_writer_is_refused_until_the_first_has_died(state):
    with trainer(state) as service:
        send_and_save(service, state, plain(50))
        before = state.read_bytes()
        second = run("learn", "--state", state, stdin=jsonl(plain(5)))
        assert second.returncode == 1
        assert "another trainer is writing it" in second.stderr
        with pytest.raises(StateError, match="in use"):
            save(Perceptron(), state)
        assert state.read_bytes() == before
    assert learn("--state", state, stdin=jsonl(plain(5)))["events"] == 55


def test_a_full_disk_keeps_the_last_checkpoint_while_learning_goes_on(state):
    with trainer(state, preexec_fn=small_disk) as service:
        send_and_save(service, state, plain(50))
        service.send(many_features(2000))
        service.wait_for("checkpoint_failures_total", 2)
        service.send(plain(10))
        service.wait_for("events_total", 2060)
        assert service.stop() == 1
        assert "the last good checkpoint stands" in service.stderr
    assert 50 <= saved_events(state) < 2050
    assert not state.with_name("state.tmp").exists()


def test_checkpoints_resume_by_themselves_when_the_disk_is_back(state):
    with trainer(state) as service:
        send_and_save(service, state, plain(50))
        state.with_name("state.tmp").mkdir()
        service.send(plain(10))
        service.wait_for("checkpoint_failures_total", 1)
        state.with_name("state.tmp").rmdir()
        wait_until(lambda: saved_events(state) == 60)
        assert service.stop() == 0


def test_predictions_lost_to_a_full_disk_are_written_by_the_next_run(state, tmp_path):
    arguments = [write(tmp_path / "events.jsonl", plain(3000)), "--label", "y", "--state", state]
    arguments += ["--predictions", tmp_path / "out", "--checkpoint-every", 0.001]
    failed = run("learn", *arguments, preexec_fn=small_disk)
    assert failed.returncode == 1
    assert "cannot write" in failed.stderr
    assert learn(*arguments)["events"] == 3000
    assert {line["id"] for line in lines(tmp_path / "out")} == set(range(1, 3001))


def test_readers_always_find_a_whole_state_while_a_busy_trainer_writes(state, tmp_path):
    source = write(tmp_path / "events.jsonl", plain(5000))
    arguments = ["--label", "y", "--state", state, "--checkpoint-every", 0.001]
    with Service("learn", source, *arguments, "--passes", 10**6):
        wait_until(lambda: saved_events(state))
        seen = set()
        while len(seen) < 30:
            seen.add(load(state).n_mistakes)
        predicted = run("predict", "--state", state, stdin='{"a": 3, "b": 90}\n')
        inspected = run("inspect", "--state", state, "--json")
    assert json.loads(predicted.stdout)["prediction"] in ("ham", "spam")
    assert json.loads(inspected.stdout)["mistakes"] >= max(seen)


def test_serve_follows_the_trainer_and_outlives_a_damaged_state(state):
    def answer():
        status, text = server.request("/predict", b'{"a": 1}')
        return status == 200 and json.loads(text)["prediction"]

    with trainer(state) as service:
        send_and_save(service, state, [{"a": 1, "y": "ham"}])
        with Service("serve", "--state", state) as server:
            wait_until(lambda: answer() == "ham")
            send_and_save(service, state, [{"a": 1, "y": "spam"}] * 5)
            wait_until(lambda: answer() == "spam")
            service.stop()
            state.write_bytes(state.read_bytes()[:-1])
            wait_until(lambda: "keeping the model at hand" in server.stderr)
            assert answer() == "spam"
            assert server.stop() == 0


def test_after_a_crash_counters_start_at_zero_and_lifetime_gauges_go_on(state):
    with trainer(state) as service:
        send_and_save(service, state, plain(300))
        mistakes = service.metric("mistakes_total")
    with trainer(state) as service:
        service.wait_for("lifetime_events", 300)
        assert service.metric("lifetime_mistakes") == mistakes > 0
        assert service.metric("error_rate", window="recent") == mistakes / 300
        assert service.metric("events_total") == service.metric("mistakes_total") == 0
        assert service.metric("class_labelled_total", **{"class": "spam"}) == 0
        service.send(plain(7))
        service.wait_for("lifetime_events", 307)
        assert service.metric("events_total") == 7
