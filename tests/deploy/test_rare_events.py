"""Trainers on payments with 1% fraud, and what a real Prometheus makes of their faults.

Time runs 30 times as fast: every duration in the rules is divided by 30, and each trainer gets
30 times the 50 events a second that it stands for.
"""

import contextlib
import itertools
import random
import re
import time

import pytest

from tests.deploy.files import ALERTS
from tests.monitor.streams import payments
from tests.support.cli import Service
from tests.support.programs import require, wait_until
from tests.support.prometheus import Prometheus, write_config

FASTER = 30
EVENTS_A_MINUTE = 50 * 60
SECONDS = {"m": 60, "h": 3600, "d": 86400}
rng = random.Random(0)

# What goes wrong with each event, and the alerts that must follow, with the field that they name.
FAULTS = {
    "healthy": (lambda event: {}, set()),
    "random-labels": (lambda _: {"fraud": rng.random() < 0.01}, {("NoBetterThanBaseline", None)}),
    "vanished": (lambda event: {"country": None}, {("FieldVanished", "country")}),
    "new-unit": (lambda event: {"age": event["age"] * 365}, {("FieldShifted", "age")}),
    "wrong-label-field": (lambda event: {}, {("NoLabels", None)}),
}


def sped_up(rules):
    return re.sub(
        r"(\[|for: |offset )(\d+)([mhd])",
        lambda found: f"{found[1]}{int(found[2]) * SECONDS[found[3]] // FASTER}s",
        rules,
    )


@pytest.mark.slow
def test_a_healthy_stream_fires_nothing_and_each_fault_fires_its_alert(tmp_path):
    require("prometheus")
    (rules := tmp_path / "alerts.yml").write_text(sped_up(ALERTS.read_text()))
    seeds = itertools.count()

    def pass_a_minute(with_faults):
        for _ in range(4):
            due = time.monotonic() + 15 / FASTER
            events = payments(EVENTS_A_MINUTE // 4, seed=next(seeds))
            for name, (fault, _) in FAULTS.items():
                trainers[name].send([e | fault(e) for e in events] if with_faults else events)
            time.sleep(max(due - time.monotonic(), 0))

    def ever_fired():
        fired = {name: set() for name in FAULTS}
        for labels, _ in prometheus.query('last_over_time(ALERTS{alertstate="firing"}[1h])'):
            alert = labels["alertname"].removeprefix("Perceptron"), labels.get("field")
            fired[labels.get("job", "healthy").removeprefix("stream-perceptron-")].add(alert)
        return fired

    with contextlib.ExitStack() as running:
        trainers = {}
        for name in FAULTS:
            label = "is_fraud" if name == "wrong-label-field" else "fraud"
            trainer = Service("learn", "--label", label, "--rule", "auto")
            trainers[name] = running.enter_context(trainer)
        for trainer in trainers.values():
            trainer.wait_for("source_up", 1)
        jobs = {f"stream-perceptron-{n}": [f"127.0.0.1:{t.port}"] for n, t in trainers.items()}
        prometheus = running.enter_context(Prometheus(write_config(tmp_path, jobs, rules, "500ms")))
        wait_until(lambda: len(prometheus.query("up == 1")) == len(jobs))
        expected = {name: alerts for name, (_, alerts) in FAULTS.items()}

        for _ in range(11):
            pass_a_minute(with_faults=False)
        assert {name for name, alerts in ever_fired().items() if alerts} <= {"wrong-label-field"}
        for _ in range(30):
            pass_a_minute(with_faults=True)
            if ever_fired() == expected:
                break
        assert ever_fired() == expected
