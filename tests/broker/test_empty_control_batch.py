"""The log cleaner empties the marker of a producer's last transaction, and keeps its batch."""

import contextlib
import json

import pytest
from confluent_kafka import Producer
from kafka.record import MemoryRecords

from tests.broker.events import events
from tests.support.cli import learn, run
from tests.support.programs import wait_until

CLEANED_EAGERLY = {
    "cleanup.policy": "compact",
    "segment.ms": 200,
    "min.cleanable.dirty.ratio": 0.01,
    "delete.retention.ms": 200,
}


def has_empty_control_batch(broker, topic):
    for segment in (broker.directory / "data" / f"{topic}-0").glob("*.log"):
        with contextlib.suppress(FileNotFoundError):  # the cleaner has just replaced it
            batches = MemoryRecords(segment.read_bytes())
            while (batch := batches.next_batch()) is not None:
                if batch.is_control_batch and batch.records_count == 0:
                    return True
    return False


def leave_empty_control_batches(broker, topics, key, filler):
    """A producer dies in mid-transaction. Then `filler` is written until the cleaner has run."""
    settings = {"bootstrap.servers": broker.address, "transactional.id": topics[0], "log_level": 0}
    dying = Producer(settings)
    dying.init_transactions()
    dying.begin_transaction()
    for topic in topics:
        dying.produce(topic, b"aborted", key)
    dying.flush()
    Producer(settings).init_transactions()

    def all_have_one():
        for topic in topics:
            broker.produce(topic, [filler], keys=[key])
        return all(has_empty_control_batch(broker, topic) for topic in topics)

    wait_until(all_have_one, 90)


@pytest.fixture(scope="module")
def staged(broker):
    """A group that has read 40 events. Then its input and its own topics get such a batch."""
    topic = broker.create_topic(config=CLEANED_EAGERLY)
    own = [f"{topic}-state", f"{topic}-state-rounds"]
    for name in own:
        broker.create_topic(name, config=CLEANED_EAGERLY)
    broker.produce(topic, events(40), keys=[f"first-{n}" for n in range(40)])
    command = broker.url(topic), "--label", "y", "--until-end", "--unwrap", "row?"
    learn(*command, "--group", topic)
    leave_empty_control_batches(broker, [topic, *own], "filler#0", filler=None)
    broker.produce(topic, events(20), keys=[f"then-{n}" for n in range(20)])
    return topic, command


def test_a_trainer_reads_past_it(client, staged):
    _, command = staged
    assert learn(*command)["events"] == 60


def test_a_group_and_its_readers_start(broker, staged):
    topic, command = staged
    inspected = run("inspect", "--state", broker.url(f"{topic}-state"), "--json")
    assert json.loads(inspected.stdout)["events"] == 40
    assert learn(*command, "--group", topic)["events"] == 60
