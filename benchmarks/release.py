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
    target: str = "",
) -> list[str]:
    path = workloads.write(bench.new_path(suffix), lines)
    # The first release's `--rule auto` was linear, and had no flag to say so.
    old_options = [option for option in options if option != "--linear"]
    learn = partial(processes.learn, bench, size, path, "--label", LABEL)
    sides: dict[str, partial[Lap]] = {
        "ours": partial(learn, *options),
        "theirs": partial(learn, *old_options, python=bench.released),
    }
    laps = race(sides, bench.rounds(3))
    path.unlink()
    return row(work, "the release", size, laps["ours"], laps["theirs"], target)


def rows(bench: Bench) -> Iterator[list[str]]:
    size = bench.size(500_000)
    orders = workloads.json_lines(workloads.orders(size))
    options = ["--id", "id", "--time", "at", "--predictions", bench.new_path(".jsonl")]
    yield race_row(bench, "orders, with predictions", size, ".jsonl", orders, options, "2× / 3×")

    many = bench.size(2_000_000)
    categories = workloads.json_lines(workloads.categories(many, bench.size(1_000_000)))
    work = "ten categories over a million features, `--linear`"
    yield race_row(bench, work, many, ".jsonl", categories, LINEAR, "2.5× / 4×")

    for work, suffix, lines, options in (
        ("dense JSON, Rosenblatt", ".jsonl", workloads.json_lines, []),
        ("dense JSON, `--linear`", ".jsonl", workloads.json_lines, LINEAR),
        ("dense CSV, Rosenblatt", ".csv", workloads.csv_lines, []),
        ("dense libsvm, Rosenblatt", ".libsvm", workloads.libsvm_lines, []),
    ):
        yield race_row(bench, work, size, suffix, lines(workloads.dense(size)), options, "0.9×")


def run(bench: Bench) -> None:
    if bench.released is None:
        raise MissingProgram("it needs --released")
    print_table("The whole process beside the release, per event", HEADER, list(rows(bench)))
