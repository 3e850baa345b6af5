"""Labels that come after their events, or before them, or never."""

import contextlib
import datetime
import enum
import json
import time
import uuid
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from stream_perceptron import AutoPerceptron, Budget, Perceptron, StateError
from stream_perceptron._core.scoring import Trainer
from stream_perceptron.connectors import LateLabels, feed, open_source
from stream_perceptron.connectors._labels.joiner import Joiner
from stream_perceptron.connectors._sources.source import Plan
from stream_perceptron.rules import AROW
from tests.labels.joining import Recorder, T, event, label, merged
from tests.service.events import StopAfter, append, events, late, learned, lines, only, write
from tests.support.cli import jsonl


def test_events_are_predicted_at_once_and_learned_as_their_labels_arrive(join, tmp_path):
    records = [event(1), event(2), event(3), label(3, "spam"), label(1, "ham")]
    report = join(records, predictions=tmp_path / "out")
    assert join.model.taught == [(3, "spam"), (1, "ham")]
    assert (report.events, report.labelled) == (3, 2)
    assert join.outcomes == {"joined": 2, "expired": 1}
    assert [line["id"] for line in lines(tmp_path / "out")] == [1, 2, 3]


def test_the_prediction_that_was_served_is_the_one_scored(join, tmp_path):
    whole = events(3000, noise=0)
    for record in whole[1500:]:
        record["y"] = "ham" if record["y"] == "spam" else "spam"
    labels = [label | {"t": label["t"] + 500} for label in only(whole, "id", "t", "y")]
    report = join(
        only(whole, "id", "t", "a", "b"), labels, AutoPerceptron(), predictions=tmp_path / "out"
    )
    served = [line["prediction"] for line in lines(tmp_path / "out")]
    assert report.mistakes == sum(p != e["y"] for p, e in zip(served, whole, strict=True)) > 900


def test_a_label_source_joins_as_the_same_records_in_one_stream_do(join):
    events, labels = late(3000, 100)
    apart = join(events, labels, AutoPerceptron(), timeout=60), learned(join.model)
    assert apart == (
        join(merged(events, labels), None, AutoPerceptron(), timeout=60),
        learned(join.model),
    )


def test_a_replay_times_labels_out_by_the_records_own_times(join):
    events, labels = late(3000, 100)
    sent = {event["id"]: event["t"] for event in events}
    in_time = sum(label["t"] - sent[label["id"]] <= 60 for label in labels)
    join(events, labels, timeout=60)
    lost = 3000 - in_time
    assert join.outcomes == {"joined": in_time, "expired": lost, "unmatched": lost}


def test_files_without_times_are_read_side_by_side(join):
    whole = events(3000)
    join(only(whole, "id", "a"), only(whole, "id", "y"), time=None, max_waiting=5)
    assert join.outcomes == {"joined": 3000}


def test_labels_without_times_wait_for_events_that_have_them(join):
    join([event(1), event(2, 10**6)], [{"id": 2, "y": "spam"}, {"id": 1, "y": "ham"}], timeout=5)
    assert join.model.taught == [(1, "ham"), (2, "spam")]


def test_a_label_with_no_time_in_the_stream_goes_stale_like_any_other(join):
    join([event(1), {"id": 2, "y": "spam"}, event(2, 100)], timeout=5, default="ham")
    assert join.model.taught == [(1, "ham"), (2, "ham")]


def test_a_label_that_comes_first_is_learned_after_the_prediction(join, tmp_path):
    report = join([label(1, "spam"), event(1)], predictions=tmp_path / "out")
    assert (join.model.taught, report.mistakes) == ([(1, "spam")], 1)
    [served] = lines(tmp_path / "out")
    assert served == {"id": 1, "prediction": None, "probabilities": {}, "model_version": 0}


