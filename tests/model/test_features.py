import ast
import copy
import datetime
import decimal
import enum
import fractions
import math
import os
import pickle
import random
import subprocess
import sys
import types

import numpy as np
import pandas as pd
import pytest

from stream_perceptron import AutoPerceptron, BadEvent, Perceptron, rules
from tests.model.streams import blobs, features, mistakes, state, trained

Colour = enum.Enum("Colour", "RED")
SCALED = {"auto": AutoPerceptron, "pa": lambda: Perceptron(rules.PassiveAggressive(), scale=True)}
every_scaled_model = pytest.mark.parametrize("make", SCALED.values(), ids=SCALED)


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        ({"a": 3.5, "n": 2, "yes": True, "no": False}, {"a": 3.5, "n": 2, "yes": 1, "no": 0}),
        ({"city": " Oslo "}, {"city=Oslo": 1}),
        ({"country": "NA", "zip": "0150"}, {"country=NA": 1, "zip=0150": 1}),
        ({"user": {"age": 3, "home": {"city": "Oslo"}}}, {"user.age": 3, "user.home.city=Oslo": 1}),
        ({"tags": ["a", "b", "a"]}, {"tags=a": 2, "tags=b": 1}),
        ({"tags": {"a"}, "c": [Colour.RED]}, {"tags=a": 1, "c=Colour.RED": 1}),
        ({"v": [0.1, None, 0.2]}, {"v[0]": 0.1, "v[2]": 0.2}),
        ({"m": np.array([[1, 2]])}, {"m[0][0]": 1, "m[0][1]": 2}),
        ({"cart": [{"n": 1}, types.MappingProxyType({"n": 2})]}, {"cart.n": 3}),
        ({"a.b": 1.0, "a": {"b": 2.0}}, {"a.b": 3}),
        ({7: 1.0, np.int64(-2): 2, "007": 3.0}, {7: 1, -2: 2, "007": 3}),
        ({True: 1.0, "1": 2.0, "": 3.0, "\0": 4.0}, {"True": 1, "1": 2, "": 3, "\0": 4}),
        ({"a": np.float32(0.5), "b": np.True_, "c": np.str_("x")}, {"a": 0.5, "b": 1, "c=x": 1}),
        ({"a": decimal.Decimal("0.5"), "b": fractions.Fraction(1, 4)}, {"a": 0.5, "b": 0.25}),
        ({"on": datetime.date(2020, 1, 2)}, {"on=2020-01-02": 1}),
        ({"for": datetime.timedelta(minutes=1)}, {"for": 60}),
        ({"bias": 2.0}, {"bias": 2}),
        (pd.Series({"a": 1.0, "b": "x"}), {"a": 1, "b=x": 1}),
    ],
)
def test_values_become_named_features(x, expected):
    assert features(x) == expected


@pytest.mark.parametrize("role", [{}, {"categorical": "a"}])
@pytest.mark.parametrize(
    "value", [None, math.nan, np.float32("nan"), pd.NA, pd.NaT, "", " ", "?", [], {}], ids=repr
)
def test_missing_value_gives_no_feature(value, role):
    assert features({"a": value, "b": 1.0}, **role) == {"b": 1}


def test_strings_in_a_number_field_are_missing_or_numbers(caplog):
    model = Perceptron(init={"amount": 2.0})
    for missing in ["?", "NA", "n/a", "NaN", "null"]:
        model.learn_one({"amount": missing}, 1)
    assert model.weights == {"amount": 2}
    assert model.score_one({"amount": " 3.5"}) == 7
    assert not caplog.messages


def test_text_in_a_number_field_is_a_category_with_one_warning(caplog):
    model = trained(Perceptron(), [({"amount": value}, 0) for value in (1.0, "lots", "few")])
    assert list(model.weights) == ["amount", "amount=lots", "amount=few"]
    (warning,) = caplog.messages
    assert "'amount'" in warning


