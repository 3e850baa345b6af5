"""A state topic written in format 1, which every later release has to open. Never make it again.

Its group read 400 events from the two partitions of `format-1`. Those from e390 on had no label.
"""

import json
from pathlib import Path

import msgspec
import pytest
from confluent_kafka import Consumer

from stream_perceptron import load
from tests.support.cli import Service, jsonl, learn, run
from tests.support.programs import wait_until

RECORDS = Path(__file__).parents[1] / "service/fixtures/format-1-topic.msgpack"


def test_it_predicts_as_recorded_and_its_group_goes_on(broker):
    keys, values = zip(*msgspec.msgpack.decode(RECORDS.read_bytes()), strict=True)
    state = broker.create_topic("format-1-state", config={"cleanup.policy": "compact"})
    broker.produce(state, values, keys=keys)
    event = {"a": 0.2, "b": 6, "city": "Oslo"}
    answer = json.loads(run("predict", "--state", broker.url(state), stdin=jsonl([event])).stdout)
    assert answer["probabilities"]["spam"] == pytest.approx(0.88698831)

    topic, waiting = broker.create_topic("format-1", 2), [f"e{i}" for i in range(390, 400)]
    broker.produce(topic, [{"id": key, "y": "ham"} for key in waiting], keys=waiting)
    options = ("--label", "y", "--id", "id", "--label-timeout", "100000d", "--rule", "auto")
    # To the saved cursors, this broker's topic is a recreated one.
    summary = learn(broker.url(topic), *options, "--group", topic, "--until-end", "--accept-gaps")
    assert (summary["events"], summary["labelled"]) == (400, 400)
    assert summary["late_labels"]["joined"] == 10
    upgraded = json.loads(run("inspect", "--state", broker.url(state), "--json").stdout)
    assert (upgraded["events"], upgraded["labelled"]) == (400, 400)


def test_new_worker_waits_for_the_old_ones_and_then_mixes_their_models(broker):
    keys, values = zip(*msgspec.msgpack.decode(RECORDS.read_bytes()), strict=True)
    state = broker.create_topic(config={"cleanup.policy": "compact"})
    broker.produce(state, values, keys=keys)
    admin = broker.admin()
    if not admin.list_topics("format-1", timeout=60).topics["format-1"].partitions:
        broker.create_topic("format-1", 2)
    before = load(broker.url(state)).weights
    old = Consumer({"bootstrap.servers": broker.address, "group.id": "format-1"})
    old.subscribe(["format-1"])
    wait_until(lambda: old.poll(0.1) or old.assignment())
    options = ("--label", "y", "--id", "id", "--label-timeout", "100000d", "--rule", "auto")
    options += ("--group", "format-1", "--state", broker.url(state), "--accept-gaps")
    with Service("learn", broker.url("format-1"), *options) as worker:
        wait_until(lambda: "workers of an older release" in worker.stderr, 60)
        assert len(broker.consume(state)) == len(values)
        assert load(broker.url(state)).weights == before
        old.close()
        worker.wait_for("assigned_partitions", 2)
        assert worker.metric("lifetime_events") == 400
        assert worker.stop() == 0
