"""Labels that predictions prevent, or ask for."""

import json

import pytest

from stream_perceptron import AutoPerceptron, Perceptron
from stream_perceptron.connectors import LateLabels, feed, open_source
from tests.labels.joining import LABELS, event, label, payments
from tests.service.events import append, lines, only, write
from tests.support.cli import jsonl

BLOCKS = {"default": "ok", "blocks": "fraud"}
ROUND = 1000  # payments
KNOWS_FRAUD = [event(-1, y="ok"), event(1, y="fraud")]


def model():
    return AutoPerceptron(linear=True, classes=LABELS, threshold=0.3)


def recall(served, whole):
    answers = [s["prediction"] for s, p in zip(served, whole, strict=True) if p["y"] == "fraud"]
    return answers.count("fraud") / len(answers)


def test_a_blocked_event_gets_no_default_label_but_takes_one_that_comes(join):
    report = join([*KNOWS_FRAUD, event(5), event(6), event(-5), label(6, "ok")], **BLOCKS)
    assert join.model.taught[2:] == [(6, "ok"), (-5, "ok")]
    assert join.outcomes == {"blocked": 2, "joined": 1, "expired": 1}
    assert "let_through" in report.suggestion


def test_the_same_ids_are_let_through_however_they_are_spelt(join, tmp_path):
    def let_through(spell):
        records = [event(n) | {"id": spell(n)} for n in range(2, 1002)]
        join([*KNOWS_FRAUD, *records], let_through=0.1, predictions=tmp_path / "out", **BLOCKS)
        return [line.get("let_through", False) for line in lines(tmp_path / "out")]

    marks = let_through(int)
    assert marks == let_through(str) == let_through(float)
    assert 70 < marks.count(True) == 1000 - join.outcomes["blocked"] < 130


def run_a_shop(folder, whole, acts, **told):
    """Each round's frauds are charged back before the next, unless the shop has blocked them."""
    folder.mkdir()
    path, out = write(folder / "records", []), folder / "predictions"
    late = LateLabels(default="ok", timeout=ROUND, **told)
    for start in range(0, len(whole), ROUND):
        batch = whole[start : start + ROUND]
        append(path, jsonl(only(batch, "id", "t", "a", "b")))
        source = open_source(path, label="y", id="id", time="t", format="jsonl")
        report = feed(model(), source, late_labels=late, state=folder / "state", predictions=out)
        for payment, line in zip(batch, out.read_bytes().splitlines()[start:], strict=True):
            if payment["y"] == "fraud":
                served = json.loads(line)
                if not acts or served["prediction"] != "fraud" or "let_through" in served:
                    append(path, jsonl([{"id": payment["id"], "y": "fraud"}]))
    return report, recall(lines(out), whole)


def test_a_closed_loop_keeps_its_recall_and_reports_it(tmp_path):
    whole = list(payments(16 * ROUND, 1, offset=-3))
    _, open_loop = run_a_shop(tmp_path / "open", whole, acts=False)
    _, untold = run_a_shop(tmp_path / "untold", whole, acts=True)
    report, told = run_a_shop(tmp_path / "told", whole, acts=True, blocks="fraud", let_through=0.2)
    assert untold < open_loop - 0.15
    assert told == pytest.approx(open_loop, abs=0.05)
    assert report.per_class["fraud"]["recall"] == pytest.approx(told, abs=0.05)


@pytest.mark.parametrize(
    ("blocks", "warning"), [("frad", "none of the classes"), ("fraud", "nearly every event")]
)
def test_blocking_nothing_or_everything_is_warned_of(join, caplog, blocks, warning):
    join([*KNOWS_FRAUD, *map(event, range(2, 200))], default="ok", blocks=blocks)
    assert warning in caplog.text


def test_asking_for_a_twentieth_of_the_labels_reports_the_error_on_all(join, tmp_path):
    whole, out = list(payments(40_000, 1, offset=0)), tmp_path / "out"
    report = join(
        whole, model=AutoPerceptron(linear=True), ask=0.05, label_delay=5, predictions=out
    )
    pairs = list(zip(lines(out), whole, strict=True))
    asked = [line["prediction"] != p["y"] for line, p in pairs if line.get("ask")]
    true = sum(line["prediction"] != p["y"] for line, p in pairs) / len(pairs)
    assert report.labelled == len(asked) == pytest.approx(2000, rel=0.1)
    assert report.error_rate == pytest.approx(true, abs=0.02)
    assert sum(asked) / len(asked) > true + 0.05  # the unsure ones are asked more often


def test_a_model_that_knows_nothing_yet_asks_no_more_than_its_share(join, tmp_path):
    options = {"ask": 0.05, "predictions": tmp_path / "out", "state": tmp_path / "state"}
    join([event(n) for n in range(2000)], model=Perceptron(), **options)
    assert 70 < sum("ask" in line for line in lines(tmp_path / "out")) < 140


def test_a_label_that_nobody_asked_for_is_learned_and_left_out_of_the_rates(join, tmp_path):
    whole = list(payments(2000, 1, offset=0))
    records = [r for p in whole for r in (*only([p], "id", "t", "a", "b"), *only([p], "id", "y"))]
    report = join(records, model=Perceptron(), ask=0.5, predictions=tmp_path / "out")
    assert report.labelled == 2000
    assert report.error_rate != report.mistakes / 2000 == pytest.approx(report.error_rate, abs=0.03)