@pytest.mark.parametrize(
    ("text", "number"),
    [
        *[("1.5", 1.5), (" -3 ", -3), ("1e3", 1000), ("0150", 150), ("−2", -2), (".5%", 0.5)],
        *[("$67,349", 67349), ("15%", 15), ("15 %", 15), ("1,250.50", 1250.5), ("12 €", 12)],
        *[("-$5", -5), ("$-5", -5), ("($1,200)", -1200), ("$(3)", -3), ("17-", -17)],
        *[("1\u202f234", 1234), ("1 234 567", 1234567), ("1'234.5", 1234.5)],
        *[("₹1,23,456", 123456), ("US$ 9", 9), ("£0.99", 0.99)],
    ],
)
def test_numeric_field_reads_numbers_as_people_write_them(text, number, caplog):
    assert features({"a": text, "b": {"c": [text]}}, numeric=["a", "b"]) == {
        "a": number,
        "b.c[0]": number,
    }
    assert not caplog.messages


@pytest.mark.parametrize(
    "text", ["1,5", "0,250", "1.234,56", "1,2345", "12,34", "(5", "-5-", "$", "5 kg", "3-4", "1 2"]
)
def test_numeric_field_never_guesses_at_an_unclear_number(text, caplog):
    assert features({"a": text}, numeric="a") == {f"a={text}": 1}
    (warning,) = caplog.messages
    assert repr(text) in warning


def test_numeric_field_takes_gaps_and_plain_numbers():
    x = {"a": "N/A", "b": "", "c": 3, "d": "nan"}
    assert features(x, numeric=list(x)) == {"c": 3}


@pytest.mark.parametrize(
    "values", [["0", "1"], ["NA", "1.5", "-2"], ["$67,349", "$5"], ["1%", "2%"]]
)
def test_numbers_written_as_text_bring_one_warning_however_few(values, caplog):
    events = [({"a": value}, 0) for value in [*values, *values, "77"]]
    for role in ("numeric", "categorical", "text"):
        trained(Perceptron(**{role: "a"}), events)
    assert not caplog.messages
    trained(AutoPerceptron(), events)
    (warning,) = caplog.messages
    assert "numeric='a'" in warning


@pytest.mark.parametrize("values", [["0150", "0151"], ["small", "2", "3"], ["1.0"]])
def test_codes_and_constants_are_not_taken_for_numbers(values, caplog):
    trained(Perceptron(), [({"a": value}, 0) for value in values * 2])
    assert not caplog.messages


def test_prose_brings_advice_to_split_it_and_none_to_ignore_it(caplog):
    trained(Perceptron(), [({"body": f"see you there at {i} or so"}, 0) for i in range(3000)])
    (warning,) = caplog.messages
    assert "text='body'" in warning


def test_category_of_many_values_that_repeat_brings_no_advice(caplog):
    rng = random.Random(0)
    trained(Perceptron(), [({"user": f"u{rng.randrange(20_000)}"}, 0) for _ in range(10_000)])
    assert not caplog.messages


def test_text_cut_inside_an_emoji_is_learned_without_that_half():
    x = {"t": "win\ud83d", "c": "a\ud83d", "\udc00": 2}
    assert features(x, text="t") == {"t:win": 1, "c=a\ufffd": 1, "\ufffd": 2}


def test_ascii_text_is_split_as_other_text_is():
    rng = random.Random(0)
    for _ in range(300):
        text = "".join(rng.choices([*map(chr, range(128)), *"aB1 " * 20], k=30))
        assert features({"t": f"{text} é"}, text="t") == features({"t": text}, text="t") | {
            "t:é": 1
        }


def test_fields_past_the_cache_are_read_as_those_in_it():
    model = Perceptron(init={f"k{i}": i for i in range(10_000)}, categorical="late")
    x = {f"k{i}": 1 for i in range(10_000)}
    assert model.score_one(x) == model.score_one(x) == sum(range(10_000))
    assert model.score_one({"k9999": "2", "late": 1}) == 2 * 9999


def test_categorical_numbers_are_spelled_as_in_a_file():
    x = {"zip": [150, 150.0, "150", 1.5, True], "user": {"plan": 2, "age": 30}}
    expected = {"zip=150": 3, "zip=1.5": 1, "zip=true": 1, "user.plan=2": 1, "user.age": 30}
    assert features(x, categorical=["zip", "user.plan"]) == expected


