"""Times, in the spellings that people and programs write."""

import datetime

import pytest

from stream_perceptron import AutoPerceptron, BadEvent
from stream_perceptron._events.event import Extractor
from stream_perceptron._events.fields import Fields
from stream_perceptron._events.times import to_ranges, to_seconds

MOMENT = datetime.datetime(2024, 3, 6, 14, 40, tzinfo=datetime.UTC).timestamp()
MIDNIGHT = MOMENT - MOMENT % 86400
IN_UTC = [
    "2024-03-06 14:40:00 UTC",
    "2024-03-06t14:40:00z",
    "2024-03-06 14:40:00 +0000",
    "2024-03-06 14:40:00.000000000 +0000 UTC",
    "2024-03-06T14:40:00Z[UTC]",
    "2024/03/06 14:40",
    "2024/3/6 2:40 PM",
    "06.03.2024 14:40:00",
    "6.3.2024, 14:40",
    "06/Mar/2024:14:40:00 +0000",
    "Wed, 06 Mar 2024 14:40:00 GMT",
    "March 6, 2024 2:40\u202fpm",
    "Wed Mar  6 14:40:00 UTC 2024",
    "Wed Mar 06 2024 14:40:00 GMT+0000 (Coordinated Universal Time)",
]


def time_of(*values, **more):
    extractor = Extractor(Fields(time="t"), needs_time=True, **more)
    return [extractor.extract({"t": value}).time for value in values]


@pytest.mark.parametrize("text", IN_UTC)
def test_a_spelling_with_one_reading_is_read_as_a_time_and_as_features(text):
    assert time_of(text) == [MOMENT]
    model = AutoPerceptron()
    model.learn_one({"t": text}, 1)
    assert list(model.weights) == ["t.hour=14", "t.weekday=Wed"]


@pytest.mark.parametrize(
    "value",
    [
        "2024-03-06T15:40+01:00[Europe/Paris]",
        "2024-03-06 09:40:00 -0500 EST",
        20240306144000,
        202403061440,
        MOMENT,
        int(MOMENT) * 10**3,
        f"{int(MOMENT) * 10**9}",
    ],
)
def test_zones_compact_times_and_counts_are_placed(value):
    assert time_of(value) == [MOMENT]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("03/06/2024 14:40", "datetime='t=PATTERN'"),
        ("2024-03-06 14:40:00 CST", "offset"),
        ("2024-03-06T14:40[Europe/Paris]", "offset"),
        ("2024/02/30", "not a time"),
        (1e30, "not a time"),
        ([1], "not a time"),
    ],
)
def test_a_time_with_several_readings_or_none_is_rejected_with_the_cause(value, cause):
    with pytest.raises(BadEvent, match=cause):
        time_of(value)


def test_eight_digits_are_a_date_unless_they_come_among_counts():
    assert time_of(20240306, "20240306", 20240306.0) == [MIDNIGHT] * 3
    assert time_of(20240299, 20240306) == [20240299, 20240306]
    assert time_of(20240306, patterns={"t": "s"}) == [20240306]
    assert to_seconds("20240306") == MIDNIGHT
    assert to_ranges("20240306..20240307") == [(MIDNIGHT, MIDNIGHT + 86400)]
    assert to_ranges("0..20240307") == [(0, 20240307)]
