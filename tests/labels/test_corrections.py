"""Labels that are assumed or given, and then put right."""

import math
import random

import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from stream_perceptron import AutoPerceptron, Budget, Monitor, Perceptron
from stream_perceptron.connectors import LateLabels
from tests.labels.joining import LABELS, event, label, merged, payments
from tests.monitor.test_monitor import value
from tests.service.events import learned, lines, only

HOUR, DAY = 3600, 86400
ASSUME = {"default": "ok", "assume_after": 10, "timeout": 100}


def chargebacks(whole, longest_delay):
    rng = random.Random(1)
    frauds = [payment for payment in whole if payment["y"] == "fraud"]
    late = [p | {"t": p["t"] + rng.uniform(1, longest_delay)} for p in only(frauds, "id", "t", "y")]
    return sorted(late, key=lambda record: record["t"])


def unlabelled(whole):
    return only(whole, "id", "t", "a", "b")


def check_against_the_predictions(report, served, truth):
    """The figures must be those of scoring each prediction once, against its final label."""
    pairs = [(line["prediction"], y) for line, y in zip(served, truth, strict=True)]
    assert (report.labelled, report.mistakes) == (len(truth), sum(p != y for p, y in pairs))
    for name in LABELS:
        assert report.per_class[name]["labelled"] == truth.count(name)
        assert report.per_class[name]["correct"] == pairs.count((name, name))
    ranked = [(s["probabilities"], y) for s, y in zip(served, truth, strict=True)]
    ranked = [(given, y) for given, y in ranked if given]
    is_fraud, scores = [y == "fraud" for _, y in ranked], [given["fraud"] for given, _ in ranked]
    assert report.auc == pytest.approx(roc_auc_score(is_fraud, scores), abs=0.002)
    precision = average_precision_score(is_fraud, scores)
    assert report.average_precision == pytest.approx(precision, abs=0.005)
    losses = [-math.log(max(given[y], 1e-6)) for given, y in ranked]
    assert report.log_loss == pytest.approx(sum(losses) / len(losses))


def test_an_event_is_learned_as_the_default_and_a_later_label_corrects_it(join):
    records = [event(1), event(2, 1), event(3, 2), label(3, "fraud", 5), event(4, 20)]
    records += [label(1, "fraud", 30), label(2, "ok", 31), label(4, "fraud", 200)]
    report = join(records, **ASSUME)
    assert join.model.taught == [(1, "ok"), (2, "ok"), (3, "fraud"), (1, "fraud"), (4, "ok")]
    assert join.outcomes == {
        "joined": 3,
        "assumed": 3,
        "corrected": 1,
        "expired": 1,
        "unmatched": 1,
    }
    assert (report.labelled, report.per_class["fraud"]["labelled"]) == (4, 2)


def test_outcomes_are_listed_only_with_their_options(join):
    released = {"joined", "expired", "evicted", "unmatched", "duplicate", "waiting"}
    for options, more in [
        ({}, set()),
        ({"relabel": True}, {"corrected"}),
        (ASSUME, {"assumed", "corrected"}),
        ({"blocks": "fraud"}, {"blocked"}),
    ]:
        assert join([event(1, y="ok")], **options).late_labels.keys() == released | more


def test_chargebacks_count_once_and_under_their_final_label(join, tmp_path):
    whole, out = list(payments(3000, 1)), tmp_path / "out"
    model = AutoPerceptron(linear=True, classes=LABELS)
    report = join(unlabelled(whole), chargebacks(whole, 90), model, predictions=out, **ASSUME)
    assert join.outcomes["corrected"] > 150
    check_against_the_predictions(report, lines(out), [payment["y"] for payment in whole])


@pytest.mark.parametrize("options", [{}, {"default": "ok"}, ASSUME])
def test_a_reviewer_may_correct_a_label_again_and_again(join, tmp_path, options):
    whole, rng = list(payments(1500, 1)), random.Random(2)
    labels = []
    for payment in whole:
        verdicts = [*rng.choices(LABELS, k=rng.randrange(3)), payment["y"]]
        times = sorted(rng.uniform(0.1, 90) for _ in verdicts)
        labels += [
            {"id": payment["id"], "t": payment["t"] + t, "y": y}
            for t, y in zip(times, verdicts, strict=True)
        ]
    model, out = Perceptron(classes=LABELS), tmp_path / "out"
    report = join(
        merged(unlabelled(whole), labels), None, model, relabel=True, predictions=out, **options
    )
    check_against_the_predictions(report, lines(out), [payment["y"] for payment in whole])


@pytest.mark.parametrize("default", [None, "ok"])
@pytest.mark.parametrize(
    "records",
    [
        [event(1), label(1, "ok"), label(1, "fraud")],
        [label(1, "ok"), label(1, "fraud"), event(1)],
        [event(1, y="ok"), label(1, "fraud")],
        [event(1, y="ok"), event(1, y="fraud")],
    ],
)
def test_a_second_label_replaces_the_first_and_the_same_again_is_a_duplicate(
    join, records, default
):
    report = join([*records, label(1, "fraud")], relabel=True, default=default)
    assert (report.labelled, report.per_class["fraud"]["labelled"]) == (1, 1)
    assert (join.outcomes["corrected"], join.outcomes["duplicate"]) == (1, 1)


