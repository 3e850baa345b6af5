"""What `/status` says is wrong."""

import random
import re
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from stream_perceptron import AutoPerceptron, Budget, Perceptron
from stream_perceptron._monitor import notices as limits
from stream_perceptron._monitor import watched
from stream_perceptron._monitor.monitor import watched_by
from stream_perceptron.connectors import LateLabels, feed, open_source
from tests.deploy.files import alert_rules
from tests.monitor.streams import payments, samples_of, tickets
from tests.monitor.test_http import ask
from tests.service.events import write
from tests.support.cli import Service
from tests.support.programs import wait_until


def notices_at(port):
    code, status = ask(port, "/status")
    assert code == 200, status
    return {notice["name"]: notice["message"] for notice in status["notices"]}


@pytest.fixture
def learn(monitor, tmp_path):
    """Learns the events, and gives the notices by name."""

    def learn(events, model=None, id=None, **options):
        source = open_source(write(tmp_path / "events.jsonl", events), label="fraud", id=id)
        feed(model or AutoPerceptron(linear=True), source, monitor=monitor, **options)
        return notices_at(monitor.serve(0))

    return learn


@pytest.fixture
def clock(monkeypatch):
    """Moves the monitor's clock on by `ahead` seconds."""
    clock = SimpleNamespace(ahead=0, monotonic=lambda: time.monotonic() + clock.ahead)
    monkeypatch.setattr(watched, "time", clock)
    return clock


def named(events):
    return [event | {"fraud": "fraud" if event["fraud"] else "ok"} for event in events]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("share", [0.005, 0.05, 0.5, "tickets"])
def test_a_healthy_stream_never_shows_a_notice(monitor, share, seed):
    if share == "tickets":
        model, samples = AutoPerceptron(text="body"), samples_of(tickets(3000, seed), "team")
    else:
        model, samples = AutoPerceptron(), samples_of(payments(9000, seed, share), "fraud")
    port, watched_model, seen = monitor.serve(0), monitor.watch(model), {}
    for number, (x, y) in enumerate(samples):
        watched_model.learn_one(x, y)
        if number % 250 == 0:
            seen |= notices_at(port)
    assert seen == {}


def test_the_growing_past_of_entities_is_no_shift(monitor, tmp_path):
    events = payments(4000, share=0.1)
    events = [event | {"at": 1.7e9 + 60 * n, "card": n % 97} for n, event in enumerate(events)]
    source = open_source(write(tmp_path / "events.jsonl", events), label="fraud", time="at")
    feed(AutoPerceptron(linear=True), source, entities="card", monitor=monitor)
    assert notices_at(monitor.serve(0)) == {}


def test_a_field_that_vanishes_and_one_that_changes_unit_are_named(learn):
    events = payments(9000, share=0.05)
    for event in events[7500:]:
        event |= {"age": event["age"] * 365, "country": None}
    found = learn(events)
    assert list(found) == ["FieldVanished", "FieldShifted"]
    assert "no longer have “country”." in found["FieldVanished"]
    assert re.search(r"“age” \(median 1\d,\d\d\d, usually [45]\d\)", found["FieldShifted"])


def test_labels_that_stop_matching_show_long_before_they_time_out(learn, tmp_path):
    records = []
    for number, event in enumerate(payments(400, share=0.3)):
        label = {"id": number if number < 300 else f"p-{number}", "fraud": event.pop("fraud")}
        records += [event | {"id": number}, label]
    late = LateLabels(timeout=86400)
    found = learn(records, id="id", late_labels=late, state=tmp_path / "state")
    assert found["LabelsUnmatched"].startswith("100 of the last 400 labels")
    assert learn(records, id="id", late_labels=late, state=tmp_path / "state") == {}  # old news


def test_rejected_records_show_until_five_good_minutes_have_passed(learn, monitor, clock):
    found = learn(payments(100, share=0.3) + [{"amount": 1e200, "fraud": True}] * 50)
    assert found["Rejecting"].startswith("50 of the last 150 records were rejected")
    watched_by(monitor).take_sample()
    clock.ahead = 301
    assert notices_at(monitor.serve(0)) == {}


def test_a_new_run_of_rejections_shows_at_once_after_many_good_records(monitor, clock):
    def samples():
        yield from samples_of(payments(8192, share=0.3), "fraud")
        watched_by(monitor).take_sample()
        clock.ahead = 31
        yield from [({"amount": 1e200}, True)] * 60

    feed(AutoPerceptron(linear=True), samples(), monitor=monitor)
    assert notices_at(monitor.serve(0))["Rejecting"].startswith("60 of the last")


def test_one_bad_record_in_a_thousand_is_no_news(learn):
    assert learn([*payments(1000, share=0.3), {"amount": 1e200, "fraud": True}]) == {}


