"""The inbox as a source: retries, bad items, its log, and going back."""

import contextlib
import json
import shutil
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from stream_perceptron import BadEvent, Budget, Perceptron, StateError, load
from stream_perceptron._monitor.inbox import InboxRefusal
from stream_perceptron._state.versions import Versions
from stream_perceptron.connectors import LateLabels, feed, open_source
from stream_perceptron.connectors._inbox import log, requests
from tests.service.events import events, learned, only, write
from tests.state.test_waiting_store import no_file_over
from tests.support.programs import wait_until

LABELLED = only(events(300), "id", "a", "b", "y")


@pytest.fixture
def state(tmp_path):
    return tmp_path / "m.state"


class Trainer:
    """`feed` on a thread. `report` is set once the block has ended."""

    def __init__(self, state, /, source=(), **options):
        self.opened = open_source("inbox:", label="y", id="id", **dict(source))
        self.stop, self.pool = threading.Event(), ThreadPoolExecutor(1)
        arguments = {"state": state, "stop": self.stop} | options
        self.running = self.pool.submit(feed, Perceptron(scale=True), self.opened, **arguments)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop.set()
        self.pool.shutdown()
        self.report = self.running.result()

    def events(self, *items):
        return self.opened.source.post_events([json.dumps(item).encode() for item in items])

    def labels(self, *items):
        return self.opened.source.post_labels([json.dumps(item).encode() for item in items])


def replay(state, **options):
    """Runs until the log has been taken."""
    with Trainer(state, **options) as trainer:
        trainer.labels({"id": "no such event"})
    return trainer.report


def log_of(state):
    return state.with_name("m.state.inbox")


def entries_in_log(state):
    with contextlib.closing(sqlite3.connect(log_of(state))) as database:
        return database.execute("SELECT count(*) FROM entries").fetchone()[0]


def test_a_retry_gets_the_first_answer_and_counts_nothing_even_after_a_restart(state):
    unlabelled = {"id": "late", "a": 1}
    with Trainer(state) as trainer:
        first = trainer.events(*LABELLED[:50], unlabelled, unlabelled)
        assert trainer.labels({"id": "late", "label": "ham"})[0]["outcome"] == "joined"
    assert first[-1] == first[-2]
    with Trainer(state) as trainer:
        assert trainer.events(*LABELLED[:50], unlabelled) == first[:-1]
        assert trainer.labels({"id": "late", "label": "ham"})[0]["outcome"] == "duplicate"
    assert (trainer.report.events, trainer.report.labelled) == (51, 51)


def test_a_known_event_that_now_brings_its_label_is_no_retry(state):
    with Trainer(state) as trainer:
        trainer.events({"id": 1, "a": 1})
        assert trainer.events({"id": 1, "a": 1, "y": "ham"}) == [{"id": 1, "outcome": "joined"}]
        trainer.labels({"id": 1, "label": "spam"})
        trainer.events({"id": 1, "a": 1, "y": "ham"})  # a late retry must not undo the correction
    assert (trainer.report.events, trainer.report.late_labels["corrected"]) == (1, 1)


def test_each_bad_item_gets_its_own_error_and_the_rest_go_in(state):
    with Trainer(state) as trainer:
        answers = trainer.events({"a": 1}, 7, {"a": 1e200}, {"id": None, "a": 2}, {}, {"id": [1]})
        outcomes = trainer.labels(
            {"id": answers[0]["id"], "label": "x"}, {"id": 1}, {"label": 1}, 7
        )
    assert [isinstance(one, BadEvent) for one in answers] == [False, True, True, False, False, True]
    assert [isinstance(one, BadEvent) for one in outcomes] == [False, True, True, True]
    assert len({answers[i]["id"] for i in (0, 3, 4)}) == 3
    assert (trainer.report.events, trainer.report.labelled, trainer.report.rejected) == (3, 1, 6)


def test_events_of_the_wrong_shape_never_stop_the_trainer(state):
    with Trainer(state, source={"weight": "w"}) as trainer:
        trainer.events(*[{"other": n} for n in range(1000)])
        trainer.events(*LABELLED)
    assert trainer.report.labelled == 300


def test_requests_that_come_together_share_a_sync(state, monkeypatch):
    append, syncs = log.Log.append, []

    def slowly(self, entries):
        time.sleep(0.1)
        syncs.append(append(self, entries))

    monkeypatch.setattr(log.Log, "append", slowly)
    with Trainer(state) as trainer, ThreadPoolExecutor(30) as pool:
        answers = list(pool.map(trainer.events, LABELLED[:30]))
    assert [answer["id"] for [answer] in answers] == [event["id"] for event in LABELLED[:30]]
    assert len(syncs) < 15


def test_the_log_is_trimmed_once_no_kept_version_needs_it(state, monkeypatch, caplog):
    monkeypatch.setattr("stream_perceptron.connectors._inbox.source.TRIMMED_AT_ONCE", 70)
    for start in (0, 10, 20, 30):
        with Trainer(state, keep=3) as trainer:
            trainer.events(*LABELLED[start : start + 10])
    assert entries_in_log(state) == 2  # those since the oldest of three versions
    replay(state)
    assert "grows until you give keep= again" in caplog.text
    shutil.rmtree(Versions(state).folder)
    with Trainer(state, checkpoint_every=0.01) as trainer:
        trainer.events(*LABELLED[40:])
        wait_until(lambda: entries_in_log(state) == 0)