def test_ignored_fields_are_not_even_checked():
    x = {"id": object(), "meta": {"a": math.inf}, "user": {"id": 1, "age": 2}, 3: 1.0}
    assert features(x, ignore=["id", "meta", "user.id", 3]) == {"user.age": 2}


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Win WIN $$$", {"win", "$"}),
        ("ok🎉", {"ok", "🎉"}),
        ("免费奖", {"免", "费", "奖", "免费", "费奖"}),
        ("Cafe\u0301", {"café"}),
        (["one", "two"], {"one", "two"}),
    ],
)
def test_text_gives_useful_tokens(text, tokens):
    assert features({"t": text}, text="t").keys() >= {f"t:{token}" for token in tokens}


@pytest.mark.parametrize("text", [None, math.nan, "", " \n"])
def test_missing_text_gives_no_feature(text):
    assert features({"t": text}, text="t") == {}


@pytest.mark.parametrize("letter", ["x", "é", "語", "🎉"])
def test_long_names_are_cut_between_characters_and_stay_distinct(letter):
    names = features(
        {"k": ["." * shift + letter * 500 + end for shift in range(4) for end in "ab"]}
    )
    assert len(names) == 8
    assert all(len(name.encode()) <= 130 and "\ufffd" not in name for name in names)


def nested(depth, key, leaf):
    for _ in range(depth):
        leaf = {key: leaf}
    return leaf


def test_deepest_event_with_the_longest_names_is_named_in_full():
    key = "k" * 128
    assert features(nested(32, key, "v" * 128)) == {".".join([key] * 32) + "=" + "v" * 128: 1}
    with pytest.raises(BadEvent, match="more than 32 deep"):
        features(nested(33, key, 1.0))


@pytest.mark.parametrize("make", [Perceptron, AutoPerceptron])
def test_event_may_have_100_000_features_and_no_more(make):
    model = trained(make(), [({"v": [1.0] * 100_000}, 0)])
    assert "v[99999]" in model.weights
    with pytest.raises(BadEvent, match="more than 100,000 features"):
        model.learn_one({"v": [1.0] * 100_001}, 0)


def test_keys_that_change_place_and_type_keep_their_own_weights():
    rng = random.Random(0)
    weights = {"a": 1.0, "b": 10.0, "c": 100.0}
    model = Perceptron(init=weights)
    for _ in range(200):
        keys = rng.sample(list(weights), rng.randint(1, 3))
        x = {key: rng.choice([2.0, 3, None]) for key in keys}
        assert model.score_one(x) == sum(weights[key] * (x[key] or 0) for key in x)


@pytest.mark.parametrize("linear", [True, False])
def test_unique_ids_level_off_and_one_warning_names_the_field(caplog, linear):
    def size():
        # The association units fill a table of a fixed size, which is counted whole from the start.
        return len(pickle.dumps(model)) if linear else model._facts()["memory"]

    events = [(x | {"id": f"u{i}"}, y) for i, (x, y) in enumerate(blobs(12_000))]
    model = trained(AutoPerceptron(linear=linear, max_features=400), events[:4000])
    early = size()
    assert mistakes(model, events[4000:]) < 0.05 * 8000
    assert size() < early * 1.01
    (warning,) = [message for message in caplog.messages if "ignore=" in message]
    assert "'id'" in warning
    assert sum("hashed" in message for message in caplog.messages) == 1


def test_ids_are_reported_long_before_hashing_and_true_categories_never(caplog):
    trained(Perceptron(), [({"id": f"u{i}", "city": f"c{i % 500}"}, 0) for i in range(25_000)])
    (warning,) = caplog.messages
    assert "'id' has had 2000 different values" in warning


def test_features_past_the_limit_share_slots_and_are_still_learned():
    events = [({"first": 0.0}, 0), *blobs(300)]
    hashed, named = trained(Perceptron(max_features=1), events), trained(Perceptron(), events)
    assert [name[0] for name in hashed.weights] == ["f", "#", "#"]
    assert list(hashed.weights.values()) == list(named.weights.values())


