"""A few records with a wrong time must cost no label, and a true pause must still be followed."""

import pytest

from stream_perceptron import Perceptron
from tests.labels.joining import event, label, merged

HOURS = 9 * 3600


def stream(gap):
    events = [event(n, gap * n) for n in range(300)]
    return events, [label(n, "spam", gap * (n + 5.5)) for n in range(0, 300, 3)]


def with_strays(records, places):
    return [r | {"t": r["t"] + HOURS} if i in places else r for i, r in enumerate(records)]


@pytest.mark.parametrize("gap", [0.1, 60, 600])
@pytest.mark.parametrize("places", [[0], [100], [103], [100, 101], [50, 150, 250]])
def test_stray_times_in_one_stream_change_nothing(join, tmp_path, gap, places):
    records, options = merged(*stream(gap)), {"default": "ham", "timeout": 20 * gap}
    clean = join(records, model=Perceptron(), state=tmp_path / "a", **options)
    stray = join(with_strays(records, places), model=Perceptron(), state=tmp_path / "b", **options)
    assert (stray.labelled, stray.late_labels) == (clean.labelled, clean.late_labels)


@pytest.mark.parametrize("place", [1, 2, 5, 8, 9])
def test_a_stray_time_before_the_pace_is_known_costs_only_what_waited(join, tmp_path, place):
    records, options = merged(*stream(1)), {"default": "ham", "timeout": 20}
    clean = join(records, model=Perceptron(), state=tmp_path / "a", **options)
    stray = join(with_strays(records, [place]), model=Perceptron(), state=tmp_path / "b", **options)
    assert stray.labelled == clean.labelled
    assert stray.late_labels["joined"] >= clean.late_labels["joined"] - 3


@pytest.mark.parametrize("in_labels", [False, True])
@pytest.mark.parametrize("place", [0, 50])
def test_a_stray_time_holds_up_neither_of_two_sources(join, in_labels, place, caplog):
    events, labels = stream(60)
    events, labels = (
        with_strays(events, [place] * (not in_labels)),
        with_strays(labels, [place] * in_labels),
    )
    join(events, labels, default="ham", timeout=1200)
    assert join.outcomes == {"joined": 100, "expired": 200}
    assert "dated far ahead" in caplog.text or in_labels


def test_a_stray_time_that_ends_one_run_is_found_out_in_the_next(join, tmp_path):
    records = with_strays(merged(*stream(1)), [100])
    options = {"default": "ham", "timeout": 20, "state": tmp_path / "state"}
    join(records[:101], model=Perceptron(), **options)
    join(records, model=Perceptron(), **options)
    assert (join.outcomes["joined"], join.outcomes["waiting"] < 25) == (100, True)


def test_a_quiet_night_is_followed(join, tmp_path):
    records = [event(n, n + HOURS * (n >= 100)) for n in range(105)]
    join(records, model=Perceptron(), timeout=600, state=tmp_path / "state")
    assert join.outcomes == {"expired": 100, "waiting": 5}