def test_eleven_minutes_of_silence_show_and_nine_do_not(learn, monitor, clock):
    learn(payments(50))
    port, clock.ahead = monitor.serve(0), 9 * 60
    assert notices_at(port) == {}
    clock.ahead = 11 * 60
    assert "for 11 minutes" in notices_at(port)["Stalled"]


@pytest.mark.parametrize("share", [0.02, 0.4])
def test_an_auc_under_chance_shows(monitor, share):
    rng = random.Random(0)
    for number in range(8000):
        is_fraud = rng.random() < share
        score = 0.1 + 0.4 * rng.random() + 0.2 * (is_fraud == (number < 5000))
        monitor.update(is_fraud, False, {False: 1 - score, True: score})
    assert "The recent AUC is 0.1" in notices_at(monitor.serve(0))["NoBetterThanBaseline"]


def test_many_classes_are_judged_by_error_and_log_loss(learn):
    rng = random.Random(0)
    found = learn(
        [event | {"fraud": rng.choice("aaabc")} for event in payments(2000)], Perceptron()
    )
    assert "try --rule auto" in found["NoBetterThanBaseline"]


def test_a_stray_third_label_shows_unless_it_is_declared(learn):
    events = named(payments(1000, share=0.2))
    events[700]["fraud"] = "frued"
    assert "also learned “frued”." in learn(events)["StrayLabel"]
    assert learn(events, AutoPerceptron(classes=("ok", "fraud", "frued"))) == {}


def test_a_common_positive_class_shows_with_the_way_out(learn):
    events = named(payments(1000, share=0.1))
    events[0]["fraud"] = "fraud"
    assert "--classes ok,fraud." in learn(events)["PositiveClassIsCommon"]
    assert learn(events, AutoPerceptron(classes=("fraud", "ok"))) == {}


@pytest.mark.parametrize(("left", "name"), [(3, "BudgetBurning"), (0, "BudgetSpent")])
def test_a_budget_that_runs_out_shows(learn, left, name):
    events = payments(400, share=0.3)
    mistakes = feed(AutoPerceptron(linear=True), samples_of(events, "fraud")).mistakes
    budget = Budget(max_mistakes=mistakes + left, on_budget="freeze")
    assert list(learn(events, budget=budget)) == [name]


def test_checkpoints_that_fail_show_at_once_and_no_longer_once_they_work(tmp_path):
    state = tmp_path / "state"
    options = ["--label", "fraud", "--state", state, "--checkpoint-every", "0.2"]
    with Service("learn", *options) as trainer:
        trainer.send(payments(10))
        wait_until(state.exists)
        state.unlink()
        state.mkdir()  # a file cannot replace a folder
        trainer.send(payments(10))
        wait_until(lambda: list(notices_at(trainer.port)) == ["CheckpointStale"], 30)
        state.rmdir()
        wait_until(lambda: notices_at(trainer.port) == {}, 30)


# Each threshold, as the alert of the same name has to spell it.
IN_THE_ALERTS = {
    "NoBetterThanBaseline": [
        f"< {limits.LOWEST_AUC} ",
        f">= {limits.LABELS_OF_EACH_CLASS} ",
        f"< {limits.LOG_LOSS_OF_BASELINE} *",
    ],
    "FieldVanished": [f">= {limits.USUALLY_PRESENT})", f"< {limits.VANISHED} "],
    "FieldShifted": [f"> {limits.SHIFTED} "],
    "NoLabels": ["labels_missing) == 1"],
    "LosingLabels": ['"evicted"}[10m])) > 0'],
    "LabelsUnmatched": [f">= {limits.FEWEST_LOST_LABELS} > {limits.LOST_LABELS} *"],
    "MemoryFull": [f"> {limits.MEMORY_FULL} *"],
    "BudgetBurning": [f"< {limits.LOW_BUDGET} "],
    "BudgetSpent": ["frozen"],
    "Stalled": [f"> {limits.STALLED_AFTER - 300} for 5m"],
    "Lagging": [f"> {limits.HIGH_LAG} ", f"> {limits.LAG_KEPT} *"],
    "Rejecting": [f"> {limits.REJECTED} "],
    "CheckpointStale": [f"> {limits.STALE_INTERVALS} *", f"+ {limits.STALE_GRACE} "],
    "NotFollowing": ["following == 0"],
    "RequestsFailing": [f"> {limits.FAILED_REQUESTS} "],
}


def test_each_alert_about_a_live_process_has_a_notice_with_its_thresholds():
    rules = {name.removeprefix("Perceptron"): rule for name, rule in alert_rules().items()}
    assert set(IN_THE_ALERTS) == set(rules) - {"Down", "Restarting"}
    for name, parts in IN_THE_ALERTS.items():
        rule = " ".join([*rules[name]["expr"].split(), "for", rules[name].get("for", "0m")])
        assert [part for part in parts if part not in rule] == [], name
        assert f'"{name}"' in Path(limits.__file__).read_text()
