"""The whole process on JSON files, beside Vowpal Wabbit, and the time to start."""

import re
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import polars as pl

from tests.support.cli import COMMAND

from . import processes, workloads
from .accuracy import print_table
from .bench import Bench
from .datasets import Dataset
from .race import HEADER, Lap, figure, race, row
from .workloads import LABEL, TEXT

MODELS = {
    "Rosenblatt": [],
    "`--linear`": ["--rule", "auto", "--linear"],
    "auto": ["--rule", "auto"],
}
PLAIN, QUADRATIC = "Vowpal Wabbit `--json`", "Vowpal Wabbit `--json -q ::`"
PEERS = {PLAIN: ["--json"], QUADRATIC: ["--json", "-q", "::"]}
Contest = tuple[str, str]  # our model, and the peer
LINEAR_MODELS = [("Rosenblatt", PLAIN), ("`--linear`", PLAIN)]
REAL_SETS = {  # lines, and contests
    "adult": (2_000_000, [*LINEAR_MODELS, ("auto", PLAIN)]),
    "SMS": (2_000_000, LINEAR_MODELS),
    "letter": (500_000, LINEAR_MODELS),
}


def vowpal_wabbit(bench: Bench, events: int, path: Path, classes: int, *more: str) -> Lap:
    options = ["--binary"] if classes == 2 else ["--oaa", str(classes)]
    options += ["--loss_function", "logistic", *more]
    options += ["-d", str(path), "-f", str(bench.new_path(".model"))]
    lap, output = processes.timed("-m", "vowpalwabbit", *options)
    totals = dict(re.findall(r"^(.+) = (.+)$", output, re.MULTILINE))
    assert int(totals["number of examples"]) == events, output
    return lap._replace(error=100 * float(totals["average loss"]))


def json_rows(
    bench: Bench,
    title: str,
    frame: pl.DataFrame,
    contests: Sequence[Contest],
    classes: int = 2,
    fields: Sequence[str] = (),
) -> Iterator[list[str]]:
    path, size = bench.new_path(".jsonl"), len(frame)
    frame.write_ndjson(path)
    ours = partial(processes.learn, bench, size, path, "--label", LABEL, *fields)
    sides = {}
    for model, peer in contests:
        sides[model] = partial(ours, *MODELS[model])
        sides[peer] = partial(vowpal_wabbit, bench, size, path, classes, *PEERS[peer])
    laps = race(sides, bench.rounds(3))
    path.unlink()
    for model, peer in contests:
        yield row(f"{title}, {model}", peer, size, laps[model], laps[peer])


def dense_rows(bench: Bench) -> Iterator[list[str]]:
    size = bench.size(2_000_000)
    contests = [*LINEAR_MODELS, ("auto", QUADRATIC)]
    yield from json_rows(bench, "dense", workloads.dense_frame(size), contests)
    unrounded = workloads.dense_frame(size, decimals=None)
    yield from json_rows(bench, "dense, 17 digits", unrounded, LINEAR_MODELS[:1])


def dataset_rows(bench: Bench, dataset: Dataset) -> Iterator[list[str]]:
    size, contests = REAL_SETS[dataset.name]
    frame = workloads.repeated(dataset, bench.size(size))
    fields = ["--text", TEXT] if dataset.text else []
    return json_rows(bench, dataset.name, frame, contests, len(dataset.labels), fields)


def first_prediction() -> float:
    """Seconds from the start of the process to its answer, while stdin stays open."""
    command = [*COMMAND, "learn", "--label", LABEL, "--predictions", "-", "--quiet"]
    (line,) = workloads.json_lines(workloads.dense(1))
    started = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(line)
        process.stdin.flush()
        assert b"prediction" in process.stdout.readline()
        return time.perf_counter() - started


def run(bench: Bench) -> None:
    rows = list(dense_rows(bench))
    for dataset in bench.datasets(*REAL_SETS):
        rows += dataset_rows(bench, dataset)
    print_table("The whole process on a JSON file, per event", HEADER, rows)
    starts = [first_prediction() for _ in range(bench.rounds(9))]
    print_table(
        "From the start to the first prediction on stdin",
        ["starts", "median, s", "longest, s"],
        [[str(len(starts)), figure(statistics.median(starts)), figure(max(starts))]],
    )
