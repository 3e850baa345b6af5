"""Missing marks, declared times and other readings, and the saved models that predate them."""

import copy
import datetime

import pandas as pd
import pytest

from stream_perceptron import AutoPerceptron, BadEvent, Perceptron, merge
from stream_perceptron._core.features.layout import SINCE_FORMAT_2
from stream_perceptron._core.features.values import ALSO_WORDS, SURE_MARKS
from tests.model.streams import MODELS, features, state, trained


def legacy(model):
    """As if a release had saved it."""
    saved = copy.deepcopy(model)._dump()
    saved["features"] = {k: v for k, v in saved["features"].items() if k not in SINCE_FORMAT_2}
    model._restore(saved)
    return model


def names(model, *values):
    return list(trained(model, [({"v": value}, i % 2) for i, value in enumerate(values)]).weights)


@pytest.mark.parametrize("role", [None, "numeric", "categorical", "text", "datetime", "vector"])
def test_a_sure_mark_is_missing_in_any_field_and_case(role):
    marks = [spell(mark) for mark in SURE_MARKS - {"?"} for spell in (str.lower, str.upper)]
    assert names(Perceptron(**({role: "v"} if role else {})), *marks) == []


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
@pytest.mark.parametrize("forget_after", [None, 50])
def test_a_mark_that_is_also_a_word_is_missing_among_numbers_even_if_it_comes_first(
    make, forget_after
):
    marks = [mark.upper() for mark in sorted(ALSO_WORDS)]
    model = make(forget_after=forget_after)
    assert names(model, *marks) == [f"v={mark}" for mark in marks]
    twin = copy.deepcopy(model)
    assert names(model, 3.5, *marks, 4) == names(twin, 3.5, *marks, 4) == ["v"]
    assert state(model) == state(twin)
    assert set(names(merge([model, twin]), "NA", "Oslo")) == {"v", "v=Oslo"}


def test_a_category_is_one_however_unicode_writes_it():
    assert names(Perceptron(), "Malm\u00f6", "Malmo\u0308") == ["v=Malmö"]


@pytest.mark.parametrize("phrase", ["សួស្តីពិភពលោក", "မင်္ဂလာပါကမ္ဘာ"])
def test_khmer_and_burmese_are_split_as_thai_is(phrase):
    pairs = {phrase[at : at + 2] for at in range(len(phrase) - 1)}
    assert set(names(Perceptron(text="v"), phrase)) == {f"v:{one}" for one in {*phrase, *pairs}}


def test_a_spark_vector_gives_a_feature_for_each_index():
    sparse = {"type": 0, "size": 9, "indices": [2, 7], "values": [1.5, 2.0]}
    dense = {"type": 1, "size": None, "indices": None, "values": [1.5, 2.0]}
    assert features({"v": sparse}) == {"v[2]": 1.5, "v[7]": 2}
    assert features({"v": {"indices": [7], "values": [2.0]}}) == {"v[7]": 2}
    assert features({"v": dense}) == {"v[0]": 1.5, "v[1]": 2}
    assert features({"v": {"type": 0, "values": [1.5], "other": 1}}).keys() > {"v.values[0]"}
    with pytest.raises(BadEvent, match="indices"):
        features({"v": sparse | {"indices": [2]}})


@pytest.mark.parametrize("version", ["2024.10.12", "1.2.2024", "order 2024 of May"])
def test_a_version_is_no_date(version):
    assert names(AutoPerceptron(), version) == [f"v={version}"]


@pytest.mark.parametrize(
    ("options", "value", "expected"),
    [
        ({}, "n/a", ["v=n/a"]),
        ({}, "Malmo\u0308", ["v=Malmo\u0308"]),
        ({}, "2024-03-06 14:40:31 UTC", ["v=2024-03-06 14:40:31 UTC"]),
        ({}, {"type": 1, "values": [2.0]}, ["v.type", "v.values[0]"]),
        ({"numeric": "v"}, "$ -", ["v=$ -"]),
        ({"numeric": "v"}, "\\N", ["v=\\N"]),
        ({"numeric": "v"}, "NA", []),
        ({"text": "v"}, "សួស្តី", ["v:សួស្តី"]),
    ],
)
def test_a_model_from_a_release_keeps_its_reading_for_good(options, value, expected):
    model = legacy(AutoPerceptron(**options))
    for each in copy.deepcopy(model), merge([model, AutoPerceptron(**options)]):
        assert names(each, value) == expected


