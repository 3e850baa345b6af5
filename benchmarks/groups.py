"""Workers in a Kafka group beside a single trainer: error, CPU time and bytes mixed."""

import random
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from stream_perceptron import AutoPerceptron, load, save
from stream_perceptron.connectors import feed
from tests.support.cli import Service

from . import workloads
from .accuracy import percent, print_table
from .bench import Bench
from .datasets import Dataset, Sample, shuffled
from .processes import cpu_seconds, megabytes, serving
from .race import figure
from .workloads import LABEL

WORKERS, PARTITIONS = 3, 6
INTERVAL = 2.0  # seconds, a group's default
HELD_OUT = 0.2
MIXED_ROUNDS = 4
STRETCHES = 5
EVENTS_IN_A_ROUND = 120  # for the whole group, which splits them evenly
TIMEOUT = 180


class Trainers:
    """Trainers that wait on one topic, so that all of them take part in what is produced."""

    def __init__(self, bench: Bench, topic: str, services: Sequence[Service]) -> None:
        self.broker, self.topic, self.services = bench.broker, topic, services
        self.learned = 0

    def each(self, metric: str) -> list[float]:
        for service in self.services:
            assert service.process.poll() is None, service.stderr
        return [service.metric(metric) or 0 for service in self.services]

    def wait_for(self, metric: str, reached: Callable[[list[float]], bool]) -> None:
        """Asks seldom, since a scrape costs the CPU time that is being measured."""
        deadline = time.monotonic() + TIMEOUT
        while not reached(found := self.each(metric)):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{metric} stayed at {found}")
            time.sleep(0.5)

    def learn(self, lines: Sequence[bytes], keys: Sequence[str] | None = None) -> None:
        """Returns once all is learned and, in a group, committed."""
        self.broker.produce(self.topic, lines, keys=keys)
        self.learned += len(lines)
        self.wait_for("events_total", lambda counts: sum(counts) == self.learned)

    def cpu_seconds(self) -> float:
        return sum(map(cpu_seconds, self.services))

    def shares(self) -> str:
        return " / ".join(
            f"{100 * n / self.learned:.0f}" for n in sorted(self.each("events_total"))
        )


