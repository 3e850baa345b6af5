"""What `AutoPerceptron` makes of fields for which nothing is declared."""

import datetime
import random

import pytest

from stream_perceptron import AutoPerceptron, Perceptron
from stream_perceptron._model import internals
from tests.model.streams import mistakes, trained

START = datetime.datetime(2024, 1, 1)


def names(value, make=AutoPerceptron, **options):
    return set(trained(make(**options), [({"at": value}, 0)]).weights)


@pytest.mark.parametrize(
    "value",
    [
        "2024-03-10T07:05:00Z",
        "2024-03-10 07:05",
        " 2024-03-10T07:05:00.123456789+05:30",
        "2024-03-10t07:59:60,5-0800",
        datetime.datetime(2024, 3, 10, 7, 5, tzinfo=datetime.UTC),
    ],
)
def test_time_gives_its_hour_and_weekday_as_written(value):
    assert names(value) == {"at.hour=07", "at.weekday=Sun"}


def test_date_gives_its_weekday_and_a_clock_time_its_hour():
    rng = random.Random(0)
    for day in map(datetime.date.fromordinal, rng.sample(range(1, 3_000_000), 200)):
        assert names(day) == {f"at.weekday={day:%a}"}
    assert names(datetime.time(23, 1)) == names("23:00:59.5") == {"at.hour=23"}


@pytest.mark.parametrize(
    "value",
    ["2024-13-10", "2024-03-10x", "2024-03-10T25:00", "1234-56-7890", "12:30", "10:11:12:13:14:15"],
)
def test_what_only_looks_like_a_time_stays_a_category(value):
    assert names(value) == {f"at={value}"}


def test_declared_roles_and_the_textbook_rules_leave_a_time_alone():
    value = "2024-03-10T07:05:00Z"
    assert names(value, categorical="at") == names(value, Perceptron) == {f"at={value}"}
    assert names(value, ignore="at.weekday") == {"at.hour=07"}


def test_label_that_follows_the_clock_is_learned_and_explained_by_the_time(caplog):
    rng = random.Random(0)
    times = [START + datetime.timedelta(seconds=rng.randrange(10**8)) for _ in range(3000)]
    events = [({"at": at.isoformat()}, at.hour < 6 or at.weekday() == 6) for at in times]
    model = trained(AutoPerceptron(), events[:2500])
    assert mistakes(model, events[2500:]) < 10
    assert len(model.weights) == 24 + 7
    x = events[0][0]
    effects = internals.effects_by_field(model, x)
    assert {(one.field, one.value) for one in effects} == {("at", x["at"]), (None, None)}
    assert model._vectorizer.unseen_fields(x) == []
    assert not caplog.messages
