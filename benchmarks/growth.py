"""Time and memory as the events and the distinct features grow."""

import statistics
import time
from collections.abc import Iterator

from tests.support.cli import Service

from . import workloads
from .accuracy import print_table
from .bench import Bench
from .processes import cpu_seconds, megabytes, serving
from .race import figure
from .workloads import LABEL

SOAK_STEPS = 10
BLOCK = 10_000  # events


def send(service: Service, lines: bytes) -> None:
    service.process.stdin.write(lines)
    service.process.stdin.flush()


def measure(bench: Bench, lines: bytes, repeats: int) -> tuple[float, ...]:
    """Features, CPU µs per event, and megabytes: idle, at the peak, and of the saved model."""
    state, events = bench.new_path(".state"), lines.count(b"\n") * repeats
    options = ["--label", LABEL, "--rule", "auto", "--state", state, "--checkpoint-every", "1h"]
    with serving(*options) as service:
        idle, cpu = megabytes(service), cpu_seconds(service)
        for _ in range(repeats):
            send(service, lines)
        service.wait_for("events_total", events)
        peak, cpu = megabytes(service, peak=True), cpu_seconds(service) - cpu
        features = service.metric("features")
        service.stop()
    return features, cpu / events * 1e6, idle, peak, state.stat().st_size / 1e6


def run(bench: Bench) -> None:
    events = bench.size(500_000)
    few, many = (
        b"".join(workloads.json_lines(workloads.categories(events, bench.size(features))))
        for features in (100_000, 1_000_000)
    )
    cases = [(few, 1), (few, 10), (many, 1), (many, 10)]
    rounds = [[measure(bench, *case) for case in cases] for _ in range(bench.rounds(3))]
    rows = []
    for (_, repeats), results in zip(cases, zip(*rounds, strict=True), strict=True):
        features, *figures = map(statistics.median, zip(*results, strict=True))
        rows.append([f"{events * repeats:,}", f"{features:,.0f}", *map(figure, figures)])
    header = ["events", "features", "CPU, µs an event", "idle, MB", "peak, MB", "saved model, MB"]
    print_table("Ten times the events, and ten times the features", header, rows)


def budget_row(bench: Bench, budget: int, classes: int, *options: str) -> list[str]:
    """Ids that never end fill the budget, with checkpoints. Then a new process opens the state."""
    state, events = bench.new_path(".state"), bench.size(600_000)
    samples = workloads.categories(events, 10 * events)
    lines = workloads.json_lines((x, i % classes) for i, (x, _) in enumerate(samples))
    arguments = ["--label", LABEL, "--state", state, "--max-memory", budget, *options]
    with serving(*arguments, "--max-features", 10**8, "--checkpoint-every", "1s") as service:
        idle = megabytes(service)
        send(service, b"".join(lines))
        service.wait_for("events_total", events)
        peak = megabytes(service, peak=True)
        service.stop()
    with serving(*arguments) as service:
        reopened = megabytes(service, peak=True)
    sizes = (state.stat().st_size / 1e6, peak - idle, reopened - idle)
    return [" ".join(options), str(classes), *(figure(size * 1e6 / budget) for size in sizes)]


def memory(bench: Bench) -> None:
    budget = max(bench.size(2**28), 2**23)
    rows = [
        budget_row(bench, budget, classes, "--rule", rule)
        for rule in ("rosenblatt", "auto")
        for classes in (2, 500)
    ]
    print_table(
        f"Sizes at the limit, as multiples of --max-memory, {budget / 2**20:.0f} MiB",
        ["model", "classes", "the state", "peak while learning", "peak while opening it"],
        rows,
    )


def with_unique_ids(events: int) -> Iterator[bytes]:
    lines = workloads.json_lines(workloads.dense(min(BLOCK, events)))
    tails = [line.removeprefix(b"{") for line in lines]
    for first in range(0, events, len(tails)):
        yield b"".join(b'{"id":"event-%d",%s' % pair for pair in enumerate(tails, first))


def soak_row(bench: Bench, events: int, title: str, *options: str) -> list[str]:
    state, step = bench.new_path(".state"), events // SOAK_STEPS
    resident, sent = [], 0
    with serving("--label", LABEL, "--rule", "auto", "--state", state, *options) as service:
        started = time.monotonic()
        for lines in with_unique_ids(events):
            send(service, lines)
            sent += lines.count(b"\n")
            if sent % step == 0:
                service.wait_for("events_total", sent)
                resident.append(megabytes(service))
        seconds, peak = time.monotonic() - started, megabytes(service, peak=True)
    return [title, *(f"{value:.0f}" for value in (*resident, peak, seconds))]


def soak(bench: Bench) -> None:
    events = bench.size(20_000_000)
    rows = [
        soak_row(bench, events, "left in, as a feature"),
        soak_row(bench, events, "named by `--id`", "--id", "id"),
    ]
    marks = [f"{events * step / SOAK_STEPS / 1e6:g}M" for step in range(1, SOAK_STEPS + 1)]
    print_table(
        "Resident MB after so many events with unique ids (must: under 500)",
        ["the id is", *marks, "peak", "seconds"],
        rows,
    )
