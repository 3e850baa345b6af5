"""The whole process on a Parquet file, beside a loop of pyarrow and river, and its memory."""

from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tests.support.cli import COMMAND

from . import processes, workloads
from .accuracy import print_table
from .bench import Bench
from .race import HEADER, figure, race, row
from .workloads import KEYS, LABEL

# From a small parent, since Linux counts a parent's memory in its child's peak.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak if sys.platform == "darwin" else peak * 1024)
"""


def dense_file(bench: Bench, events: int, decimals: int | None = 4) -> Path:
    """In one row group, which is the hardest to read in flat memory."""
    X, y = workloads.dense_arrays(events, decimals=decimals)
    table = pa.table({**dict(zip(KEYS, X.T, strict=True)), LABEL: y})
    pq.write_table(table, path := bench.new_path(".parquet"), row_group_size=events)
    return path


def speed_row(bench: Bench, title: str, decimals: int | None) -> list[str]:
    size = bench.size(1_000_000)
    path = dense_file(bench, size, decimals)
    sides = {
        "ours": partial(processes.learn, bench, size, path, "--label", LABEL),
        "theirs": partial(processes.peer, "river_parquet.py", size, path),
    }
    laps = race(sides, bench.rounds(3))
    path.unlink()
    peer = "pyarrow's reader and river's Perceptron"
    return row(f"{title} Parquet, Rosenblatt", peer, size, laps["ours"], laps["theirs"])


def memory_row(bench: Bench, events: int) -> list[str]:
    path = dense_file(bench, events)
    command = [*COMMAND, "learn", path, "--label", LABEL, "--quiet"]
    _, output = processes.timed("-c", PEAK_MEMORY, *command)
    cells = [f"{events:,}", figure(path.stat().st_size / 1e6), figure(int(output.split()[0]) / 1e6)]
    path.unlink()
    return cells


def run(bench: Bench) -> None:
    rows = [speed_row(bench, "dense", 4), speed_row(bench, "dense, 17 digits,", None)]
    print_table("The whole process on a Parquet file, per event", HEADER, rows)
    print_table(
        "Peak memory on a Parquet file of one row group",
        ["events", "file, MB", "resident, MB"],
        [memory_row(bench, bench.size(events)) for events in (250_000, 1_000_000, 4_000_000)],
    )
