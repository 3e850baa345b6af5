"""A group's two topics as commit 3dbe24b wrote them, in format 2. Never make them again.

That group read the first 400 of EVENTS from two partitions, the last ten without their labels.
The figures below are what that commit answered, before and after it went on with the rest.
"""

from pathlib import Path

import msgspec

from stream_perceptron import load
from tests.broker.events import events, labels_of, with_ids
from tests.support.cli import learn

TOPICS = Path(__file__).parent / "fixtures/format-2-topics.msgpack"
EVENTS = with_ids(events(600))
QUESTION = {"a": 0.2, "b": 6, "city": "Oslo"}


def test_the_group_opens_and_goes_on_with_the_same_bits(broker):
    for name, records in msgspec.msgpack.decode(TOPICS.read_bytes()).items():
        keys, values = zip(*records, strict=True)
        broker.create_topic(name, config={"cleanup.policy": "compact"})
        broker.produce(name, values, keys=keys)
    state = broker.url("format-2-state")
    assert load(state).predict_proba_one(QUESTION)["spam"] == 0.991029598199469

    topic = broker.create_topic("format-2", 2)
    broker.produce(topic, labels_of(EVENTS[390:400]) + EVENTS[400:], partition=0)
    options = ("--label", "y", "--id", "id", "--label-timeout", "100000d", "--rule", "auto")
    # To the saved positions, this broker's topic is one that was created again.
    summary = learn(broker.url(topic), *options, "--group", topic, "--until-end", "--accept-gaps")
    assert (summary["events"], summary["labelled"], summary["mistakes"]) == (600, 600, 45)
    assert (summary["late_labels"]["joined"], summary["auc"]) == (10, 0.9739655920857228)
    assert load(state).predict_proba_one(QUESTION)["spam"] == 0.9858521027270005
