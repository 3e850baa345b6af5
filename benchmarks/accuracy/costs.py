"""What the accuracy costs, in CPU time and in saved state."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from river import linear_model, preprocessing

from stream_perceptron import AutoPerceptron, save

from .. import workloads
from ..datasets import STREAMS
from ..race import Lap, median, race
from .scores import Samples, mistakes, percent
from .study import Study
from .tables import Target, print_table

DENSE_EVENTS = 100_000


def lap(new_model: Callable[[], Any], samples: Samples) -> Lap:
    started, cpu = time.perf_counter(), time.process_time()
    wrong = mistakes(new_model(), samples)
    return Lap(time.perf_counter() - started, time.process_time() - cpu, percent(wrong))


def speed_beside_forest(study: Study) -> Iterator[Target]:
    rows, ratios = [], []
    for dataset in study.datasets(*STREAMS):
        if not dataset.text_fields:
            theirs = study.rivals.peer("AMF", dataset).microseconds
            ours = study.ours(dataset).microseconds
            linear = study.ours(dataset, linear=True).microseconds
            ratios.append(theirs / ours)
            rows.append([dataset.name, *(f"{v:.1f}" for v in (theirs, linear, ours, ratios[-1]))])
    if rows:
        header = ["set", "AMF", "`linear=True`", "ours", "speed-up"]
        print_table("CPU time an event, in µs", header, rows)
        yield Target("speed ÷ AMF's, median", statistics.median(ratios), 20, 50, True)


def speed_beside_perceptron() -> Iterator[Target]:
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
    for name, must, aim in (("full", 3, 6), ("`linear=True`", 12, 20)):
        ratio = laps["river"].cpu / laps[name].cpu
        yield Target(f"speed ÷ river's scaled Perceptron's: {name}", ratio, must, aim, True)


def speed(study: Study) -> Iterator[Target]:
    yield from speed_beside_forest(study)
    yield from speed_beside_perceptron()


def megabytes(model: AutoPerceptron) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.state")
        save(model, path)
        return path.stat().st_size / 1e6


def size(study: Study) -> Iterator[Target]:
    model = AutoPerceptron()
    for x, y in workloads.dense(DENSE_EVENTS):
        model.learn_one(x, y)
    yield Target("state, MB: 20 numbers", megabytes(model), 5)
    yield Target("state, MB: a million features", megabytes(workloads.model_with(1_000_000)), 120)
