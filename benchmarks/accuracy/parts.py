"""The parts of the accuracy benchmark, and the run that ends with all their targets."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from . import comparisons, costs, hard_cases, published
from .rivals import Rivals
from .study import Study
from .tables import Target, print_targets

PARTS: dict[str, Callable[[Study], Iterable[Target]]] = {
    "peers": comparisons.with_all_peers,
    "earlier": comparisons.on_earlier_sets,
    "untuned": comparisons.on_untuned_sets,
    "delay": comparisons.under_delay,
    "late": hard_cases.late_labels,
    "pairs": hard_cases.pairs,
    "codes": hard_cases.codes,
    "rare": hard_cases.rare_class,
    "flip": hard_cases.flipped_labels,
    "speed": costs.speed,
    "size": costs.size,
    "published": published.mistake_rates,
}


def run(data: Path | None, rivals: Rivals | None = None, parts: Sequence[str] = ()) -> None:
    """Without `data`, only the sets that are bundled or made up are run."""
    study = Study(data, rivals or Rivals())
    targets = [target for name in parts or PARTS for target in PARTS[name](study)]
    if targets:
        print_targets(targets)
