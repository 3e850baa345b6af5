"""The whole process on CSV, libsvm and Parquet, beside Vowpal Wabbit on its own text format."""

from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl
import pyarrow.parquet as pq

from tests.support.cli import COMMAND

from . import processes, workloads
from .accuracy import print_table
from .bench import Bench
from .files import MODELS, vowpal_wabbit
from .race import HEADER, figure, race, row
from .workloads import LABEL

EVENTS = 1_500_000
PEER = "Vowpal Wabbit"
WRITERS = {
    "CSV": lambda frame, path: frame.write_csv(path),
    "libsvm": lambda frame, path: workloads.write_pairs(path, frame, after_label=" "),
    "Parquet": lambda frame, path: pq.write_table(frame.to_arrow(), path),
}
# From a small parent, since Linux counts a parent's memory in its child's peak.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak if sys.platform == "darwin" else peak * 1024)
"""


def speed_rows(
    bench: Bench, title: str, frame: pl.DataFrame, model: str, formats: Sequence[str]
) -> Iterator[list[str]]:
    size, theirs = len(frame), bench.new_path(".vw")
    workloads.write_pairs(theirs, frame, after_label=" | ")
    paths = {name: bench.new_path(f".{name.lower()}") for name in formats}
    sides = {PEER: partial(vowpal_wabbit, bench, size, theirs, 2)}
    for name, path in paths.items():
        WRITERS[name](frame, path)
        sides[name] = partial(processes.learn, bench, size, path, "--label", LABEL, *MODELS[model])
    laps = race(sides, bench.rounds(5))
    for path in (theirs, *paths.values()):
        path.unlink()
    for name in formats:
        yield row(f"{title} as {name}, {model}", PEER, size, laps[name], laps[PEER])


def memory_row(bench: Bench, events: int) -> list[str]:
    """In one row group, which is the hardest to read in flat memory."""
    path = bench.new_path(".parquet")
    pq.write_table(workloads.dense_frame(events).to_arrow(), path, row_group_size=events)
    command = [*COMMAND, "learn", path, "--label", LABEL, "--quiet"]
    _, output = processes.timed("-c", PEAK_MEMORY, *command)
    cells = [f"{events:,}", figure(path.stat().st_size / 1e6), figure(int(output.split()[0]) / 1e6)]
    path.unlink()
    return cells


def run(bench: Bench) -> None:
    size = bench.size(EVENTS)
    rows = list(speed_rows(bench, "dense", workloads.dense_frame(size), "Rosenblatt", [*WRITERS]))
    for adult in bench.datasets("adult"):
        frame = workloads.repeated(adult, size)
        rows += speed_rows(bench, "adult", frame, "`--linear`", ["CSV", "Parquet"])
    print_table("The whole process on a history, per event", HEADER, rows)
    print_table(
        "Peak memory on a Parquet file of one row group",
        ["events", "file, MB", "resident, MB"],
        [memory_row(bench, bench.size(events)) for events in (250_000, 4_000_000)],
    )