@pytest.mark.parametrize("default", [None, "ham"])
@pytest.mark.parametrize(
    "records",
    [
        [event(1), label(1, "spam"), label(1, "ham")],
        [label(1, "spam"), label(1, "ham"), event(1)],
        [event(1), event(1), label(1, "spam")],
        [event(1), label(1, "spam"), event(1)],
        [event(1), event(1, y="spam"), event(1, y="spam")],
    ],
)
def test_a_duplicate_is_counted_and_not_learned(join, records, default):
    join(records, default=default)
    assert (join.model.taught, join.outcomes) == ([(1, "spam")], {"joined": 1, "duplicate": 1})


def test_a_misspelt_label_field_is_named(join, caplog, tmp_path):
    join([event(1), {"id": 1, "Y": "spam"}], state=tmp_path / "state", model=Perceptron())
    assert "came again with no label" in caplog.text
    assert "no field 'y'" in caplog.text
    assert "Did you mean 'Y'?" in caplog.text


@pytest.mark.parametrize("default", [None, "ham"])
def test_events_that_bring_their_labels_are_learned_whatever_their_ids(join, default):
    join([event(1, y="spam"), event(1, y="ham")], default=default)
    assert (join.model.taught, join.outcomes) == ([(1, "spam"), (1, "ham")], {})


@pytest.mark.parametrize("spelling", [7.0, "7", " 7"])
def test_an_id_joins_however_it_is_spelt(join, spelling):
    join([event(7), label(spelling, "spam")])
    assert join.model.taught == [(7, "spam")]


def test_with_a_default_label_events_are_learned_in_their_own_order(join):
    records = [event(1), event(2, 1), event(3, 2), label(2, "spam", 3), event(4, 4, y="spam")]
    join([*records, event(5, 20), label(1, "spam", 21)], timeout=10, default="ham")
    assert join.model.taught == [(1, "ham"), (2, "spam"), (3, "ham"), (4, "spam"), (5, "ham")]
    assert join.outcomes == {"joined": 1, "expired": 3, "unmatched": 1}


def test_fast_positives_with_a_default_give_the_model_of_the_labelled_stream(join):
    whole = events(2000)
    join(whole, model=Perceptron(rule=AROW()))
    expected = learned(join.model)
    spam = [label for label in only(whole, "id", "t", "y") if label["y"] == "spam"]
    unlabelled = only(whole, "id", "t", "a", "b", "city")
    join(unlabelled, spam, Perceptron(rule=AROW()), timeout=300, default="ham")
    assert learned(join.model) == expected


def test_autos_mix_learns_from_the_scores_that_were_served_also_after_a_restart(join, tmp_path):
    whole = events(600)
    unlabelled, labels = only(whole, "id", "a", "b", "city"), only(whole, "id", "y")
    records = [*whole[:300], *unlabelled[300:], *labels[300:]]
    records = [{name: record[name] for name in record if name != "t"} for record in records]
    join(records[:600], model=AutoPerceptron(), state=tmp_path / "s")
    join(records, model=AutoPerceptron(), state=tmp_path / "s")
    restarted = join.model
    join(records, model=AutoPerceptron())
    assert learned(restarted) == learned(join.model)
    # The same events in the same order, and so only what was served can make a difference.
    join(whole, model=AutoPerceptron())
    assert learned(restarted) != learned(join.model)


def test_an_events_weight_waits_with_it(join):
    join([event(1, w=5), label(1, "spam")], weight="w")
    assert join.model.taught == [(1, "spam", 5)]


@pytest.mark.parametrize(("default", "taught"), [(None, 3), ("ham", 10)])
def test_a_full_waiting_set_gives_up_its_oldest(join, default, taught, caplog):
    records = [event(n) for n in range(10)] + [label(n, "spam") for n in range(10)]
    join(records, max_waiting=3, default=default)
    assert join.outcomes == {"evicted": 7, "joined": 3, "unmatched": 7}
    assert join.model.taught[-3:] == [(7, "spam"), (8, "spam"), (9, "spam")]
    assert len(join.model.taught) == taught
    assert caplog.text.count("too many events wait") == 1


