"""The features that an entity's past gives, against sums written out in full."""

import math
import random

import msgspec
import pytest

from stream_perceptron import AutoPerceptron, BadEvent, Perceptron
from stream_perceptron._entities import Entities, SavedEntities, unite

HOUR, DAY = 3600, 86400
SPANS = {"1h": HOUR, "1d": DAY}


def cards(model=None, fields="card"):
    return Entities(fields, SPANS.values(), model or Perceptron())


def copy_of(entities):
    saved = msgspec.msgpack.decode(msgspec.msgpack.encode(entities.dump()), type=SavedEntities)
    copy = Entities(entities.fields, entities.spans, entities.model)
    copy.restore(saved)
    return copy


def weighted_mean(pairs):
    return sum(weight * value for weight, value in pairs) / sum(weight for weight, _ in pairs)


def test_features_equal_the_sums_over_the_past_in_any_order_and_after_corrections():
    rng, entities, past = random.Random(0), cards(), []
    for _ in range(200):
        at, amount, label = rng.uniform(0, DAY), rng.expovariate(0.1), rng.choice("abc")
        trace = entities.add_event({"card": 7, "amount": amount}, at)
        entities.add_event({"card": 8, "amount": 1e6}, at)
        entities.add_label(entities.add_label(trace, rng.choice("abc")), label)
        past.append((at, amount, label))
    now = DAY + 60
    wanted = {"amount": 60, "days since card's last event": (now - max(past)[0]) / DAY}
    means = {}
    for name, span in SPANS.items():
        weighed = [(math.exp((at - now) / span), amount, y) for at, amount, y in past]
        wanted[f"card's events in {name}"] = count = sum(weight for weight, *_ in weighed)
        for label in "abc":
            share = sum(weight for weight, _, y in weighed if y == label) / (count + 1)
            wanted[f"card's share of {label} in {name}"] = share
        means[name] = weighted_mean([(weight, amount) for weight, amount, _ in weighed])
    usual = means["1d"]
    variance = weighted_mean([(weight, (amount - usual) ** 2) for weight, amount, _ in weighed])
    wanted |= {
        "card's usual amount": usual,
        "amount / card's usual": 60 / usual,
        "card's amount in 1h / usual": means["1h"] / usual,
        "amount in deviations from card's usual": (60 - usual) / math.sqrt(variance),
    }
    features = entities.describe({"card": "7", "amount": 60}, now)
    assert {k: v for k, v in features.items() if "run of" not in k} == pytest.approx(wanted)


def test_a_run_of_a_class_begins_with_its_earliest_event_and_ends_with_a_pause():
    entities = cards()
    for _ in range(20):
        entities.add_label(entities.add_event({"card": 2}, 0), "ok")
    hours = (1, 2, 3, 30)
    traces = {hour: entities.add_event({"card": 1}, hour * HOUR) for hour in hours}

    def began(hour, label):
        traces[hour] = entities.add_label(traces[hour], label)
        features = entities.describe({"card": 1}, 31 * HOUR)
        days = features.get("days since card's run of fraud began")
        return days and round(31 - 24 * days, 9)

    assert [began(1, "fraud"), began(1, "ok")] == [1, None]
    assert [began(hour, "fraud") for hour in (3, 2, 30, 1)] == [3, 2, 30, 30]


def test_describing_changes_neither_the_entities_nor_the_event():
    entities = cards(fields="buyer.card")
    entities.add_event({"buyer": {"card": 1, "age": 30}}, 0)
    before, event = bytes(entities.dump().rows), {"buyer": {"card": 1, "age": 60}, "new": "x"}
    answers = [entities.describe(event, None) for _ in range(2)]
    assert answers[0] == answers[1]
    assert answers[0]["buyer"] == {"age": 60}
    assert answers[0]["buyer.age / buyer.card's usual"] == 2
    assert event == {"buyer": {"card": 1, "age": 60}, "new": "x"}
    assert bytes(entities.dump().rows) == before


def test_a_category_is_new_unless_it_is_among_the_entitys_last_eight():
    entities = cards(fields=["card", "shop"])
    for city in ["Oslo", *"abcdefg", "Oslo", "h"]:
        entities.add_event({"card": 1, "shop": 1, "city": city}, 0)
    is_new = lambda city: entities.describe({"card": 1, "city": city}, 0)["city is new to card"]  # noqa: E731
    assert [is_new(city) for city in ("Oslo", "b", "a", "Lima")] == [0, 0, 1, 1]
    shops = [entities.describe({"card": 1, "shop": n}, 0)["shop is new to card"] for n in (1, 2)]
    assert shops == [0, 1]


