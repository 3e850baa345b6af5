"""Measures accuracy beside river and Vowpal Wabbit, and prints Markdown tables."""

import argparse
from pathlib import Path

from .parts import PARTS, run
from .rivals import DEFAULT_CACHE, Rivals

parser = argparse.ArgumentParser("python -m benchmarks.accuracy", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
parser.add_argument("--data", type=Path, metavar="DIR", help="the folder of data files")
parser.add_argument(
    "--cache", type=Path, default=DEFAULT_CACHE, metavar="DIR", help="where peers' scores are kept"
)
parser.add_argument(
    "--released", type=Path, metavar="PYTHON", help="an interpreter with the release to compare to"
)
options = parser.parse_args()
if unknown := [name for name in options.parts if name not in PARTS]:
    parser.error(f"no part {unknown[0]!r}: choose from {', '.join(PARTS)}")
if options.data and not options.data.is_dir():
    parser.error(f"--data {options.data} is not a folder")
if options.released and not options.released.is_file():
    parser.error(f"--released {options.released} is not a file")
run(options.data, Rivals(options.cache, options.released), options.parts)