@pytest.mark.parametrize("make", [Perceptron, AutoPerceptron, lambda **o: legacy(Perceptron(**o))])
@pytest.mark.parametrize(
    ("pattern", "value", "parts"),
    [
        (None, "2024-03-06T14:40:00+09:00", "14 Wed"),
        (None, "2024.03.06", "Wed"),
        (None, "2024-03-06 14:40:00 CST", "14 Wed"),
        (None, 1709736000123, "14 Wed"),
        (None, 20240306, "Wed"),
        ("s", 20240306, "06 Sun"),
        ("s", -1, "23 Wed"),
        ("excel", 45357.791666666, "19 Wed"),
        ("us", "1709736000000000", "14 Wed"),
        ("%d/%m/%Y", " 06/03/2024", "Wed"),
        ("%m/%d/%Y %I:%M %p", "06/03/2024 2:40 PM", "14 Mon"),
        ("%H:%M:%S.%f", "14:40:31.0", "14"),
        ("%d/%m/%Y", datetime.date(2024, 3, 6), "Wed"),
        ("%d/%m/%Y", pd.Timestamp("2024-03-06 14:40"), "14 Wed"),
        ("%d/%m/%Y", pd.NaT, ""),
        ("%d/%m/%Y", "NA", ""),
    ],
)
def test_a_declared_time_gives_its_hour_and_weekday(make, pattern, value, parts):
    found = names(make(datetime={"v": pattern}), value)
    assert " ".join(name.partition("=")[2] for name in found) == parts


def test_a_declared_time_that_does_not_fit_is_rejected_and_so_is_a_bad_pattern():
    with pytest.raises(BadEvent, match="'v' is '2024-03-06', not a time in the form '%d/%m/%Y'"):
        names(Perceptron(datetime="v=%d/%m/%Y"), "2024-03-06")
    for given in "v=dd/MM/yyyy", "v=%Q", "v=%d%d", "v=%Y", "v=%d/%m", ["v=s", "v=ms"]:
        with pytest.raises(ValueError, match="datetime"):
            Perceptron(datetime=given)
    with pytest.raises(ValueError, match="more than one"):
        Perceptron(datetime="v=s", numeric="v")


@pytest.mark.parametrize("role", ["text", "categorical", "vector"])
def test_a_role_may_be_added_for_a_field_that_the_model_has_never_seen(role):
    model = trained(Perceptron(), [({"old": {"a": 1}}, 1)])
    for seen in "old", "old.a":
        with pytest.raises(ValueError, match=f"has learned from '{seen}'"):
            model.mutate({role: seen})
    model.mutate({role: "v"})
    assert names(model, [1, 2])[1:] == names(Perceptron(**{role: "v"}), [1, 2])
    with pytest.raises(ValueError, match="has learned from 'v'"):
        model.mutate({role: None})


@pytest.mark.parametrize("spread", [lambda i: 100 + i % 50, lambda i: 1.3 ** (i * 7 % 50)])
def test_a_band_is_shown_as_the_range_of_the_values_in_it(spread):
    model = trained(AutoPerceptron(), [({"v": spread(i)}, i % 3 == 0) for i in range(600)])
    ranges = [model._vectorizer.band_range(f"@{band}:v") for band in range(8)]
    assert ranges[0][1] is ranges[7][2] is None
    assert [high for _, _, high in ranges[:-1]] == [low for _, low, _ in ranges[1:]]
    for band, (_, low, high) in enumerate(ranges[1:-1], 1):
        for value in (0.99 * low + 0.01 * high, 0.01 * low + 0.99 * high):
            assert f"@{band}:v" in [term[0] for term in model._terms({"v": value})]
    assert [model._vectorizer.band_range(name) for name in ("v", "@3:w", "@", 3)] == [None] * 4


@pytest.mark.parametrize("size", [100_001, 4_000_000])
def test_the_limit_on_features_in_one_event_holds_once_they_are_hashed(size):
    model = Perceptron(max_features=100)
    model.learn_one({"v": [1.0] * 100_000}, 1)
    model.learn_one({"w": ["a", "b"] * 150_000}, 1)
    with pytest.raises(BadEvent, match="100,000 features"):
        model.learn_one({"v": [1.0] * size}, 1)
