"""What the metrics say of fields that vanish, move, or only go on as they always did."""

import random

import pytest

from stream_perceptron import Monitor, Perceptron
from stream_perceptron.connectors import feed, open_source
from tests.monitor.test_monitor import series
from tests.service.events import write
from tests.support.states import read_body

ALARMING = 0.5  # the shift at which the alert fires
STEADY = {
    "normal": lambda rng, n: rng.gauss(0, 1),
    "heavy tail": lambda rng, n: rng.lognormvariate(3, 2),
    "mostly zero": lambda rng, n: rng.random() if rng.random() < 0.1 else 0,
    "half there": lambda rng, n: rng.random() if rng.random() < 0.5 else None,
    "constant": lambda rng, n: 7,
    "flag": lambda rng, n: rng.random() < 0.3,
    "category": lambda rng, n: f"c{rng.randrange(40)}",
    "id": lambda rng, n: f"user {rng.randrange(10**9)}",
    "counter": lambda rng, n: n,
    "short cycle": lambda rng, n: n % 8,
    "list": lambda rng, n: [1, 2],
}
CHANGES = {
    "years to days": (lambda rng: rng.randint(18, 80), lambda rng: rng.randint(18, 80) * 365),
    "euros to cents": (
        lambda rng: rng.lognormvariate(3, 1),
        lambda rng: rng.lognormvariate(7.6, 1),
    ),
    "kilos to pounds": (lambda rng: rng.gauss(75, 15), lambda rng: rng.gauss(75, 15) * 2.2),
    "wider around zero": (lambda rng: rng.gauss(0, 1), lambda rng: rng.gauss(0, 100)),
    "numbers in quotes": (lambda rng: str(rng.random()), lambda rng: str(rng.random() * 1000)),
    "stuck at zero": (lambda rng: rng.random(), lambda rng: 0),
    "number to text": (lambda rng: rng.random(), lambda rng: "unknown"),
    "new spelling": (lambda rng: rng.choice("abcdefgh"), lambda rng: rng.choice("ABCDEFGH")),
    "flipped flag": (lambda rng: rng.random() < 0.05, lambda rng: rng.random() < 0.95),
}


def watching(**settings):
    monitor = Monitor()
    return monitor, monitor.watch(Perceptron(**settings))


def test_no_steady_field_ever_looks_shifted():
    (monitor, model), rng, worst = watching(), random.Random(0), {}
    for n in range(40_000):
        model.learn_one({name: draw(rng, n) for name, draw in STEADY.items()}, True)
        if n % 1000 == 0:
            for name, shift in series(monitor, "field_shift", "field").items():
                worst[name] = max(shift, worst.get(name, 0))
    assert worst.keys() == STEADY.keys()
    assert max(worst.values()) < ALARMING
    present = series(monitor, "field_present_ratio", "field")
    assert present == dict.fromkeys(STEADY, 1) | {"half there": pytest.approx(0.5, abs=0.2)}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_shows_in_its_field_until_it_has_become_the_past(change):
    (monitor, model), rng, (before, after) = watching(), random.Random(0), CHANGES[change]
    shifts = []
    for draw, count in [(before, 5000), (after, 1200), (after, 4000), (after, 30_000)]:
        for _ in range(count):
            model.learn_one({"outer": {"changed": draw(rng)}, "other": rng.random()}, True)
        shifts.append(series(monitor, "field_shift", "field"))
    assert [shift["outer.changed"] > ALARMING for shift in shifts] == [False, True, True, False]
    assert max(shift["other"] for shift in shifts) < ALARMING


@pytest.mark.parametrize("gap", ["", "?"])
def test_a_vanished_column_is_absent_now_and_was_present_before(tmp_path, gap):
    rows = [f"{n % 7},{n % 5 if n < 3000 else gap},1\n" for n in range(4500)]
    (path := tmp_path / "events.csv").write_text("kept,lost,y\n" + "".join(rows))
    feed(Perceptron(), open_source(path, label="y"), monitor=(monitor := Monitor()))
    assert series(monitor, "field_present_ratio", "field") == {"kept": 1, "lost": 0}
    assert series(monitor, "field_usual_present_ratio", "field") == {"kept": 1, "lost": 1}


def test_only_the_first_hundred_fields_are_watched():
    monitor, model = watching()
    for n in range(2000):
        model.learn_one({"always": 1, f"once {n}": 1, n: 1, "x" * 500: 1}, True)
    present = series(monitor, "field_present_ratio", "field")
    assert (len(present), present["always"]) == (100, 1)


def test_an_ignored_field_is_neither_shown_nor_saved(tmp_path):
    events = [{"a": 1, "card": 4111, "user": {"pin": 7}, "y": True}] * 100
    source = open_source(write(tmp_path / "events.jsonl", events), label="y")
    model, monitor = Perceptron(ignore=["card", "user"]), Monitor()
    feed(model, source, monitor=monitor, state=tmp_path / "state")
    assert series(monitor, "field_present_ratio", "field") == {"a": 1}
    assert read_body(tmp_path / "state")["run"]["tally"]["fields"]["names"] == ["a"]