def test_a_rollback_and_a_skip_give_the_model_of_an_inbox_without_those_events(state, tmp_path):
    with Trainer(state, keep=9) as trainer:
        trainer.events(*LABELLED[:100])
    good = Versions(state).oldest_first()[-1]
    with Trainer(state, keep=9) as trainer:
        since = time.time()
        trainer.events(*[event | {"y": "spam"} for event in LABELLED[100:200]])
        until = time.time()
        trainer.events(*LABELLED[200:])
    poisoned = learned(load(state))
    Versions(state).make_present(good)
    assert (replay(state, keep=9).labelled, learned(load(state))) == (300, poisoned)
    Versions(state).make_present(good)
    assert replay(state, keep=9, skip=[(since, until)]).labelled == 200
    with Trainer(tmp_path / "clean") as trainer:
        trainer.events(*LABELLED[:100], *LABELLED[200:])
    assert learned(load(state)) == learned(load(tmp_path / "clean"))


@pytest.mark.parametrize("fault", ["missing", "foreign", "trimmed"])
def test_a_log_that_is_not_the_states_is_refused_unless_gaps_are_accepted(fault, state):
    with Trainer(state) as trainer:
        trainer.events(*LABELLED[:10])
    early = state.read_bytes()
    with Trainer(state) as trainer:
        trainer.events(*LABELLED[10:20])
    state.write_bytes(early if fault == "trimmed" else state.read_bytes())
    if fault == "missing":
        log_of(state).unlink()
    elif fault == "foreign":
        replay(state.with_name("other"))
        state.with_name("other.inbox").replace(log_of(state))
    with pytest.raises(StateError, match=r"m\.state\.inbox.*accept_gaps"), Trainer(state):
        pass
    report = replay(state, source={"accept_gaps": True})
    assert (report.events, report.skipped_offsets) == ((10, 10) if fault == "trimmed" else (20, 0))


def test_another_source_is_told_of_the_records_that_the_state_lacks(state, caplog):
    for start in (0, 10):
        with Trainer(state, keep=3) as trainer:
            trainer.events(*LABELLED[start : start + 10])
    path = write(state.with_name("more.jsonl"), LABELLED[20:30])
    *_, earlier, latest = Versions(state).oldest_first()
    for version, warnings in ((latest, 0), (earlier, 1)):
        Versions(state).make_present(version)
        feed(Perceptron(scale=True), open_source(path, label="y", id="id"), state=state)
        assert caplog.text.count("lacks 10 records") == warnings
    assert replay(state).labelled == 30


def test_a_damaged_record_is_never_learned(state):
    for start in (0, 10):
        with Trainer(state, keep=2) as trainer:
            trainer.events(*LABELLED[start : start + 10])
    Versions(state).make_present(Versions(state).oldest_first()[0])
    log_of(state).write_bytes(log_of(state).read_bytes().replace(b"spam", b"spim"))
    with pytest.raises(StateError, match=r"m\.state\.inbox is damaged"):
        replay(state)


def test_an_event_that_timed_out_while_the_inbox_was_idle_does_so_in_a_replay_too(state):
    options = {"keep": 9, "late_labels": LateLabels(timeout=0.05, default="ham")}
    with Trainer(state, **options) as trainer:
        trainer.events(*LABELLED[:10])
    with Trainer(state, **options) as trainer:
        for event in only(LABELLED[10:14], "id", "a", "b"):
            trainer.events(event)
            time.sleep(0.15)
            trainer.labels({"id": event["id"], "label": "spam"})
        trainer.events(LABELLED[14])
    live = learned(load(state))
    Versions(state).make_present(Versions(state).oldest_first()[0])
    assert replay(state, **options).late_labels["expired"] == 4
    assert learned(load(state)) == live


def test_a_full_disk_is_a_refusal_that_keeps_nothing_and_passes(state):
    with Trainer(state) as trainer:
        trainer.events(*LABELLED[:10])
        with no_file_over(1), pytest.raises(InboxRefusal, match="cannot write") as refusal:
            trainer.events(*LABELLED[10:20])
        assert not refusal.value.is_busy
        trainer.events(*LABELLED[20:30])
    assert trainer.report.events == 20


def test_a_full_or_stalled_queue_is_a_busy_refusal(monkeypatch):
    monkeypatch.setattr(requests, "MOST_RECORDS", 2)
    monkeypatch.setattr(requests, "LONGEST_WAIT", 1)
    inbox = open_source("inbox:", label="y", id="id").source  # which no loop reads
    with ThreadPoolExecutor(2) as pool:
        posts = [pool.submit(inbox.post_events, [b"{}", b"{}"]) for _ in range(2)]
    refusals = sorted((str(post.exception()), post.exception().is_busy) for post in posts)
    assert refusals == [
        ("the inbox's queue is full: try again", True),
        ("the trainer is behind: try again", True),
    ]


def test_a_spent_budget_refuses_what_it_did_not_answer_and_a_restart_takes_it(state):
    with Trainer(state, budget=Budget(max_mistakes=3)) as trainer:
        with pytest.raises(InboxRefusal, match="same ids is harmless"):
            trainer.events(*LABELLED)
        with pytest.raises(InboxRefusal, match="has stopped"):
            trainer.events({"a": 1})
    assert trainer.report.stopped == "budget"
    assert replay(state, budget=Budget()).labelled == 300


@pytest.mark.parametrize(
    "options", [{"state": None}, {"strict": True}, {"shuffle": True}, {"learn": False}]
)
def test_what_cannot_go_with_the_inbox_is_refused(options, state):
    with pytest.raises(ValueError, match="the inbox"), Trainer(state, **options):
        pass
