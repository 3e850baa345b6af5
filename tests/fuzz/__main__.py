"""Runs the fuzzers in turn for some seconds. A target, a seed and a number repeat one case."""

import argparse
import itertools
import logging
import os
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from stream_perceptron._core.learning import model
from tests.fuzz.targets import TARGETS, run_case

HANG = 300  # seconds, after which the alarm ends the process; the sanitizers slow a case tenfold


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=float, nargs="?", default=120)
    parser.add_argument("--seed", type=int, default=int(time.time()))
    parser.add_argument("--target", choices=TARGETS, action="append")
    parser.add_argument("--case", type=int, help="run only the case with this number")
    parser.add_argument("--progress", default=os.devnull, help="a file that names the present case")
    options = parser.parse_args()
    logging.disable()
    print(f"Seed {options.seed}, on {Path(model.__file__).parents[2]}", flush=True)

    names, deadline = options.target or list(TARGETS), time.monotonic() + options.seconds
    outcomes, findings = {name: Counter() for name in names}, set()
    with tempfile.TemporaryDirectory() as folder, open(options.progress, "wb", 0) as progress:
        for number in itertools.count() if options.case is None else [options.case]:
            for name in names:
                case = f"--target {name} --seed {options.seed} --case {number}"
                os.pwrite(progress.fileno(), case.ljust(80).encode(), 0)
                signal.alarm(HANG)
                try:
                    outcomes[name][run_case(name, options.seed, number, Path(folder))] += 1
                except Exception as error:
                    outcomes[name]["failed"] += 1
                    place = traceback.extract_tb(error.__traceback__)[-1]
                    if (finding := (type(error), place.filename, place.lineno)) not in findings:
                        findings.add(finding)
                        print(case, "".join(traceback.format_exception(error, limit=-3)), sep="\n")
            if time.monotonic() > deadline:
                break
    for name, counts in outcomes.items():
        print(f"{name}: {counts.total():,} cases, {dict(counts)}")
    return bool(findings)


sys.exit(main())
