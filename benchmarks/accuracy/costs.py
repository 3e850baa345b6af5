"""What the accuracy costs, in CPU time and in saved state."""

import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from river import forest, linear_model, preprocessing

from stream_perceptron import AutoPerceptron, save

from .. import workloads
from ..datasets import STREAMS
from ..race import Lap, median, race
from .encoding import scaled_densely
from .peers import labelled
from .rivals import settings_for
from .scores import Samples, mistakes, percent
from .study import Study
from .tables import print_table

DENSE_EVENTS = 100_000
FULL_WINDOW_EVENTS = 200_000  # more than the trees hold, since they skip easy events
TURN = 1000  # events


def lap(new_model: Callable[[], Any], samples: Samples) -> Lap:
    started, cpu = time.perf_counter(), time.process_time()
    wrong = mistakes(new_model(), samples)
    return Lap(time.perf_counter() - started, time.process_time() - cpu, percent(wrong))


def microseconds_in_turns(sides: Sequence[tuple[Any, Samples]]) -> list[float]:
    """CPU time an event. The models take turns through the stream, so a slow spell hits all."""
    events, seconds = len(sides[0][1]), [0.0] * len(sides)
    for first in range(0, events, TURN):
        for i, (model, samples) in enumerate(sides):
            started = time.process_time()
            mistakes(model, samples[first : first + TURN])
            seconds[i] += time.process_time() - started
    return [1e6 * total / events for total in seconds]


def speed_beside_forest(study: Study) -> None:
    """We take raw events. The forest's are encoded and scaled before its clock starts."""
    rows, ratios = [], []
    for dataset in study.datasets(*STREAMS):
        if dataset.text_fields:
            continue
        theirs, linear, ours = microseconds_in_turns(
            [
                (forest.AMFClassifier(seed=0), labelled(scaled_densely(dataset), dataset)),
                (AutoPerceptron(linear=True, **settings_for(dataset)), dataset.samples),
                (AutoPerceptron(**settings_for(dataset)), dataset.samples),
            ]
        )
        ratios.append(theirs / ours)
        rows.append([dataset.name, *(f"{v:.1f}" for v in (theirs, linear, ours, ratios[-1]))])
    if rows:
        rows.append(["median", "", "", "", f"{statistics.median(ratios):.1f}"])
        header = ["set", "AMF", "`linear=True`", "ours", "speed-up"]
        print_table("CPU time an event, in µs", header, rows)


def speed_beside_perceptron() -> None:
    samples = [(x, y > 0) for x, y in workloads.dense(DENSE_EVENTS)]
    models = {
        "river": lambda: preprocessing.StandardScaler() | linear_model.Perceptron(),
        "full": AutoPerceptron,
        "`linear=True`": partial(AutoPerceptron, linear=True),
    }
    sides = {name: partial(lap, model, samples) for name, model in models.items()}
    laps = {name: median(laps) for name, laps in race(sides, rounds=3).items()}
    print_table(
        "20 dense numbers",
        ["model", "CPU time an event, µs", "error, %"],
        [[k, f"{1e6 * v.cpu / len(samples):.2f}", f"{v.error:.2f}"] for k, v in laps.items()],
    )


def speed(study: Study) -> None:
    speed_beside_forest(study)
    speed_beside_perceptron()


def megabytes(model: AutoPerceptron) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.state")
        save(model, path)
        return path.stat().st_size / 1e6


def longest_event(model: AutoPerceptron, samples: Samples) -> float:
    """Predicts and learns the samples. Returns the most CPU time that one took, in ms."""
    longest = 0.0
    for x, y in samples:
        started = time.thread_time()
        model.predict_one(x)
        model.learn_one(x, y)
        longest = max(longest, time.thread_time() - started)
    return 1000 * longest


def with_classes(samples: Samples, classes: int) -> Samples:
    """Each label becomes one of several, by the event's first number."""
    return [(x, (y + int(4 * abs(next(iter(x.values()))))) % classes) for x, y in samples]


def at_a_full_window(study: Study) -> None:
    dense, rows = list(workloads.dense(FULL_WINDOW_EVENTS)), []
    streams = {"2 classes": dense, "10 classes": with_classes(dense[:DENSE_EVENTS], 10)}
    for name, samples in streams.items():
        model = AutoPerceptron()
        milliseconds = longest_event(model, samples)
        rows.append([f"20 numbers, {name}", f"{milliseconds:.1f}", f"{megabytes(model):.1f}"])
    print_table("At a full window", ["stream", "longest event, ms", "saved state, MB"], rows)


def size(study: Study) -> None:
    rows = [["a million features", f"{megabytes(workloads.model_with(1_000_000)):.1f}"]]
    print_table("Saved state", ["model", "MB"], rows)
