"""The parts of the accuracy benchmark, each of which prints its tables."""

from collections.abc import Callable, Sequence
from pathlib import Path

from . import comparisons, costs, hard_cases, published
from .rivals import Rivals
from .study import Study

PARTS: dict[str, Callable[[Study], None]] = {
    "peers": comparisons.with_all_peers,
    "linear": comparisons.with_linear_peers,
    "untuned": comparisons.on_untuned_sets,
    "released": comparisons.with_release,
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
    for name in parts or PARTS:
        PARTS[name](study)
