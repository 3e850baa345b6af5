"""Seeded events for the tests that go through a broker."""

import json
import os
import random

KILLS = int(os.environ.get("KILLS", "20"))


def events(count, seed=0, noise=0.3):
    rng = random.Random(seed)
    made = []
    for _ in range(count):
        a, b, city = rng.gauss(0, 1), rng.gauss(5, 3), rng.choice(["Oslo", "Lima", "Pune"])
        score = a - (b - 5) / 3 + (city == "Oslo") + rng.gauss(0, noise)
        made.append({"a": a, "b": b, "city": city, "y": "spam" if score > 0 else "ham"})
    return made


def with_bad_records(records, every=97):
    return [b"{broken" if i % every == every - 1 else record for i, record in enumerate(records)]


def with_ids(records):
    return [record | {"id": f"e{i}"} for i, record in enumerate(records)]


def without_labels(records):
    return [{name: value for name, value in record.items() if name != "y"} for record in records]


def labels_of(records):
    return [{"id": record["id"], "y": record["y"]} for record in records]


def ids_of(records):
    return [record["id"] for record in records]


def written(broker, topic):
    return [json.loads(value) for value in broker.consume(topic)]


def error_on(model, held_out):
    answers = map(model.predict_one, without_labels(held_out))
    return sum(a != event["y"] for a, event in zip(answers, held_out, strict=True)) / len(held_out)