def test_in_a_group_large_events_fill_the_waiting_set_and_the_limit_is_named(tmp_path, caplog):
    late = LateLabels(default="ham", max_waiting_bytes=2500)
    joiner = Joiner(trainer := Trainer(Perceptron(), 10), late, None)
    path = write(tmp_path / "e.jsonl", [event(n, text="x" * 1000) for n in range(10)])
    with contextlib.closing(open_source(path, label="y", id="id").source) as source:
        source.open(Plan(needs_id=True))
        while not source.ended:
            if (batch := source.read(1)) is not None:
                joiner.take(batch, batch.start, batch.stop)
    assert (trainer.tally.others["late/evicted"], joiner.waiting) == (8, 2)
    assert "raise max_waiting_bytes=" in caplog.text


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


@pytest.mark.parametrize(
    "convert",
    [
        lambda n: datetime.timedelta(hours=n, microseconds=1),
        lambda n: Colour(1 + n % 2),
        lambda n: [Colour(1 + n % 2), n],
        lambda n: {"ids": {n, 7}, Colour.RED: 2**70 * n},
        lambda n: datetime.datetime(2024, 1, 1 + n, tzinfo=ZoneInfo("Asia/Tokyo")),
        lambda n: (datetime.date(2024, 1, 1 + n), datetime.time(n), uuid.UUID(int=n)),
        lambda n: [Decimal(n) / 3, Fraction(n, 7), np.float32(n / 3), np.arange(n % 3)],
    ],
)
def test_an_event_that_waits_is_learned_with_the_features_of_one_that_does_not(tmp_path, convert):
    def transform(x):
        return {"made": convert(x["a"] % 10)}

    def model_of(records):
        path = write(tmp_path / "events.jsonl", records)
        source = open_source(path, label="y", id="id", time="t", transform=transform)
        model = Perceptron()
        assert feed(model, source).labelled == 40
        return model.weights

    labels = [label(n, n % 2) for n in range(40)]
    in_turn = [record for n in range(40) for record in (event(n), labels[n])]
    assert model_of(in_turn) == model_of([event(n, y=n % 2) for n in range(40)]) != {}


def test_lost_labels_are_dead_letters(join, tmp_path):
    records = [event(1), label(1, "ham"), label(1, "spam"), label("x", "ham"), event(2), event(3)]
    join(records, max_waiting=1, dead_letters=tmp_path / "dead")
    letters = lines(tmp_path / "dead")
    assert only(letters, "id", "reason") == [
        {"id": 1, "reason": "duplicate"},
        {"id": 2, "reason": "evicted"},
        {"id": "x", "reason": "unmatched"},
    ]
    assert [letter.get("label") for letter in letters] == ["spam", None, "ham"]
    assert ("relabel" in letters[0]["cause"], letters[1]["event"]) == (True, {"a": 2})


def test_labels_that_never_find_an_event_are_bounded_too(join, tmp_path):
    labels = [label(n, "spam") for n in range(10)]
    join(labels, max_waiting=3, model=Perceptron(), state=tmp_path / "state")
    assert join.outcomes == {"unmatched": 7}


@pytest.mark.parametrize(
    "times",
    [
        ("2024-03-01T10:00:00Z", "2024-03-01T12:00:59+02:00", "2024-03-01 10:01:01"),
        (T * 1000, T * 1000 + 59_000, T * 1000 + 61_000),
        (T * 10**9, str(T + 59), (T + 61) * 10**6),
        (0, 59.5, 60.5),
    ],
)
def test_times_are_read_in_any_common_spelling(join, times):
    start, soon, later = ({"t": t} for t in times)
    records = [event(1) | start, event(2) | start, label(1, "ham") | soon, label(2, "ham") | later]
    join(records, timeout=60)
    assert join.model.taught == [(1, "ham")]


def test_one_record_from_the_far_future_times_nothing_out(join, caplog):
    join([event(1), event(2) | {"t": time.time() + 10**7}, label(1, "ham", 1)], timeout=60)
    assert join.model.taught == [(1, "ham")]
    assert "dated over a day ahead" in caplog.text


