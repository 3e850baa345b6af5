"""Workers in a Kafka group beside a single trainer: error, CPU time and bytes mixed."""

import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from stream_perceptron import AutoPerceptron, load, save
from stream_perceptron.connectors import feed
from tests.support.cli import Service

from . import workloads
from .accuracy import percent, print_table
from .bench import Bench
from .datasets import Dataset, Sample, shuffled
from .processes import cpu_seconds, megabytes, serving
from .race import Lap, figure, median, race
from .workloads import LABEL

WORKERS, PARTITIONS = 3, 6
INTERVAL = 2.0  # seconds, a group's default
HELD_OUT = 0.2
MIXED_ROUNDS = 2
TIMEOUT = 180


class Trainers:
    """Trainers that wait on one topic, so that all of them take part in what is produced."""

    def __init__(self, bench: Bench, topic: str, services: Sequence[Service], shared: bool) -> None:
        self.broker, self.topic, self.services = bench.broker, topic, services
        self.copies = 1 if shared else len(services)  # outside a group each learns every event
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
        self.learned += len(lines) * self.copies
        self.wait_for("events_total", lambda counts: sum(counts) == self.learned)

    def cpu_seconds(self) -> float:
        return sum(map(cpu_seconds, self.services))

    def shares(self) -> str:
        return " / ".join(
            f"{100 * n / self.learned:.0f}" for n in sorted(self.each("events_total"))
        )

    def settled_bytes(self) -> float:
        """The bytes mixed, once every worker has had the time to read what was published."""
        before = None
        while before != (now := sum(self.each("mixed_bytes_total"))):
            before = now
            time.sleep(1.25 * INTERVAL)
        return now


@contextmanager
def trainers(bench: Bench, count: int, group: str | None, *options: object) -> Iterator[Trainers]:
    topic = bench.broker.create_topic(partitions=PARTITIONS)
    arguments = [bench.broker.url(topic), "--label", LABEL, "--rule", "auto", *options]
    with ExitStack() as running:
        services = []
        for _ in range(count):
            store = ["--group", group] if group else ["--state", bench.new_path(".state")]
            services.append(running.enter_context(serving(*arguments, *store)))
        started = Trainers(bench, topic, services, shared=bool(group))
        if group:
            started.wait_for("assigned_partitions", lambda held: {*held} == {PARTITIONS // count})
        yield started


def new_name() -> str:
    return f"group-{uuid.uuid4().hex[:12]}"


def error(model: Any, samples: Sequence[Sample]) -> float:
    return percent([model.predict_one(x) != y for x, y in samples])


def error_row(bench: Bench, dataset: Dataset, split_by: str | None, seed: int) -> list[str]:
    samples = shuffled(dataset.samples, seed)
    cut = int(len(samples) * HELD_OUT)
    held_out, training = samples[:cut], samples[cut:]
    single = AutoPerceptron(text=dataset.text)
    feed(single, training)
    name, text = new_name(), ["--text", dataset.text] if dataset.text else []
    with trainers(bench, WORKERS, name, *text) as group:
        keys = [x[split_by] for x, _ in training] if split_by else None
        group.learn(list(workloads.json_lines(training)), keys)
        shares = group.shares()
        mixed = load(bench.broker.url(f"{name}-state"))
    alone, together = error(single, held_out), error(mixed, held_out)
    return [
        dataset.name + (f", split by {split_by}" if split_by else ""),
        *(str(seed), shares, f"{alone:.2f}", f"{together:.2f}", f"{together - alone:+.2f}"),
        "2" if split_by else "1",
    ]


def errors(bench: Bench) -> None:
    rows = [
        error_row(bench, dataset, split_by, seed)
        for dataset in bench.datasets("adult", "SMS")
        for split_by in ([None, "education"] if dataset.name == "adult" else [None])
        for seed in range(bench.rounds(3))
    ]
    if rows:
        header = ["set", "shuffle", "workers' shares, %", "single, %", "mixed, %", "points", "must"]
        print_table("Held-out error of the mixed model", header, rows)


def cpu_per_event(bench: Bench) -> None:
    lines = list(workloads.json_lines(workloads.dense(bench.size(600_000))))
    shares: dict[str, str] = {}

    def lap(title: str, count: int, in_group: bool) -> Lap:
        with trainers(bench, count, new_name() if in_group else None) as started:
            began, cpu = time.monotonic(), started.cpu_seconds()
            started.learn(lines[: len(lines) // started.copies])
            seconds, cpu = time.monotonic() - began, started.cpu_seconds() - cpu
            shares[title] = started.shares()
        return Lap(seconds / started.learned, cpu / started.learned)

    cases = (
        ("a single trainer", 1, False),
        # Processes that share cores and caches slow each other down, with or without a group.
        (f"{WORKERS} single trainers at once", WORKERS, False),
        (f"a group of {WORKERS}", WORKERS, True),
    )
    laps = race({case[0]: partial(lap, *case) for case in cases}, bench.rounds(3))
    cpu = {title: median(laps[title]).cpu for title in laps}
    single = cpu[cases[0][0]]
    print_table(
        f"CPU time on {len(lines):,} events (must: a group takes at most 1.25 times as much)",
        ["trainers", "shares, %", "CPU, µs an event", "÷ a single trainer"],
        [[t, shares[t], figure(cpu[t] * 1e6), figure(cpu[t] / single)] for t in cpu],
    )


def mixing_row(bench: Bench, features: int, workers: int) -> list[str]:
    start = bench.new_path(".state")
    save(workloads.model_with(features), start)
    # One event for each partition makes every worker publish exactly once.
    lines = list(workloads.json_lines([({"tag": "v0"}, 1)] * PARTITIONS))
    with trainers(bench, workers, new_name(), "--start-from", start) as group:
        before, mixes, cpu = (
            group.settled_bytes(),
            sum(group.each("mixes_total")),
            group.cpu_seconds(),
        )
        for _ in range(MIXED_ROUNDS):
            group.learn(lines)
        moved = (group.settled_bytes() - before) / MIXED_ROUNDS / 1e6
        mixes, cpu = sum(group.each("mixes_total")) - mixes, group.cpu_seconds() - cpu
        peak = max(megabytes(service, peak=True) for service in group.services)
    model = start.stat().st_size / 1e6
    per_worker = (total / workers / MIXED_ROUNDS for total in (mixes, cpu))
    figures = (model, moved, moved / model, *per_worker, peak)
    return [f"{features:,}", str(workers), *map(figure, figures)]


def bytes_mixed(bench: Bench) -> None:
    cases = [(10_000, 3), (100_000, 2), (100_000, 3), (100_000, 6), (1_000_000, 3)]
    print_table(
        "One round of mixing, in which every worker publishes",
        [
            *("features", "workers", "model, MB", "written and read by all, MB", "÷ model"),
            *("mixes a worker", "CPU a worker, s", "a worker's peak, MB"),
        ],
        [mixing_row(bench, *case) for case in (cases[:1] if bench.quick else cases)],
    )


def run(bench: Bench) -> None:
    errors(bench)
    cpu_per_event(bench)
    bytes_mixed(bench)
