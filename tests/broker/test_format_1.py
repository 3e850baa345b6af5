"""A state topic written in format 1, which every later release has to open. Never make it again.

Its group read 400 events from the two partitions of `format-1`. Those from e390 on had no label.
"""

import json
from pathlib import Path

import msgspec
import pytest

from tests.support.cli import jsonl, learn, run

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