def test_the_models_roles_apply():
    model = AutoPerceptron(ignore="a", categorical=("zip", "card"), numeric="price", text="note")
    entities, event = cards(model), {"card": 1, "a": 1, "zip": 150, "price": "$5", "note": "hi"}
    entities.add_event(event, 0)
    features = entities.describe(event, 0)
    assert entities.dump().columns == [
        ("number", "price"),
        ("category", "zip"),
    ]
    assert (features["card"], features["card's usual price"]) == (1, 5)


@pytest.mark.parametrize(
    "missing", [{}, *({"card": mark} for mark in (None, " ", math.nan, "NULL", "n/a"))]
)
def test_a_missing_entity_gives_no_features_and_is_not_remembered(missing):
    entities = cards()
    entities.add_label(entities.add_event(missing | {"amount": 1}, 0), "fraud")
    assert (entities.describe(missing | {"amount": 1}, 0), len(entities)) == ({"amount": 1}, 0)


def test_an_entity_of_several_values_is_a_bad_event():
    with pytest.raises(BadEvent, match="the entity 'card' is \\[1, 2\\], not one value"):
        cards().describe({"card": [1, 2]}, 0)


def test_the_common_class_has_no_share_whichever_came_first():
    entities = cards()
    for label in ["fraud", *["ok"] * 9]:
        entities.add_label(entities.add_event({"card": 1}, 0), label)
    shares = {k: v for k, v in entities.describe({"card": 1}, 0).items() if "share" in k}
    assert shares == {f"card's share of fraud in {span}": 1 / 11 for span in SPANS}


def test_an_entity_keeps_its_commonest_classes_of_many():
    entities = cards()
    for label in range(60):
        for y in ("a", "b", label):
            entities.add_label(entities.add_event({"card": 1}, 0), y)
    features = entities.describe({"card": 1}, 0)
    assert features["card's share of a in 1d"] == features["card's share of b in 1d"] == 60 / 181


def test_an_entity_recovers_from_a_time_far_ahead(caplog):
    entities = cards()
    for at in (0, 1000 * DAY, 10, 20, 30):
        entities.add_event({"card": 1}, at)
    assert entities.describe({"card": 1}, 45)["days since card's last event"] == 15 / DAY
    assert caplog.text.count("sort a history by time") == 1


def test_a_very_busy_entity_takes_one_row_and_is_counted_exactly():
    entities = Entities("card", [30 * DAY], Perceptron())
    for n in range(50_000):
        entities.add_event({"card": 1}, 1.7e9 + n / 1000)
    step = math.exp(-0.001 / (30 * DAY))
    count = entities.describe({"card": 1}, None)["card's events in 30d"]
    assert (count, len(entities)) == (pytest.approx((1 - step**50_000) / (1 - step), rel=1e-6), 1)


def test_the_stalest_go_first_and_a_copy_drops_the_same(caplog):
    model = Perceptron(max_memory=2**20)
    whole = resumed = cards(model)
    for n in range(30_000):
        if n % 7001 == 1:
            resumed = copy_of(resumed)
        late_field = {"amount": n} if n > 20_000 else {}
        for entities in {id(each): each for each in (whole, resumed)}.values():
            entities.add_event({"card": "regular" if n % 1000 == 0 else n} | late_field, n // 10)
        assert whole.nbytes <= 2**20
    assert bytes(whole.dump().rows) == bytes(resumed.dump().rows)
    assert len(whole) + whole.evicted == 30_000 - 29
    counts = [
        whole.describe({"card": c}, None)["card's events in 1d"] for c in (1, 29_999, "regular")
    ]
    assert counts == [0, 1, pytest.approx(30, rel=0.02)]
    assert "the stalest are forgotten" in caplog.text


@pytest.mark.parametrize("spans", [[], [0], [-1], [math.inf], [math.nan], range(1, 10)])
def test_bad_spans_are_refused(spans):
    with pytest.raises(ValueError, match="entity_spans"):
        Entities("card", spans, Perceptron())


def test_partitions_that_met_fields_and_classes_in_other_orders_are_united_exactly():
    rng, single, workers = random.Random(1), cards(), [cards(), cards()]
    traces = []
    for at in range(400):
        card = at % 8
        fields = [("amount", rng.random()), ("city", rng.choice("xyz")), ("fee", rng.random())]
        event = dict(fields if card % 2 else fields[::-1], card=card)
        label, worker = "abc"[(at + at // 8) % 3], workers[card % 2]
        worker.partition = card % 4
        single.add_label(single.add_event(event, at), label)
        traces.append(worker.add_label(worker.add_event(event, at), label))
    heir = cards()
    heir.restore(unite([workers[number % 2].dump().of_partition(number) for number in (3, 0, 1)]))
    assert len(heir) == 6
    for entities in (heir, single):
        for trace in traces[-8:]:
            entities.add_label(trace, "d")
    for card in (0, 1, 3, 4, 5, 7):
        question = {"card": card, "amount": 1, "fee": 2, "city": "x"}
        assert heir.describe(question, 500) == single.describe(question, 500)
