"""Histories replayed with their labels held back, and beside another model's answers."""

import datetime
import math
import random
from pathlib import Path

import pytest
from sklearn.metrics import log_loss, roc_auc_score

from stream_perceptron import AutoPerceptron, Perceptron, load
from stream_perceptron.connectors import feed, open_source
from tests.labels.joining import LABELS, event, label, merged, payments
from tests.service.events import learned, lines, only, write


def runs(count=3000):
    """The label changes now and then, and no feature tells."""
    rng, y = random.Random(0), False
    for number in range(count):
        y ^= rng.random() < 0.04
        yield {"t": number * 60, "a": rng.random(), "y": y}


def test_labels_in_runs_flatter_until_they_are_delayed(learn):
    write(Path("e.jsonl"), runs())
    at_once = learn("e.jsonl --time t --rule auto --linear")
    assert (at_once["error_rate"] < 0.1, "--label-delay" in at_once["suggestion"]) == (True, True)
    for delay in ("120", "2h"):
        late = learn(f"e.jsonl --time t --rule auto --linear --label-delay {delay}")
        assert (late["labelled"], late["error_rate"] > 0.4) == (3000, True)
        assert "flatter" not in (late["suggestion"] or "")


def test_independent_labels_draw_no_warning():
    samples = [({"a": p["a"], "b": p["b"]}, p["y"]) for p in payments(500, 1)]
    assert feed(AutoPerceptron(linear=True), samples).suggestion is None


def test_so_many_events_are_predicted_before_a_label_comes(tmp_path):
    samples = [({"a": n}, n % 2) for n in range(6)]
    feed(Perceptron(), samples, label_delay=2, predictions=tmp_path / "out")
    assert [line["model_version"] for line in lines(tmp_path / "out")] == [0, 0, 0, 1, 2, 3]


@pytest.mark.parametrize("options", [{}, {"default": "ok", "assume_after": 10}])
def test_a_backtest_is_the_live_run(join, options):
    whole = list(payments(1000, 1))
    labels = [p | {"t": p["t"] + 30} for p in only(whole, "id", "t", "y")]
    live = merged(only(whole, "id", "t", "a", "b"), labels)[:-30]
    live += [label(p["id"], p["y"], 999) for p in whole[-30:]]
    expected = join(live, model=Perceptron(classes=LABELS), **options), learned(join.model)
    delay = datetime.timedelta(seconds=30)
    report = join(whole, model=Perceptron(classes=LABELS), label_delay=delay, **options)
    assert (report, learned(join.model)) == expected


def test_a_delay_outlasts_the_default_timeout_a_repeated_id_and_a_restart(join, tmp_path):
    records = [event(n % 3, 3600 * n, y=n % 2) for n in range(40)]
    options = {"label_delay": "1d", "state": tmp_path / "state"}
    assert join(records[:30], model=Perceptron(), **options).labelled == 5
    assert join(records, model=Perceptron(), **options).labelled == 15
    assert join.outcomes == {"joined": 15, "waiting": 25}


@pytest.mark.parametrize(
    ("delay", "message"), [("2h", "needs time="), (1.5, "a number of events"), (-1, "a number of")]
)
def test_a_delay_that_cannot_be_kept_is_refused(delay, message):
    with pytest.raises(ValueError, match=message):
        feed(Perceptron(), [({"a": 1}, 1)], label_delay=delay)


@pytest.mark.parametrize("option", [{"blocks": "fraud"}, {"ask": 0.1}, {"assume_after": 5}])
def test_a_history_whose_labels_are_not_delayed_is_warned_of(join, caplog, option):
    join(payments(200, 1), label_delay=1, default="ok", **option)
    assert "changes nothing" not in caplog.text
    join(payments(200, 1), default="ok", **option)
    assert "changes nothing: a backtest needs label_delay=" in caplog.text


def with_scores(whole):
    return [p | {"old": round(1 / (1 + math.exp(3 - 2 * p["a"])), 4)} for p in whole]


def test_another_models_probabilities_are_scored_and_are_no_feature(cli):
    whole = with_scores(payments(2000, 1))
    rows = [f"{p['a']},{p['old']},{p['y']}\n" for p in whole]
    Path("e.csv").write_text("a,old,y\n" + "".join(rows))
    done = cli("learn e.csv --label y --compare old --classes ok,fraud --state s --summary -")
    truth, scores = [p["y"] == "fraud" for p in whole], [p["old"] for p in whole]
    compared = done.lines[0]["compared"]
    assert compared["auc"] == pytest.approx(roc_auc_score(truth, scores), abs=0.001)
    assert compared["log_loss"] == pytest.approx(log_loss(truth, scores), abs=0.001)
    wrong = sum((score >= 0.5) != y for score, y in zip(scores, truth, strict=True))
    assert compared["error_rate"] == wrong / 2000
    assert (list(load("s").weights), "The compared model: error" in done.stderr) == (["a"], True)
    assert cli("learn e.csv --state s --summary -").lines[0]["compared"] == compared


@pytest.mark.parametrize("classes", [(0, 1), ("ok", "fraud"), ("a", "b", "c")])
def test_another_models_labels_have_only_an_error_rate(tmp_path, classes):
    cycle = [classes[n % len(classes)] for n in range(101)]
    records = [{"a": 1, "y": cycle[n], "old": cycle[n + (n % 4 == 3)]} for n in range(100)]
    source = open_source(write(tmp_path / "e.jsonl", records), label="y", compare="old")
    assert feed(Perceptron(), source).compared == {
        "error_rate": 0.25,
        "log_loss": None,
        "auc": None,
        "average_precision": None,
    }


def test_the_compared_model_is_corrected_too(join):
    whole = with_scores(payments(1000, 1))
    at_once = join(whole, model=Perceptron(classes=LABELS), compare="old").compared
    options = {"default": "ok", "assume_after": 10, "label_delay": 50, "compare": "old"}
    assert join(whole, model=Perceptron(classes=LABELS), **options).compared == pytest.approx(
        at_once
    )


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        (lambda score: 100 * score, "neither a class nor a probability"),
        (lambda score: "FRAUD" if score > 0.5 else "OK", "none of the classes ['ok', 'fraud']"),
        (lambda score: 1 - score, "name that one last in classes="),
        (lambda score: score if score < 0.3 else None, "had no value for compare="),
    ],
)
def test_a_compared_field_that_is_misread_is_named(join, change, advice):
    whole = [p | {"old": change(p["old"])} for p in with_scores(payments(500, 1))]
    assert advice in join(whole, model=Perceptron(classes=LABELS), compare="old").suggestion
