"""A group keeps each entity with the partition that its key leads to."""

import json

import pytest

from stream_perceptron._entities import Entities
from stream_perceptron.connectors._kafka.settings import KafkaOptions
from stream_perceptron.connectors._places import read_checkpoint
from tests.entities.streams import payments
from tests.support.cli import Service, jsonl, learn, run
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
    assert "--entity card needs topics whose records have that field as their key" in done.stderr
    done = run("learn", *team.options, *OPTIONS, "--entity", "shop")
    assert (done.returncode, "a second --entity" in done.stderr) == (2, True)


def test_a_start_from_a_state_with_entities_needs_them_again(team, tmp_path):
    learn("--label", "y", *OPTIONS, "--state", tmp_path / "state", stdin=jsonl(EVENTS[:50]))
    command = ("learn", *team.options, "--start-from", tmp_path / "state", "--until-end")
    assert "was made with entities = ['card']" in run(*command, *OPTIONS[:4]).stderr
    done = run(*command, *OPTIONS)
    assert (done.returncode, "but not its entities' past" in done.stderr) == (0, True)


def test_labels_need_the_entity_as_their_key_too(broker, team):
    cards = {payment["id"]: str(payment["card"]) for payment in PAYMENTS}
    broker.produce(team.topic, PAYMENTS, keys=list(cards.values()))

    def learn_with(key_of, group):
        labels = broker.create_topic(partitions=6)
        broker.produce(labels, CHARGEBACKS, keys=[key_of(label["id"]) for label in CHARGEBACKS])
        return run(
            *("learn", broker.url(team.topic), "--group", group, "--until-end", "--summary", "-"),
            *("--id", "id", "--time", "at", "--entity", "card"),
            *("--label-source", broker.url(labels), "--label-value", "fraud"),
            *("--default-label", "ok", "--assume-after", "1h", "--label-timeout", "2d"),
        )

    assert "has other keys" in learn_with(str, f"{team.topic}-by-id").stderr
    outcomes = json.loads(learn_with(cards.get, team.topic).stdout)["late_labels"]
    assert (outcomes["joined"], outcomes["unmatched"]) == (len(CHARGEBACKS), 0)
