"""Markdown tables, and figures beside their targets."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Target(NamedTuple):
    measure: str
    value: float
    must: float
    aim: float | None = None
    higher_is_better: bool = False

    def reaches(self, bound: float) -> bool:
        return self.value >= bound if self.higher_is_better else self.value <= bound

    def verdict(self) -> str:
        if not self.reaches(self.must):
            return "MISSED"
        if self.aim is not None and not self.reaches(self.aim):
            return "met, short of the aim"
        return "met"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"## {title}\n")
    for row in (header, ["---", *["---:"] * (len(header) - 1)], *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def print_targets(targets: Iterable[Target]) -> None:
    rows = []
    for target in targets:
        aim = "" if target.aim is None else f"{target.aim:g}"
        rows.append(
            [target.measure, f"{target.value:.3g}", f"{target.must:g}", aim, target.verdict()]
        )
    print_table("Targets", ["measure", "measured", "must", "aim", ""], rows)
