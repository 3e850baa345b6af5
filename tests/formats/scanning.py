"""Random JSON records, and the check that the scanner reads them as msgspec does."""

import json
import threading
from types import SimpleNamespace

import msgspec

from stream_perceptron import AutoPerceptron, BadEvent, Perceptron, rules
from stream_perceptron._events.event import Event, Extractor
from stream_perceptron._events.fields import Fields
from stream_perceptron.connectors._formats.json import JsonScanner
from stream_perceptron.connectors._formats.jsonl import JsonLines
from stream_perceptron.connectors._formats.text import LazyEvents, Lines, ScanAhead
from tests.model.streams import state

FIELDS = Fields(label="y", weight="w", id="id", time="at", compare="vs")
KEYS = ["a", "b", "c", "t", "u", "a.b", "a[0]", "c=x", "é", "", "k" * 140, "y", "w", "id", "at"]
KEYS += ["vs"]
STRINGS = ["x", " x\n", "", "?", "NA", "3.5", "$1,200", "Win $$$ 007", 'say "hi"\\/', "\0\x1f\x7f"]
STRINGS += ["café 語 🎉", "\u00a0y\u2003", "2024-03-10T07:05:00Z", "long " * 40, "a:b,{c}"]
NUMBERS = [0, 1, -7, 150, 2**53 + 1, -(10**17), 0.0, -0.0, 150.0, 1e-7, 1e22, 1e101, True, False]
ROLES = ["text", "categorical", "numeric", "ignore"]


def random_value(rng, depth):
    kind = rng.random()
    if kind < 0.12 and depth < 3:
        return random_object(rng, depth + 1)
    if kind < 0.24 and depth < 3:
        return [random_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    if kind < 0.55:
        return rng.choice([*STRINGS, None])
    return rng.choice([rng.choice(NUMBERS), rng.gauss(0, 9), round(rng.gauss(0, 9), 3)])


def random_object(rng, depth=0):
    return {key: random_value(rng, depth) for key in rng.sample(KEYS, rng.randrange(5))}


def random_records(rng, count):
    """Mostly with the keys of the record before, and spaced and escaped in several ways."""
    document = {}
    for _ in range(count):
        if rng.random() < 0.4:
            document = random_object(rng)
        document = document | {key: random_value(rng, 1) for key in list(document)[:2]}
        style = rng.choice([{}, {"separators": (",", ":")}, {"separators": (" ,\t", "\r\n: ")}])
        text = json.dumps(document, ensure_ascii=rng.random() < 0.3, **style)
        yield (rng.choice(["", " "]) + text + rng.choice(["", "\n"])).encode()


def random_model(rng):
    paths = rng.sample(["a", "b", "c", "t", "u", "u.a", "a.b", "b[1]", "t.t"], 4)
    options = dict(zip(ROLES, paths, strict=True))
    options |= rng.choice([{}, {"cross": [("a", "c")]}, {"max_features": 9}, {"forget_after": 4}])
    if rng.random() < 0.3:
        return AutoPerceptron(**options)
    return Perceptron(rules.PassiveAggressive(), **options)


def outcome(model, features, label):
    try:
        score = model.score_one(features)
        model.learn_one(features, label)
    except BadEvent as error:
        return str(error), error.reason
    return repr(score)


def parts(event):
    return repr([event.label, event.weight, event.id, event.time, event.compared])


def json_scanner():
    return JsonScanner(Extractor(FIELDS), JsonLines("test", FIELDS))


def scanned_one_by_one(records):
    scanner = json_scanner()
    return [(record, scanner.scan(record)) for record in records]


def scanned_ahead(records, ahead=None):
    """As the lines of one chunk, after enough others to be worth a thread."""
    filler = b'{"a":"%s"}\n' % (b"x" * 1000) * 70
    lines = Lines(b"", filler + b"\n".join(records) + b"\n")
    ahead = ahead or ScanAhead(json_scanner())
    ready = ahead.start(lines)
    for thread in threading.enumerate():
        if thread.name == "scan":
            thread.join()
    unchecked = SimpleNamespace(extract=None, checks_parts=False)
    events = LazyEvents(lines, ready, None, lambda record: None, unchecked).all()
    return list(zip(lines, events, strict=True))[70:]


def check_same_as_msgspec(records, rng, scan=scanned_one_by_one):
    """Returns how many records the scanner read itself."""
    extractor, scanned = Extractor(FIELDS), 0
    model = random_model(rng)
    twin = model.clone()
    for number, (record, event) in enumerate(scan(records)):
        if type(event) is Event:
            expected = extractor.split(msgspec.json.decode(record, type=dict))
            assert parts(event) == parts(expected)
            assert repr(event.features.as_dict()) == repr(expected.features)
            label = number % 2
            assert outcome(model, event.features, label) == outcome(twin, expected.features, label)
            scanned += 1
    assert state(model) == state(twin)
    return scanned