def test_one_label_from_the_far_future_does_not_hold_up_those_behind_it(join):
    records = [event(i, 100 * i) for i in range(1, 6)]
    labels = [label(i, "ham", 100 * i + 1) for i in range(1, 6)]
    join(records, [label(99, "ham", time.time() + 10**7), *labels], timeout=60)
    assert join.outcomes == {"joined": 5, "unmatched": 1}


def test_bad_records_become_dead_letters_and_leave_the_event_waiting(join, tmp_path):
    records = [event(1), {"a": 1}, event("x" * 1001), event(2) | {"t": "soon"}, event(3, b=1e200)]
    labels = [label(1, [], 1), label(1, None, 2), label(1, "ham", 3)]
    join(records, labels, dead_letters=tmp_path / "dead")
    reasons = [letter["reason"] for letter in lines(tmp_path / "dead")]
    assert reasons == ["id", "limit", "value", "value", "label", "label"]
    assert (join.model.taught, join.outcomes) == ([(1, "ham")], {"joined": 1})


def test_a_csv_row_with_only_an_id_and_a_label_is_a_label(tmp_path):
    (path := tmp_path / "events.csv").write_text("id,a,y\n2,,ham\n1,1,\n2,2,\n1,,spam\n")
    feed(model := Recorder(), open_source(path, label="y", id="id"))
    assert model.taught == [(2, "ham"), (1, "spam")]


def test_no_depth_of_an_ignored_field_stops_the_run(tmp_path):
    with (path := tmp_path / "events.jsonl").open("w") as file:
        for depth in range(850, 1010):
            file.write(f'{{"id":{depth},"a":1,"z":{"[" * depth}{"]" * depth}}}\n')
            file.write(json.dumps({"id": depth, "y": "ham"}) + "\n")
    report = feed(Perceptron(ignore="z"), open_source(path, label="y", id="id"))
    assert report.labelled + report.rejected == 160


def test_with_a_state_events_outlast_the_input_and_the_downtime(tmp_path):
    path, state = write(tmp_path / "events.jsonl", [{"id": 1, "a": 1}]), tmp_path / "state"
    options = {"state": state, "late_labels": LateLabels(timeout=0.5, default="ham")}
    first = feed(Perceptron(), open_source(path, label="y", id="id"), **options)
    assert first.late_labels["waiting"] == 1
    time.sleep(0.6)
    append(path, jsonl([{"id": 1, "y": "spam"}]))
    assert feed(Perceptron(), open_source(path, label="y", id="id"), **options).classes == ["spam"]


def test_waiting_events_are_not_dropped_by_a_run_with_no_id(join, tmp_path):
    join([event(1)], model=Perceptron(), state=tmp_path / "state")
    other = open_source(write(tmp_path / "other.jsonl", []), label="y")
    with pytest.raises(StateError, match="wait for labels"):
        feed(Perceptron(), other, state=tmp_path / "state")


def test_a_restart_that_forgets_its_label_source_is_warned(join, tmp_path, caplog):
    join([event(1)], [label(1, "ham")], Perceptron(), state=tmp_path / "state")
    join([event(1)], None, Perceptron(), state=tmp_path / "state")
    assert "this run has none" in caplog.text


@pytest.mark.parametrize("default", [None, "ham"])
@pytest.mark.parametrize("apart", [False, True])
def test_stops_by_budget_and_by_signal_change_no_join(join, tmp_path, default, apart):
    events, labels = late(1000, 50)
    streams = (events, labels[::2]) if apart else (merged(events, labels[::2]), None)

    def run(name, limit, **options):
        options |= {"state": tmp_path / name, "predictions": tmp_path / f"{name}.out"}
        budget = Budget(max_mistakes=limit)
        report = join(*streams, Perceptron(), timeout=30, default=default, budget=budget, **options)
        return report, learned(join.model), lines(options["predictions"])

    run("parts", 1, stop=StopAfter(1))
    for limit in range(1, 100, 7):
        assert run("parts", limit)[0].mistakes == limit
    assert run("parts", 9999) == run("whole", 9999)
