"""A single trainer under SIGKILL, and under a broker that goes away."""

import contextlib
import json
import random
import subprocess
import threading
import time

import pytest

from stream_perceptron import load
from tests.broker.events import (
    KILLS,
    events,
    ids_of,
    labels_of,
    with_bad_records,
    with_ids,
    without_labels,
    written,
)
from tests.service.events import saved_events, write_stamp
from tests.support.cli import COMMAND, Service, learn
from tests.support.programs import wait_until

COUNTS = ("events", "labelled", "rejected")
PER_KILL = 1500  # records


def kill_while_learning(options, state, kills, produce):
    """Before each start more records come, so each kill finds the trainer with work to do."""
    rng = random.Random(5)
    for kill in range(kills):
        produce(slice(kill * PER_KILL, (kill + 1) * PER_KILL))
        # A restart first saves what it had, so every other kill waits for more events.
        sign = saved_events if kill % 2 else write_stamp
        before = sign(state)
        command = [*COMMAND, "learn", *map(str, options), "--checkpoint-every", "10ms", "--quiet"]
        with subprocess.Popen(command) as process:
            try:
                deadline = time.monotonic() + 60
                while sign(state) == before and process.poll() is None:
                    assert time.monotonic() < deadline
                    time.sleep(0.002)
                time.sleep(rng.uniform(0, 0.25) * rng.random())
            finally:
                process.kill()
        assert process.returncode == -9


def outputs_of(broker, topic):
    predictions, letters = (broker.create_topic(f"{topic}-{name}") for name in ("out", "dead"))
    return "--predictions", broker.url(predictions), "--dead-letters", broker.url(letters)


def assert_no_output_is_missing(broker, topic, summary):
    assert len(set(ids_of(written(broker, f"{topic}-out")))) == summary["events"]
    assert len(set(ids_of(written(broker, f"{topic}-dead")))) == summary["rejected"] > 0


@pytest.mark.parametrize("partitions", [1, pytest.param(3, marks=pytest.mark.slow)])
def test_killed_trainer_learns_each_event_once(client, broker, tmp_path, partitions):
    kills = KILLS if partitions == 1 else KILLS // 2
    topic, state = broker.create_topic(partitions=partitions), tmp_path / "state"
    records = with_bad_records(events(kills * PER_KILL))
    base = (broker.url(topic), "--label", "y", "--rule", "auto")
    options = (*base, "--state", state, *outputs_of(broker, topic))
    kill_while_learning(options, state, kills, lambda part: broker.produce(topic, records[part]))
    summary = learn(*options, "--until-end")
    calm = learn(*base, "--until-end", "--state", tmp_path / "calm")
    assert [summary[name] for name in COUNTS] == [calm[name] for name in COUNTS]
    assert summary["events"] + summary["rejected"] == len(records)
    assert_no_output_is_missing(broker, topic, summary)
    if partitions == 1:
        assert summary == calm
        assert load(state).weights == load(tmp_path / "calm").weights


def test_killed_trainer_joins_each_late_label_once(client, broker, tmp_path):
    kills, state = KILLS // 2, tmp_path / "state"
    topic, labels = broker.create_topic(partitions=2), broker.create_topic(partitions=2)
    records = with_ids(events(kills * PER_KILL))

    def produce(part):
        broker.produce(topic, without_labels(records[part]))
        broker.produce(labels, labels_of(records[max(part.start - 700, 0) : part.stop - 700]))

    options = (broker.url(topic), "--label", "y", "--id", "id", "--state", state)
    options += ("--label-source", broker.url(labels), "--label-timeout", "1d")
    options += ("--predictions", broker.url(broker.create_topic(f"{topic}-out")))
    kill_while_learning(options, state, kills, produce)
    broker.produce(labels, labels_of(records[-700:]))
    summary = learn(*options, "--until-end")
    assert [summary[name] for name in COUNTS] == [len(records), len(records), 0]
    assert {k: n for k, n in summary["late_labels"].items() if n} == {"joined": len(records)}
    assert set(ids_of(written(broker, f"{topic}-out"))) == set(ids_of(records))


