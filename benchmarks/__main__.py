"""Runs the benchmarks, and prints Markdown tables."""

import argparse
import os
import platform
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

from tests.support.programs import MissingProgram

from . import (
    accuracy,
    avro,
    entities,
    files,
    groups,
    growth,
    histories,
    labels,
    library,
    release,
    service,
    topics,
    waiting,
)
from .accuracy.rivals import Rivals
from .bench import Bench

BENCHMARKS: dict[str, Callable[[Bench], None]] = {
    "library": library.run,
    "files": files.run,
    "release": release.run,
    "histories": histories.run,
    "growth": growth.run,
    "memory": growth.memory,
    "soak": growth.soak,
    "service": service.run,
    "waiting": waiting.run,
    "entities": entities.run,
    "labels": labels.run,
    "kafka": topics.run,
    "avro": avro.run,
    "groups": groups.run,
    "accuracy": lambda bench: accuracy.run(
        None if bench.quick else bench.data, Rivals(released_python=bench.released)
    ),
}
PACKAGES = ("river", "scikit-learn", "vowpalwabbit", "msgspec", "kafka-python", "confluent-kafka")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}")
    parser.add_argument("--data", type=Path, metavar="DIR", help="the folder of data files")
    parser.add_argument(
        "--released", type=Path, metavar="PYTHON", help="an interpreter with a release to race"
    )
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that all runs")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in BENCHMARKS]:
        parser.error(f"no benchmark {unknown[0]!r}: choose from {', '.join(BENCHMARKS)}")
    if options.data and not options.data.is_dir():
        parser.error(f"--data {options.data} is not a folder")
    if options.released and not options.released.is_file():
        parser.error(f"--released {options.released} is not a file")

    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, ", end="")
    print(f"Python {platform.python_version()},", ", ".join(f"{p} {version(p)}" for p in PACKAGES))
    print("\nThese --quick sizes are too small to compare.\n" if options.quick else "")
    with ExitStack() as resources:
        folder = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="benchmarks-")))
        bench = Bench(options.data, options.released, options.quick, folder, resources)
        for name in options.names or BENCHMARKS:
            started = time.monotonic()
            try:
                BENCHMARKS[name](bench)
            except MissingProgram as missing:
                print(f"Skipped {name}: {missing}.\n")
            print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
