"""This checkout beside an earlier release, on the same frames and files."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import polars as pl

from tests.support.programs import MissingProgram

from . import processes, workloads
from .accuracy import print_table
from .bench import Bench
from .files import MODELS
from .race import HEADER, Lap, race, row
from .workloads import KEYS, LABEL


def race_row(
    bench: Bench,
    work: str,
    size: int,
    lines: Iterable[bytes],
    options: Sequence[object] = (),
) -> list[str]:
    path = workloads.write(bench.new_path(".jsonl"), lines)
    learn = partial(processes.learn, bench, size, path, "--label", LABEL)
    sides: dict[str, partial[Lap]] = {
        "ours": partial(learn, *options),
        "theirs": partial(learn, *options, python=bench.released),
    }
    laps = race(sides, bench.rounds(3))
    path.unlink()
    return row(work, "the release", size, laps["ours"], laps["theirs"])


def frame_row(bench: Bench, library: str) -> list[str]:
    """Eight columns of strings and six of numbers, as in a census."""
    size = bench.size(500_000)
    frame = workloads.dense_frame(size)
    words = {key: pl.format("level {}", (5 * pl.col(key)).cast(int)) for key in KEYS[:8]}
    frame.select(*KEYS[8:14], LABEL, **words).write_parquet(path := bench.new_path(".parquet"))

    def lap(python: Path | None) -> Lap:
        _, output = processes.timed(processes.PEERS / "learn_many.py", library, path, python=python)
        return Lap(*map(float, output.split()[:2]))

    sides = {"ours": partial(lap, None), "theirs": partial(lap, bench.released)}
    laps = race(sides, bench.rounds(3))
    return row(f"`learn_many`, {library}", "the release", size, laps["ours"], laps["theirs"])


def rows(bench: Bench) -> Iterator[list[str]]:
    yield from (frame_row(bench, library) for library in ("pandas", "polars"))

    size = bench.size(300_000)
    options = ["--id", "id", "--predictions", bench.new_path(".jsonl")]
    late = workloads.with_late_labels(size, delay=1000)
    yield race_row(bench, "late labels by id, with predictions", size, late, options)

    orders = workloads.json_lines(workloads.orders(size))
    yield race_row(bench, "orders, with predictions", size, orders, [*options, "--time", "at"])

    size = bench.size(1_000_000)
    categories = workloads.json_lines(workloads.categories(size, features=size))
    yield race_row(
        bench, "a million categories, `--linear`", size, categories, MODELS["`--linear`"]
    )

    dense = workloads.dense_frame(size).write_ndjson().encode()
    for model, options in MODELS.items():
        yield race_row(bench, f"dense JSON, {model}", size, [dense], options)


def run(bench: Bench) -> None:
    if bench.released is None:
        raise MissingProgram("it needs --released")
    print_table("Beside the release, per event", HEADER, list(rows(bench)))