def test_replayed_backlog_joins_by_the_records_times(client, broker):
    """Read a topic at a time, every event would time out before its label was reached."""
    topic, labels = broker.create_topic(partitions=3), broker.create_topic(partitions=2)
    records, start = with_ids(events(6000)), int(time.time() * 1000) - 86_400_000
    times = [start + 1000 * i for i in range(len(records))]
    broker.produce(topic, without_labels(records), timestamps=times)
    delays = [90_500 if i % 10 == 0 else 30_500 for i in range(len(records))]
    late = sorted(zip(map(int.__add__, times, delays), range(len(records)), strict=True))
    stamps = [at for at, _ in late]
    broker.produce(labels, labels_of([records[i] for _, i in late]), timestamps=stamps)
    summary = learn(
        *(broker.url(topic), "--label", "y", "--id", "id", "--until-end"),
        *("--label-source", broker.url(labels), "--label-timeout", "1m"),
    )
    joins = {outcome: n for outcome, n in summary["late_labels"].items() if n}
    assert joins == {"joined": 5400, "expired": 600, "unmatched": 600}


def test_idle_label_topic_does_not_hold_up_predictions(client, broker, tmp_path):
    topic, labels = broker.create_topic(), broker.create_topic()
    records = with_ids(events(20))
    options = ("learn", broker.url(topic), "--label", "y", "--id", "id")
    options += ("--label-source", broker.url(labels), "--state", tmp_path / "state")
    for part in (records[:10], records[10:]):
        with Service(*options) as service:
            broker.produce(topic, without_labels(part))
            service.wait_for("events_total", 10)
            assert service.stop() == 0
    with Service(*options) as service:
        broker.produce(labels, labels_of(records))
        service.wait_for("labelled_total", 20)
        assert service.metric("waiting_events") == 0


def test_outage_shows_and_is_ridden_out_by_both_clients(broker, tmp_path):
    records, topic = with_bad_records(events(12_000)), broker.create_topic()
    broker.produce(topic, records[:8000])
    base = (broker.url(topic), "--label", "y", "--rule", "auto")
    with contextlib.ExitStack() as stack:
        services = {
            client: stack.enter_context(
                Service(
                    *("learn", *base, "--kafka-client", client, "--state", tmp_path / client),
                    *("--checkpoint-every", "0.2", *outputs_of(broker, f"{topic}-{client}")),
                    *("--summary", "-"),
                )
            )
            for client in ("kafka-python", "librdkafka")
        }
        for service in services.values():
            service.wait_for("events_total", 1)
        stack.callback(broker.start)
        broker.kill()
        for service in services.values():
            wait_until(lambda s=service: s.request("/readyz")[0] == 503)
            assert (service.metric("source_up"), service.request("/healthz")[0]) == (0, 200)
        broker.start()
        broker.produce(topic, records[8000:])
        calm = learn(*base, "--until-end", "--state", tmp_path / "calm")
        for client, service in services.items():
            service.wait_for("events_total", calm["events"])
            service.wait_for("source_up", 1)
            assert service.stop() == 0
            assert json.loads(service.stdout) == calm | {"stopped": "signal"}
            assert load(tmp_path / client).weights == load(tmp_path / "calm").weights
            assert_no_output_is_missing(broker, f"{topic}-{client}", calm)


def test_first_output_during_an_outage_waits_for_the_broker(client, broker, monkeypatch):
    if client == "kafka-python":
        monkeypatch.setenv("STREAM_PERCEPTRON_KAFKA_MAX_BLOCK_MS", "1500")
    topic = broker.create_topic()
    with Service("learn", "--label", "y", "--predictions", broker.url(topic)) as service:
        service.wait_for("source_up", 1)
        sender = threading.Timer(0.3, service.send, [events(1)])
        sender.start()
        broker.freeze(2.5)
        service.wait_for("events_total", 1)
        assert service.stop() == 0
    assert len(written(broker, topic)) == 1
