"""Labels as other systems write them: under their own names, with more fields, or with none."""

import random
from pathlib import Path

import pytest

from stream_perceptron import load
from tests.support.cli import jsonl

T = 1_700_000_000
PAYMENTS = [{"id": n, "t": T + 10 * n, "amount": n % 5, "shop": n % 3} for n in range(40)]
FRAUDS = [payment for payment in PAYMENTS if payment["amount"] == 4]
JOIN = "--id id --time t --label-timeout 30s"


def write(name, records):
    Path(name).write_text(jsonl(records))


@pytest.fixture
def plain(learn):
    write("e.jsonl", PAYMENTS)
    write("plain.jsonl", [{"id": p["id"], "t": p["t"] + 15, "y": "fraud"} for p in FRAUDS])
    summary = learn(f"e.jsonl {JOIN} --label-source plain.jsonl --default-label ok")
    assert summary["late_labels"]["joined"] == len(FRAUDS)
    return summary


def test_a_label_source_has_its_own_names(learn, plain):
    verdicts = [{"ref": p["id"], "at": p["t"] + 15, "case": {"is": "fraud"}} for p in FRAUDS]
    write("l.jsonl", ({"data": verdict} for verdict in verdicts))
    own = "--label-id ref --label-time at --label-field case.is --label-unwrap data"
    assert learn(f"e.jsonl {JOIN} --label-source l.jsonl --default-label ok {own}") == plain


def test_being_in_the_label_source_is_the_label(cli, plain):
    rows = [f"{p['id']},{p['t'] + 15},stolen\n" for p in FRAUDS]
    Path("l.csv").write_text("ref,t,reason\n" + "".join(rows))
    line = f"learn e.jsonl {JOIN} --label-source l.csv --default-label ok --summary -"
    assert cli(f"{line} --label-id ref --label-value fraud").lines == [plain]


def test_a_label_source_need_not_have_the_events_envelope(learn, plain):
    write("e.jsonl", ({"after": payment} for payment in PAYMENTS))
    line = f"e.jsonl {JOIN} --unwrap after --default-label ok --label-source"
    assert learn(f"{line} plain.jsonl") == plain
    write("l.jsonl", ({"after": {"id": p["id"], "t": p["t"] + 15, "y": "fraud"}} for p in FRAUDS))
    assert learn(f"{line} l.jsonl") == plain


def test_a_restart_keeps_the_label_sources_names_and_takes_new_limits(cli):
    write("e.jsonl", PAYMENTS)
    write("l.jsonl", [])
    line = "learn e.jsonl --label-source l.jsonl --state s --summary -"
    cli(f"{line} --id id --time t --label-id ref --label-value 1")
    write("l.jsonl", [{"ref": 39}])
    [summary] = cli(f"{line} --max-waiting 10").lines
    assert summary["classes"] == [1]
    assert (summary["late_labels"]["evicted"], summary["late_labels"]["waiting"]) == (30, 9)
    [summary] = cli(f"{line} --label-timeout 25s").lines
    assert (summary["late_labels"]["expired"], summary["late_labels"]["waiting"]) == (7, 2)


def test_the_flags_for_a_label_source_with_other_names_are_suggested(cli):
    write("e.jsonl", PAYMENTS)
    write("l.jsonl", [{"ref": 1, "reason": "stolen"}])
    stderr = cli("learn e.jsonl --label y --id id --label-source l.jsonl --default-label 0").stderr
    assert all(flag in stderr for flag in ("--label-id", "--label-field", "--label-value"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--label-value x", "--label-value needs --label-source"),
        ("--label-source l.jsonl --label-value x --label-field z", "not both"),
    ],
)
def test_flags_that_could_do_nothing_are_refused(cli, flags, message):
    assert message in cli(f"learn and.csv --label y --id a {flags}", status=2).stderr


@pytest.mark.parametrize("extra", [{"reason": "stolen"}, {"reason": "stolen", "amount": 4}])
def test_a_label_with_more_fields_that_comes_too_late_is_unmatched(learn, extra):
    write("e.jsonl", PAYMENTS)
    learn(f"e.jsonl {JOIN} --default-label ok --state s")
    too_late = {"id": 4, "t": T + 400, "y": "fraud", **extra}
    write("e.jsonl", [*PAYMENTS, too_late, {"id": 40, "t": T + 1000, "amount": 1, "shop": 1}])
    summary = learn("e.jsonl --state s")
    assert (summary["events"], summary["classes"]) == (41, ["ok"])
    assert summary["late_labels"]["unmatched"] == 1


def test_a_label_with_more_fields_that_comes_first_is_joined(learn):
    write("e.jsonl", [PAYMENTS[0], {"id": 1, "y": "fraud", "reason": "x"}, PAYMENTS[1]])
    summary = learn(f"e.jsonl {JOIN}")
    assert (summary["events"], summary["late_labels"]["joined"]) == (2, 1)


def test_an_event_with_its_label_and_a_new_field_is_learned(learn):
    write("e.jsonl", [PAYMENTS[0], PAYMENTS[1] | {"y": 0}, PAYMENTS[2] | {"y": 1, "new": 1}])
    assert learn(f"e.jsonl {JOIN} --state s")["labelled"] == 2
    assert "new" in load("s").weights


def test_bags_of_words_are_not_taken_for_labels(learn):
    rng = random.Random(0)
    bags = [{f"w{rng.randrange(5000)}": 1 for _ in range(8)} | {"id": n} for n in range(100)]
    write("e.jsonl", [bags[0], *(bag | {"y": bag["id"] % 2} for bag in bags[1:])])
    assert learn("e.jsonl --id id")["labelled"] == 99
