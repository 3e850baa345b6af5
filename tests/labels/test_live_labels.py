"""Late labels in a running process, where the wall clock counts."""

import os

from tests.service.events import lines
from tests.support.cli import Service, jsonl, learn
from tests.support.programs import wait_until
from tests.support.states import read_body


def test_an_event_times_out_while_nothing_comes():
    options = ["--label-timeout", "0.2s", "--default-label", "ham"]
    with Service("learn", "--label", "y", "--id", "id", *options) as service:
        service.send([{"id": 1, "a": 1}])
        service.wait_for("late_labels_total", 1, outcome="expired")
        assert service.metric("class_labelled_total", **{"class": "ham"}) == 1
        assert service.metric("waiting_events") == 0


def test_a_restart_beside_an_idle_label_source_keeps_predicting_and_then_joins(tmp_path):
    state, out, pipe = tmp_path / "state", tmp_path / "out", tmp_path / "labels"
    os.mkfifo(pipe)
    options = ["--state", state, "--label-source", pipe, "--predictions", out]
    with Service("learn", "--label", "y", "--id", "id", *options) as service:
        service.send([{"id": 1, "a": 1}])
        service.wait_for("waiting_events", 1)
        assert service.stop() == 0
    with Service("learn", *options) as service:
        service.send([{"id": 2, "a": 2}])
        service.wait_for("waiting_events", 2)
        wait_until(lambda: [line["id"] for line in lines(out)] == [1, 2])
        pipe.write_text(jsonl([{"id": 2, "y": "spam"}, {"id": 1, "y": "ham"}]))
        service.wait_for("late_labels_total", 2, outcome="joined")


def test_a_label_that_came_first_on_stdin_survives_a_crash(tmp_path):
    state = tmp_path / "state"
    options = ["--label", "y", "--id", "id", "--state", state, "--checkpoint-every", 0.05]
    with Service("learn", *options) as service:
        wait_until(state.exists)
        service.send([{"id": 1, "y": "spam"}])
        wait_until(lambda: read_body(state)["run"]["waiting"]["labels"])
    assert learn("--state", state, stdin=jsonl([{"id": 1, "a": 1}]))["classes"] == ["spam"]