@contextmanager
def trainers(
    bench: Bench, count: int, group: str | None, *options: object, partitions: int = PARTITIONS
) -> Iterator[Trainers]:
    topic = bench.broker.create_topic(partitions=partitions)
    arguments = [bench.broker.url(topic), "--label", LABEL, "--rule", "auto", *options]
    with ExitStack() as running:
        services = []
        for _ in range(count):
            store = ["--group", group] if group else ["--state", bench.new_path(".state")]
            services.append(running.enter_context(serving(*arguments, *store)))
        started = Trainers(bench, topic, services)
        if group:
            started.wait_for("assigned_partitions", lambda held: {*held} == {partitions // count})
        yield started


def new_name() -> str:
    return f"group-{uuid.uuid4().hex[:12]}"


def error(model: Any, samples: Sequence[Sample]) -> float:
    return percent([model.predict_one(x) != y for x, y in samples])


def error_row(bench: Bench, dataset: Dataset, split_by: str | None, seed: int) -> list[str]:
    samples = shuffled(dataset.samples, seed)
    cut = int(len(samples) * HELD_OUT)
    held_out, training = samples[:cut], samples[cut:]
    single = AutoPerceptron(text=dataset.text_fields, categorical=dataset.categorical)
    feed(single, training)
    name, roles = new_name(), []
    for flag, fields in ("--text", dataset.text_fields), ("--categorical", dataset.categorical):
        if fields:
            roles += [flag, ",".join(fields)]
    with trainers(bench, WORKERS, name, *roles) as group:
        keys = [x[split_by] for x, _ in training] if split_by else None
        group.learn(list(workloads.json_lines(training)), keys)
        shares = group.shares()
        mixed = load(bench.broker.url(f"{name}-state"))
    alone, together = error(single, held_out), error(mixed, held_out)
    return [
        dataset.name + (f", split by {split_by}" if split_by else ""),
        *(str(seed), shares, f"{alone:.2f}", f"{together:.2f}", f"{together - alone:+.2f}"),
        "2" if split_by or dataset.name == "letter" else "1",
    ]


def errors(bench: Bench) -> None:
    rows = [
        error_row(bench, dataset, split_by, seed)
        for dataset in bench.datasets("adult", "SMS", "hotel", "pendigits", "letter")
        for split_by in ([None, "education"] if dataset.name == "adult" else [None])
        for seed in range(bench.rounds(3))
    ]
    if rows:
        header = ["set", "shuffle", "workers' shares, %", "single, %", "mixed, %", "points", "must"]
        print_table("Held-out error of the mixed model", header, rows)


def cpu_per_event(bench: Bench) -> None:
    """A young group mixes often, so the first events cost more than those that follow."""
    lines = list(workloads.json_lines(workloads.dense(bench.size(600_000))))
    rows = []
    for title, count, group in (("a single trainer", 1, None), ("a group", WORKERS, new_name())):
        with trainers(bench, count, group) as started:
            marks = [started.cpu_seconds()]
            for _ in range(STRETCHES):
                started.learn(lines)
                marks.append(started.cpu_seconds())
        rows.append([title, *map(figure, np.diff(marks) / len(lines) * 1e6)])
    header = ["trainers", *(f"up to {len(lines) * (1 + i):,}" for i in range(STRETCHES))]
    print_table("CPU time an event, in µs, as the events go by", header, rows)


def word_events(count: int, features: int, seed: int) -> list[bytes]:
    """Each has 20 of the model's words."""
    rng = random.Random(seed)
    texts = (" ".join(f"v{rng.randrange(features)}" for _ in range(20)) for _ in range(count))
    return list(workloads.json_lines([({"tag": text}, rng.choice((-1, 1))) for text in texts]))


def mixing_row(bench: Bench, features: int, workers: int) -> list[str]:
    start = bench.new_path(".state")
    save(workloads.model_with(features), start)
    with trainers(bench, workers, new_name(), "--start-from", start, partitions=workers) as group:

        def after_round(seed: int) -> None:
            """Every worker gets its share at once, and so commits once."""
            group.learn(word_events(EVENTS_IN_A_ROUND, features, seed))
            group.wait_for("lifetime_events", lambda counts: {*counts} == {group.learned})
            time.sleep(INTERVAL)

        after_round(0)
        bytes_before = group.each("mixed_bytes_total")
        cpu_before = [cpu_seconds(service) for service in group.services]
        for seed in range(1, 1 + MIXED_ROUNDS):
            after_round(seed)
        cpu = np.subtract([cpu_seconds(s) for s in group.services], cpu_before) / MIXED_ROUNDS
        moved = np.subtract(group.each("mixed_bytes_total"), bytes_before) / MIXED_ROUNDS / 1e6
        is_mixer = np.array(group.each("mixer"), dtype=bool)
        peaks = np.array([megabytes(service, peak=True) for service in group.services])
    figures = [start.stat().st_size / 1e6]
    for measure in (moved, cpu, peaks):
        figures += [measure[~is_mixer].mean(), measure[is_mixer].sum()]
    return [f"{features:,}", str(workers), *map(figure, [*figures, moved.sum()])]


def bytes_mixed(bench: Bench) -> None:
    cases = [(10_000, 3), *((100_000, workers) for workers in (2, 3, 4, 6)), (1_000_000, 3)]
    print_table(
        "One round of all workers (must: a worker of 6 costs at most 1.4 times one of 2)",
        [
            *("features", "workers", "model, MB", "MB moved: a worker", "the mixer"),
            *("CPU, s: a worker", "the mixer", "peak MB: a worker", "the mixer", "MB moved by all"),
        ],
        [mixing_row(bench, *case) for case in (cases[:1] if bench.quick else cases)],
    )


def run(bench: Bench) -> None:
    errors(bench)
    cpu_per_event(bench)
    bytes_mixed(bench)
