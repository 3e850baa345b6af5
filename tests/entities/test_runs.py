"""`--entity` through the commands: what it learns, that nothing leaks, and that it is saved.

tests/service/test_kills.py kills a run that has entities.
"""

import json
import random
import shutil
from pathlib import Path

import pytest

from stream_perceptron import load
from tests.entities.streams import START, logins, payments
from tests.support.cli import Service, jsonl

PAYMENTS, CHARGEBACKS = payments(2000)
LATE = (
    "--id id --time at --entity card --rule auto --label-source chargebacks.jsonl "
    "--label-value fraud --default-label ok --assume-after 1h --label-timeout 2d"
)
FRAUDS = {chargeback["id"] for chargeback in CHARGEBACKS}
LABELLED = [payment | {"y": int(payment["id"] in FRAUDS)} for payment in PAYMENTS]
AT_ONCE = "--time at --entity card --ignore id --rule auto"


def write(records, name="e.jsonl"):
    Path(name).write_text(jsonl(records))


def predictions(cli, events, chargebacks):
    write(events)
    write(chargebacks, "chargebacks.jsonl")
    return cli(f"learn e.jsonl {LATE} --predictions -").lines


def answers(cli, state):
    write(PAYMENTS[-60:], "questions.jsonl")
    return [line["probabilities"] for line in cli(f"predict questions.jsonl --state {state}").lines]


def test_bursts_of_a_minute_are_found_with_the_default_spans(learn):
    write(logins(12_000))
    assert learn("e.jsonl --time at --rule auto --entity address --label-delay 10m")["auc"] > 0.9


@pytest.mark.parametrize("rule", ["auto", "arow --scale", "rosenblatt", "pa"])
def test_an_unusual_amount_is_found_under_any_rule(learn, rule):
    write(LABELLED)
    assert learn(f"e.jsonl --time at --ignore id --entity card --rule {rule}")["auc"] > 0.9


def test_an_entitys_earlier_labels_predict_any_number_of_classes(learn):
    rng = random.Random(0)
    users = [rng.randrange(100) for _ in range(2000)]
    write({"at": START + 60 * n, "user": u, "y": f"team{u % 12}"} for n, u in enumerate(users))
    assert learn("e.jsonl --time at --entity user --rule auto")["error_rate"] < 0.12


def test_nothing_after_an_events_time_changes_its_prediction(cli):
    cut, rng = 1200, random.Random(0)
    now = PAYMENTS[cut - 1]["at"]
    other_future = [p | {"card": rng.randrange(60), "amount": rng.random()} for p in PAYMENTS[cut:]]
    # Chargebacks that were still to come are dropped, and others come for payments before the cut.
    other_labels = [chargeback for chargeback in CHARGEBACKS if chargeback["at"] <= now]
    other_labels += [{"id": number, "at": now + 1} for number in range(cut - 100, cut)]
    one = predictions(cli, PAYMENTS, CHARGEBACKS)
    other = predictions(cli, PAYMENTS[:cut] + other_future, other_labels)
    assert one[:cut] == other[:cut]
    assert one[cut] != other[cut]


def test_a_rollback_and_a_skip_leave_no_trace_of_the_bad_events(cli, learn):
    good, bad, rest = LABELLED[:800], LABELLED[800:900], LABELLED[900:]
    write(good + rest, "clean.jsonl")
    learn(f"clean.jsonl {AT_ONCE} --state clean")
    write(good)
    learn(f"e.jsonl {AT_ONCE} --state s --keep 3")
    write(good + [event | {"amount": 1e6, "y": 1} for event in bad] + rest)
    learn("e.jsonl --state s --keep 3")
    assert answers(cli, "s") != answers(cli, "clean")
    cli("rollback --state s --to 1")
    learn(f"e.jsonl --state s --skip {bad[0]['at']}..{bad[-1]['at']}")
    assert answers(cli, "s") == answers(cli, "clean")


def test_questions_read_the_entities_and_change_nothing(cli, learn):
    write(LABELLED)
    learn(f"e.jsonl {AT_ONCE} --state s")
    usual = next(event for event in reversed(LABELLED) if not event["y"])
    large = {"card": usual["card"], "amount": 6 * usual["amount"]}
    write([large] * 4, "questions.jsonl")
    predicted = [line["probabilities"] for line in cli("predict questions.jsonl --state s").lines]
    assert predicted == [predicted[0]] * 4
    assert predicted[0]["1"] > 0.5
    shutil.copy("s", "live")
    for command in (("serve", "--state", "s"), ("learn", "-", "--state", "live")):
        with Service(*command) as service:
            service.wait_for("entities", 60)
            _, text = service.request("/predict", json.dumps([large] * 4).encode())
            assert [answer["probabilities"] for answer in json.loads(text)] == predicted
    assert "times this card's usual" in cli("inspect --state s --event", json.dumps(large)).stdout


def test_export_and_load_say_that_the_model_needs_its_entities(cli, learn, caplog):
    write(LABELLED[:50])
    learn(f"e.jsonl {AT_ONCE} --state s")
    assert "needs the past of each card" in cli("export model --state s").stderr
    caplog.clear()
    load("s")
    assert "the past of each card" in caplog.text


def test_entities_that_do_not_fit_are_counted():
    with Service("learn", "--label", "y", *AT_ONCE.split(), "--max-memory", "1MiB") as trainer:
        trainer.send({"at": START + n, "card": n, "amount": 1, "y": n % 2} for n in range(8000))
        trainer.wait_for("events_total", 8000)
        assert trainer.metric("entities") + trainer.metric("entities_evicted_total") == 8000
        assert trainer.metric("entities") < 8000
        assert trainer.metric("entity_bytes") + trainer.metric("memory_bytes") <= 2**20


def test_entities_without_times_are_refused(cli):
    assert "--entity needs --time" in cli("learn and.csv --label y --entity a", status=2).stderr


def test_a_misspelt_entity_is_named(cli):
    write(LABELLED)
    assert "'crad'" in cli("learn e.jsonl --label y --time at --entity crad").stderr


def test_the_label_is_refused_as_an_entity(cli):
    done = cli("learn and.csv --label y --time a --entity y", status=2)
    assert "--entity y names the field of --label" in done.stderr
