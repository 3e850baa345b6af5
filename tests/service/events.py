"""Synthetic streams, and ways to look at what a run left behind."""

import json
import random
import threading

from stream_perceptron._state.envelope import pack
from stream_perceptron._state.model import dump_model
from tests.support.cli import jsonl
from tests.support.states import read_body


def events(count, seed=0, noise=0.3):
    """Labelled events with an id, a time, numbers and categories."""
    rng = random.Random(seed)
    made = []
    for number in range(count):
        a, b = round(rng.gauss(0, 1), 3), round(rng.gauss(50, 20), 1)
        is_spam = a + (b - 50) / 20 + rng.gauss(0, noise) > 0
        event = {"id": f"e{number}", "t": 1_700_000_000 + number, "a": a, "b": b}
        made.append(event | {"city": f"c{rng.randrange(40)}", "y": "spam" if is_spam else "ham"})
    return made


def only(records, *fields):
    return [{field: record[field] for field in fields} for record in records]


def plain(count, **options):
    return only(events(count, **options), "a", "b", "city", "y")


def late(count, longest_delay, seed=0):
    """Events without labels, and their labels in the order in which they come."""
    rng, whole = random.Random(seed), events(count, seed)
    labels = [e | {"t": e["t"] + rng.randrange(longest_delay)} for e in only(whole, "id", "t", "y")]
    return only(whole, "id", "t", "a", "b", "city"), sorted(labels, key=lambda label: label["t"])


def write(path, records):
    path.write_text(jsonl(records))
    return path


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def learned(model):
    """Every bit of the model: weights, scaler, calibration and counts."""
    return bytes(pack(dump_model(model)))


def write_stamp(path):
    """Changes whenever the file is written."""
    return (status := path.stat()).st_mtime_ns + status.st_size if path.exists() else 0


def saved_events(path):
    return read_body(path)["run"]["tally"]["counts"]["events"] if path.exists() else 0


class StopAfter(threading.Event):
    """A signal that comes after that many turns of the loop."""

    def __init__(self, turns):
        super().__init__()
        self.turns = turns

    def is_set(self):
        self.turns -= 1
        return self.turns <= 0
