"""What a running trainer makes others wait for: checkpoints, and answers over HTTP."""

import http.client
import itertools
import json
import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from stream_perceptron import AutoPerceptron
from stream_perceptron.connectors import feed

from . import workloads
from .accuracy import print_table
from .bench import Bench
from .datasets import Sample
from .processes import cpu_seconds, serving
from .race import figure, percentiles
from .workloads import LABEL

CHECKPOINT_EVERY = 0.5
BETWEEN_REQUESTS = 0.005


def longest_pause(model: AutoPerceptron, seconds: float, state: Path | None) -> tuple[float, int]:
    """The longest that `feed` went without taking an event, and the checkpoints it wrote."""
    samples = [(x | {"tag": "v0"}, y) for x, y in workloads.dense(1000)]
    longest, versions = 0.0, set()

    def stream() -> Iterator[Sample]:
        nonlocal longest
        started = last = time.perf_counter()
        while last - started < seconds:
            for sample in samples:
                yield sample
                now = time.perf_counter()
                longest, last = max(longest, now - last), now
            if state and state.exists():
                versions.add(state.stat().st_mtime_ns)

    feed(model, stream(), state=state, checkpoint_every=CHECKPOINT_EVERY)
    return longest, len(versions)


def checkpoints(bench: Bench) -> None:
    features, seconds = bench.size(1_000_000), 1 if bench.quick else 6
    model, state = workloads.model_with(features), bench.new_path(".state")
    without, _ = longest_pause(model, seconds, None)
    pause, written = longest_pause(model, seconds, state)
    figures = map(figure, (state.stat().st_size / 1e6, pause * 1000, without * 1000))
    print_table(
        "The longest pause in learning",
        ["features", "checkpoints", "state, MB", "pause, ms", "without checkpoints, ms"],
        [[f"{features:,}", str(written), *figures]],
    )


def predict_row(bench: Bench, path: Path, rule: str) -> list[str]:
    bodies = itertools.cycle([json.dumps(x).encode() for x, _ in workloads.dense(100)])
    # The labels are noisy, so the passes never converge and the trainer never waits.
    options = ["--label", LABEL, "--rule", rule, "--passes", 10**6]
    options += ["--state", bench.new_path(".state"), "--checkpoint-every", "1s"]
    with (
        serving(path, *options) as service,
        closing(http.client.HTTPConnection("127.0.0.1", service.port)) as connection,
    ):
        service.wait_for("events_total", 1)
        events, cpu, began = service.metric("events_total"), cpu_seconds(service), time.monotonic()
        waits = []
        for body in itertools.islice(bodies, bench.size(2000)):
            started = time.perf_counter()
            connection.request("POST", "/predict", body)
            assert b"probabilities" in connection.getresponse().read()
            waits.append(time.perf_counter() - started)
            time.sleep(BETWEEN_REQUESTS)
        events, cpu = service.metric("events_total") - events, cpu_seconds(service) - cpu
        seconds = time.monotonic() - began
    load = [f"{events / seconds:,.0f}", f"{cpu / seconds:.0%}"]
    return [rule, f"{len(waits):,}", *percentiles(waits), *load]


def syncs_a_second(bench: Bench) -> float:
    with open(bench.new_path(".sync"), "wb", buffering=0) as file:
        started, count = time.perf_counter(), bench.size(500)
        for _ in range(count):
            file.write(b"x" * 500)
            os.fsync(file.fileno())
        return count / (time.perf_counter() - started)


def inbox_row(bench: Bench, route: str, clients: int, size: int, events: int) -> list[str]:
    """Each client sends its next request as soon as the last is answered."""
    samples = workloads.dense(1000)
    features = [x for x, _ in samples]
    stream = (x | {"id": n} for n, x in enumerate(itertools.cycle(features)))
    lists = [list(itertools.islice(stream, size)) for _ in range(max(events // size, clients))]
    bodies = [json.dumps(items if size > 1 else items[0]).encode() for items in lists]

    def send(own_bodies: list[bytes]) -> list[float]:
        waits = []
        with closing(http.client.HTTPConnection("127.0.0.1", service.port)) as connection:
            for body in own_bodies:
                started = time.perf_counter()
                connection.request("POST", route, body)
                assert connection.getresponse().read().count(b"probabilities") == size
                waits.append(time.perf_counter() - started)
        return waits

    options = ["--inbox", "--rule", "auto", "--state", bench.new_path(".state")]
    with serving(*options) as service, ThreadPoolExecutor(clients) as pool:
        labelled = json.dumps([x | {"label": y} for x, y in samples]).encode()
        assert service.request("/events", labelled)[0] == 200
        cpu, began = cpu_seconds(service), time.perf_counter()
        shares = [bodies[client::clients] for client in range(clients)]
        waits = [wait for of_client in pool.map(send, shares) for wait in of_client]
        seconds, cpu = time.perf_counter() - began, cpu_seconds(service) - cpu
    sent = len(bodies) * size
    rates = [f"{sent / seconds:,.0f}", *percentiles(waits), figure(1e6 * cpu / sent)]
    return [route, str(clients), str(size), *rates]


def inbox(bench: Bench) -> None:
    rows = [
        inbox_row(bench, route, clients, size, bench.size(events))
        for clients, size, events in [(16, 1, 10_000), (4, 500, 100_000)]
        for route in ("/events", "/predict")
    ]
    times = ["median, ms", "p99, ms", "longest, ms", "CPU an event, µs"]
    print_table(
        f"The inbox, on a disk that syncs {syncs_a_second(bench):,.0f} times a second",
        ["route", "clients", "events a request", "events a second", *times],
        rows,
    )


def run(bench: Bench) -> None:
    checkpoints(bench)
    lines = workloads.json_lines(workloads.dense(bench.size(500_000)))
    path = workloads.write(bench.new_path(".jsonl"), lines)
    print_table(
        "POST /predict while the trainer is saturated",
        ["rule", "requests", "median, ms", "p99, ms", "longest, ms", "learned a second", "CPU"],
        [predict_row(bench, path, rule) for rule in ("rosenblatt", "auto")],
    )
    inbox(bench)
