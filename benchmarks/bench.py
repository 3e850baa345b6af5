"""What the benchmarks of one run share."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from tests.support.broker import Broker

from .datasets import Dataset, load

QUICK_DIVISOR = 50


@dataclass
class Bench:
    data: Path | None
    released: Path | None  # a Python that has an earlier release installed
    quick: bool
    folder: Path  # removed when the run ends
    resources: ExitStack
    numbers: Iterator[int] = field(default_factory=itertools.count)

    def size(self, full: int) -> int:
        return full // QUICK_DIVISOR if self.quick else full

    def rounds(self, full: int) -> int:
        return 1 if self.quick else full

    def new_path(self, suffix: str) -> Path:
        return self.folder / f"{next(self.numbers)}{suffix}"

    def datasets(self, *names: str) -> Iterator[Dataset]:
        for name in names:
            if dataset := load(name, self.data):
                yield dataset
            else:
                print(f"Skipped {name}, for want of its file under --data.\n")

    @cached_property
    def broker(self) -> Broker:
        return self.resources.enter_context(Broker(self.folder / "kafka"))