def test_hashed_slots_and_random_starts_are_the_same_in_every_process():
    program = """
from stream_perceptron import Perceptron
model = Perceptron(init="uniform", seed=5, max_features=1)
model.learn_one({"first": 1.0, "city": "Oslo", "a rather longer name": 1.0}, 0, 0)
print(model.weights)
"""
    for seed in "12":
        env = os.environ | {"PYTHONHASHSEED": seed}
        output = subprocess.check_output([sys.executable, "-c", program], env=env, text=True)
        # Saved models rely on these very numbers.
        assert ast.literal_eval(output) == {
            "first": 0.9318355365792603,
            "#1": 0.5234645081203169,
            "#28": -0.23702373420745326,
        }


@pytest.mark.parametrize("at", [0, 1, 3, 20, 1000])
@every_scaled_model
def test_one_huge_value_is_forgotten_within_a_few_hundred_events(make, at):
    events = blobs(at + 1300)
    spoiled = [*events[:at], (events[at][0] | {"a": 1e9}, events[at][1]), *events[at + 1 :]]
    clean, hit = (trained(make(), stream[: at + 300]) for stream in (events, spoiled))
    assert mistakes(hit, events[at + 300 :]) <= mistakes(clean, events[at + 300 :]) + 20


@every_scaled_model
def test_epoch_timestamp_does_little_harm(make):
    events = blobs(2000)
    stamped = [(x | {"time": 1.7e9 + 60 * i}, y) for i, (x, y) in enumerate(events)]
    assert mistakes(make(), stamped) <= mistakes(make(), events) + 40


@every_scaled_model
def test_wild_units_do_little_harm(make):
    events = blobs(2000)
    wild = [({"a": 1e-6 * x["a"], "b": 1e6 * x["b"] + 1e8}, y) for x, y in events]
    assert mistakes(make(), wild) <= mistakes(make(), events) + 40


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
@every_scaled_model
def test_sparse_indicator_stays_informative_when_scaled(make, share):
    rng = random.Random(0)
    labels = [rng.random() < share for _ in range(1000)]
    assert mistakes(make(), [({"c=US": 1} if y else {}, y) for y in labels]) < 20


@pytest.mark.parametrize(
    "change",
    [
        lambda x, model: x.update(a=7.0),
        lambda x, model: x.update(new="word"),
        lambda x, model: x.pop("a"),
        lambda x, model: x.update(b=x.pop("a")),
        lambda x, model: x.get("tags", []).append("late"),
        lambda x, model: model.predict_one({"other": 1}),
        lambda x, model: model.learn_one(x, 1),
        lambda x, model: model.mutate({"ignore": "a"}),
        lambda x, model: pickle.dumps(model),
    ],
)
@pytest.mark.parametrize("more", [{}, {"tags": ["early"]}])
def test_event_is_learned_as_it_is_then_whatever_came_since_its_prediction(change, more):
    asked, unasked = AutoPerceptron(), AutoPerceptron()
    for model in (asked, unasked):
        for i in range(4):
            x = {"a": i + 0.5, "city": f"c{i}", **copy.deepcopy(more)}
            if model is asked:
                model.predict_one(x)
            change(x, model)
            model.learn_one(x, i % 2)
    assert state(asked) == state(unasked)


def test_event_that_is_an_objects_dict_is_learned_as_it_is_after_an_attribute_changed():
    asked, unasked, order = Perceptron(), Perceptron(), types.SimpleNamespace(a=0.0)
    for i in range(200):  # often enough for Python to specialise the assignment
        asked.predict_one(vars(order))
        order.a = i + 0.5
        asked.learn_one(vars(order), i % 2)
        unasked.learn_one({"a": i + 0.5}, i % 2)
    assert state(asked) == state(unasked)


def test_categories_and_tokens_that_differ_in_any_one_byte_keep_their_own_weights():
    words = [
        ("a" * size)[:at] + "b" + "a" * (size - at - 1)
        for size in range(1, 28)
        for at in range(size)
    ]
    model = Perceptron(rules.PassiveAggressive(), text="body", fit_bias=False, classes=(0, 1))
    for field, mark in (("city", "="), ("town", "="), ("body", ":")):
        for i, word in enumerate(words * 3):
            model.learn_one({field: word}, 1, w=(1 + i % len(words)) / 10_000)
        weights = model.weights
        scores = [model.score_one({field: word}) for word in words]
        assert scores == [weights[f"{field}{mark}{word}"] for word in words]
        assert len(set(scores)) == len(words)
