"""A group keeps each entity with the partition that its key leads to."""

import json

import pytest

from stream_perceptron._entities import Entities
from stream_perceptron.connectors._kafka.settings import KafkaOptions
from stream_perceptron.connectors._places import read_checkpoint
from tests.entities.streams import payments
from tests.support.cli import Service, run
from tests.support.programs import wait_until

PAYMENTS, CHARGEBACKS = payments(1200)
FRAUDS = {chargeback["id"] for chargeback in CHARGEBACKS}
EVENTS = [payment | {"y": int(payment["id"] in FRAUDS)} for payment in PAYMENTS]
OPTIONS = ("--time", "at", "--ignore", "id", "--entity", "card", "--rule", "auto")


def test_entities_move_with_their_partitions_and_readers_have_them_all(broker, team):
    def produce(events):
        broker.produce(team.topic, events, keys=[str(event["card"]) for event in events])

    stays, dies = team.assemble(*OPTIONS, size=2)
    server = team.enter_context(Service("serve", "--state", team.state))
    produce(EVENTS[:600])
    stays.wait_for("lifetime_events", 600)
    produce(EVENTS[600:900])
    dies.kill()
    produce(EVENTS[900:])
    stays.wait_for("lifetime_events", 1200)
    question = json.dumps({"card": 1, "amount": 5}).encode()
    assert "ask `serve`" in stays.request("/predict", question)[1]
    assert stays.stop() == 0

    single, united = Entities("card", None, None), Entities("card", None, None)
    for event in EVENTS:
        x = {"card": event["card"], "amount": event["amount"]}
        single.add_label(single.add_event(x, event["at"]), event["y"])
    united.restore(read_checkpoint(team.state, kafka=KafkaOptions()).entities)
    for card in range(60):
        x, now = {"card": card, "amount": 5}, EVENTS[-1]["at"]
        assert united.describe(x, now) == single.describe(x, now)
    predicted = json.loads(run("predict", "--state", team.state, stdin=question.decode()).stdout)

    def served():
        return json.loads(server.request("/predict", question)[1]).get("probabilities")

    wait_until(lambda: served() == pytest.approx(predicted["probabilities"]))


def test_a_topic_with_other_keys_and_a_second_entity_are_refused(broker, team):
    broker.produce(team.topic, EVENTS[:50], keys=[str(event["id"]) for event in EVENTS[:50]])
    done = run("learn", *team.options, *OPTIONS, "--until-end")
    assert done.returncode == 1
    assert "--entity card needs a topic whose records have that field as their key" in done.stderr
    done = run("learn", *team.options, *OPTIONS, "--entity", "shop")
    assert (done.returncode, "a second --entity" in done.stderr) == (2, True)
