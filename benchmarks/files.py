"""The whole process on files, beside Vowpal Wabbit and river's readers, and the time to start."""

import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tests.support.cli import COMMAND

from . import processes, workloads
from .accuracy import print_table
from .bench import Bench
from .datasets import Dataset
from .race import HEADER, Lap, figure, race, row
from .workloads import LABEL, TEXT

RULES = {"Rosenblatt": "rosenblatt", "auto": "auto"}
VW_JSON = "Vowpal Wabbit `--json`"


def vowpal_wabbit(bench: Bench, events: int, path: Path, classes: int = 2) -> Lap:
    options = ["--binary"] if classes == 2 else ["--oaa", str(classes)]
    options += ["--json"] if path.suffix == ".jsonl" else []
    options += ["--loss_function", "logistic", "-d", str(path), "-f", str(bench.new_path(".model"))]
    lap, output = processes.timed("-m", "vowpalwabbit", *options)
    totals = dict(re.findall(r"^(.+) = (.+)$", output, re.MULTILINE))
    assert int(totals["number of examples"]) == events, output
    return lap._replace(error=100 * float(totals["average loss"]))


def dense_rows(bench: Bench) -> Iterator[list[str]]:
    size = bench.size(2_000_000)
    path = workloads.write(bench.new_path(".jsonl"), workloads.json_lines(workloads.dense(size)))
    text = workloads.write(
        bench.new_path(".vw"), workloads.libsvm_lines(workloads.dense(size), "| ")
    )
    ours = partial(processes.learn, bench, size, path, "--label", LABEL, "--rule")
    sides = {work: partial(ours, rule) for work, rule in RULES.items()}
    sides["json"] = partial(vowpal_wabbit, bench, size, path)
    sides["text"] = partial(vowpal_wabbit, bench, size, text)
    laps = race(sides, bench.rounds(5))
    for work, peer, side, target in (
        ("Rosenblatt", VW_JSON, "json", "1.5× / 3×"),
        ("auto", VW_JSON, "json", "1× / 2×"),
        ("auto", "Vowpal Wabbit, its own text format", "text", ""),
    ):
        yield row(f"dense JSON, {work}", peer, size, laps[work], laps[side], target)
    path.unlink()
    text.unlink()


def dataset_rows(bench: Bench, dataset: Dataset) -> Iterator[list[str]]:
    size = bench.size(500_000)
    lines = workloads.json_lines(workloads.repeated(dataset, size))
    path = workloads.write(bench.new_path(".jsonl"), lines)
    fields = ["--label", LABEL, *(["--text", TEXT] if dataset.text else [])]
    ours = partial(processes.learn, bench, size, path, *fields, "--rule")
    sides = {work: partial(ours, rule) for work, rule in RULES.items()}
    sides[VW_JSON] = partial(vowpal_wabbit, bench, size, path, len(dataset.labels))
    laps = race(sides, bench.rounds(3))
    for work in RULES:
        title = f"{workloads.TITLES[dataset.name]} JSON, {work}"
        yield row(title, VW_JSON, size, laps[work], laps[VW_JSON])
    path.unlink()


def reader_rows(bench: Bench) -> Iterator[list[str]]:
    size = bench.size(300_000)
    for name, lines in (("CSV", workloads.csv_lines), ("libsvm", workloads.libsvm_lines)):
        path = workloads.write(bench.new_path(f".{name.lower()}"), lines(workloads.dense(size)))
        sides = {
            "ours": partial(processes.learn, bench, size, path, "--label", LABEL),
            "theirs": partial(processes.peer, "river_file.py", size, path),
        }
        laps = race(sides, bench.rounds(3))
        peer = "river's reader and Perceptron"
        yield row(f"dense {name}, Rosenblatt", peer, size, laps["ours"], laps["theirs"], "5× / 10×")
        path.unlink()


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
    rows = [*dense_rows(bench), *reader_rows(bench)]
    for dataset in bench.datasets(*workloads.TITLES):
        rows += dataset_rows(bench, dataset)
    print_table("The whole process on a file, per event", HEADER, rows)
    starts = [first_prediction() for _ in range(bench.rounds(9))]
    print_table(
        "From the start to the first prediction on stdin",
        ["starts", "median, s", "longest, s", "must"],
        [[str(len(starts)), figure(statistics.median(starts)), figure(max(starts)), "under 1 s"]],
    )
