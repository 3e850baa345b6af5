"""A poisoned hour on a real topic, undone."""

import json

import pytest

from stream_perceptron import load
from tests.broker.events import events
from tests.service.events import learned
from tests.support.cli import learn, run

NINE = 1_772_355_600  # 2026-03-01T09:00Z
FLIPPED = {"ham": "spam", "spam": "ham"}


def produce_hour(broker, topic, hour, poisoned=False):
    records = events(900, seed=hour)
    if poisoned:
        records = [record | {"y": FLIPPED[record["y"]]} for record in records]
    start = (NINE + 3600 * (hour - 9)) * 1000
    broker.produce(topic, records, timestamps=[start + 4000 * i for i in range(900)])


@pytest.mark.parametrize("rule", ["auto", "rosenblatt"])
def test_rollback_and_skip_give_the_model_of_a_stream_without_that_hour(broker, tmp_path, rule):
    live, clean = broker.create_topic(), broker.create_topic()
    state, options = tmp_path / "state", ["--label", "y", "--rule", rule, "--until-end"]
    for hour in (9, 10, 11):
        produce_hour(broker, live, hour, poisoned=hour == 10)
        learn(broker.url(live), *options, "--state", state, "--keep", 5)
    for hour in (9, 11):
        produce_hour(broker, clean, hour)
    expected = learn(broker.url(clean), *options, "--state", tmp_path / "clean")
    assert learned(load(state)) != learned(load(tmp_path / "clean"))

    rows = map(json.loads, run("history", "--state", state, "--json").stdout.splitlines())
    good = next(row for row in rows if row["events"] == 900)
    assert run("rollback", "--state", state, "--to", good["version"]).returncode == 0
    skip = "2026-03-01T10:00Z..2026-03-01T10:59:59Z"
    summary = learn(broker.url(live), "--until-end", "--state", state, "--skip", skip)
    assert (summary["events"], summary["labelled"]) == (2700, 1800)
    assert summary["mistakes"] == expected["mistakes"]
    assert learned(load(state)) == learned(load(tmp_path / "clean"))