def test_a_label_stands_once_the_timeout_has_passed(join):
    join([event(1, y="ok"), label(1, "fraud", 61)], relabel=True, timeout=60)
    assert (join.model.taught, join.outcomes) == ([(1, "ok")], {"unmatched": 1})


@pytest.mark.parametrize("per", [None, 500])
def test_the_budget_is_charged_for_final_labels_and_counters_never_fall(join, per):
    whole, monitor = list(payments(400, 1)), Monitor()
    budget = Budget(max_mistakes=400, per=per)
    model = Perceptron(classes=LABELS)
    options = {"budget": budget, "monitor": monitor} | ASSUME
    report = join(unlabelled(whole), chargebacks(whole, 90), model, **options)
    assert value(monitor, "budget_left") == 400 - report.mistakes
    assert value(monitor, "labelled_total") == 400
    assert value(monitor, "mistakes_total") > report.mistakes == value(monitor, "lifetime_mistakes")


def test_missed_frauds_spend_the_budget_when_their_chargebacks_come(join):
    model = Perceptron()
    model.learn_one({"a": 1}, "ok")  # or its first answers would be the mistakes
    records = [event(n, n) for n in range(50)] + [label(n, "fraud", 50) for n in range(20, 30)]
    report = join(records, model=model, budget=Budget(max_mistakes=4, per=10), **ASSUME)
    assert (report.stopped, join.outcomes["corrected"]) == ("budget", 4)


def test_the_recent_figures_show_frauds_that_are_older_than_the_window(join):
    whole, monitor = list(payments(3000, 1)), Monitor(window=200)
    late = [record | {"t": record["t"] + 500} for record in chargebacks(whole[:2500], 2)]
    model = AutoPerceptron(linear=True, classes=LABELS)
    join(unlabelled(whole), late, model, monitor=monitor, **ASSUME | {"timeout": 1000})
    assert value(monitor, "auc", window="recent") > 0.8


def test_restarts_change_no_correction(join, tmp_path):
    whole = list(payments(600, 1))
    records = merged(unlabelled(whole), chargebacks(whole, 90))

    def run(name, count):
        options = {"state": tmp_path / name, "relabel": True} | ASSUME
        report = join(records[:count], None, AutoPerceptron(classes=LABELS), **options)
        return report, learned(join.model)

    for count in range(50, 600, 130):
        run("parts", count)
    assert run("parts", len(records)) == run("whole", len(records))


def test_chargebacks_days_late_teach_nearly_as_well_as_labels_at_once(join, tmp_path):
    whole, out = list(payments(20_000, 90)), tmp_path / "out"  # three weeks
    at_once = join(whole, model=AutoPerceptron(linear=True, classes=LABELS))
    options = {"default": "ok", "assume_after": HOUR, "timeout": 90 * DAY, "predictions": out}
    model = AutoPerceptron(linear=True, classes=LABELS)
    late = join(unlabelled(whole), chargebacks(whole, 3 * DAY), model, **options)
    assert late.auc > at_once.auc - 0.015
    expected = sum(line["probabilities"].get("fraud", 0) for line in lines(out))
    assert expected == pytest.approx(late.per_class["fraud"]["labelled"], rel=0.2)


def test_a_model_that_would_trail_by_weeks_is_warned_of(join, caplog):
    join([event(1)], default="ok", timeout=60 * DAY, assume_after=HOUR)
    assert not caplog.text.count("trails")
    join([event(1)], default="ok", timeout=60 * DAY)
    assert "trails the events by the whole timeout, 60 days: see assume_after=" in caplog.text


def test_a_timeout_that_loses_chargebacks_is_named(join):
    whole = list(payments(600, 1))
    report = join(unlabelled(whole), chargebacks(whole, 90), default="ok", timeout=45)
    assert f"{join.outcomes['unmatched']} labels found no waiting event" in report.suggestion
    assert "raise label_timeout=" in report.suggestion


def change(op, record):
    return {"before": None, "after": record, "op": op}


def test_an_update_to_a_row_is_no_new_event(join):
    records = [change("c", event(1)), change("u", event(1, 1, y="fraud"))]
    records += [change("u", event(1, 2, y="fraud")), change("c", event(2, 500))]
    records += [change("u", event(1, 501)), change("u", event(2, 502))]
    report = join(records, unwrap="after", default="ok", timeout=100)
    assert join.model.taught == [(1, "fraud"), (2, "ok")]
    assert (report.events, report.skipped, join.outcomes) == (2, 3, {"joined": 1, "expired": 1})


def test_an_update_may_correct_the_label_that_a_row_was_made_with(join):
    records = [change("c", event(1, y="ok")), change("u", event(1, 1, y="fraud"))]
    report = join(records, unwrap="after", relabel=True)
    assert (report.events, report.per_class["fraud"]["labelled"]) == (1, 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"assume_after": 5}, "needs a default label"),
        ({"assume_after": HOUR, "default": "ok"}, "shorter than the label timeout of 600"),
        ({"let_through": 0.1}, "needs blocks="),
        ({"blocks": "ok", "default": "ok"}, "cannot be the default"),
        ({"assume_after": "1h"}, "assume_after is a number of seconds"),
        ({"ask": 5}, "a share above 0 and up to 1"),
    ],
)
def test_settings_that_could_not_work_are_refused(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        LateLabels(**settings)
