"""What a running trainer makes others wait for: checkpoints, and answers over HTTP."""

import http.client
import itertools
import json
import time
from collections.abc import Iterator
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
        "The longest pause in learning (must: under 1,000 ms)",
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


def run(bench: Bench) -> None:
    checkpoints(bench)
    lines = workloads.json_lines(workloads.dense(bench.size(500_000)))
    path = workloads.write(bench.new_path(".jsonl"), lines)
    print_table(
        "POST /predict while the trainer is saturated (must: p99 under 20 ms)",
        ["rule", "requests", "median, ms", "p99, ms", "longest, ms", "learned a second", "CPU"],
        [predict_row(bench, path, rule) for rule in ("rosenblatt", "auto")],
    )
