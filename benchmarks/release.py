"""The whole process beside an earlier release's, on the same files."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from tests.support.programs import MissingProgram

from . import processes, workloads
from .accuracy import print_table
from .bench import Bench
from .race import HEADER, Lap, race, row
from .workloads import LABEL

LINEAR = ["--rule", "auto", "--linear"]


def race_row(
    bench: Bench,
    work: str,
    size: int,
    suffix: str,
    lines: Iterable[bytes],
    options: Sequence[object] = (),
) -> list[str]:
    path = workloads.write(bench.new_path(suffix), lines)
    learn = partial(processes.learn, bench, size, path, "--label", LABEL)
    sides: dict[str, partial[Lap]] = {
        "ours": partial(learn, *options),
        "theirs": partial(learn, *options, python=bench.released),
    }
    laps = race(sides, bench.rounds(3))
    path.unlink()
    return row(work, "the release", size, laps["ours"], laps["theirs"])


def rows(bench: Bench) -> Iterator[list[str]]:
    size = bench.size(500_000)
    orders = workloads.json_lines(workloads.orders(size))
    options = ["--id", "id", "--time", "at", "--predictions", bench.new_path(".jsonl")]
    yield race_row(bench, "orders, with predictions", size, ".jsonl", orders, options)

    many = bench.size(2_000_000)
    categories = workloads.json_lines(workloads.categories(many, bench.size(1_000_000)))
    work = "ten categories over a million features, `--linear`"
    yield race_row(bench, work, many, ".jsonl", categories, LINEAR)

    for work, suffix, lines, options in (
        ("dense JSON, Rosenblatt", ".jsonl", workloads.json_lines, []),
        ("dense JSON, `--linear`", ".jsonl", workloads.json_lines, LINEAR),
        ("dense JSON, auto", ".jsonl", workloads.json_lines, ["--rule", "auto"]),
        ("dense CSV, Rosenblatt", ".csv", workloads.csv_lines, []),
        ("dense libsvm, Rosenblatt", ".libsvm", workloads.libsvm_lines, []),
    ):
        yield race_row(bench, work, size, suffix, lines(workloads.dense(size)), options)


def run(bench: Bench) -> None:
    if bench.released is None:
        raise MissingProgram("it needs --released")
    print_table("The whole process beside the release, per event", HEADER, list(rows(bench)))
