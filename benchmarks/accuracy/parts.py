"""The parts of the accuracy benchmark, each of which prints its tables."""

from collections.abc import Callable, Sequence
from pathlib import Path

from . import beside_boosting, comparisons, costs, hard_cases, published, vectors
from .rivals import Rivals
from .study import Study

PARTS: dict[str, Callable[[Study], None]] = {
    "boosting": beside_boosting.on_shuffled_sets,
    "late": beside_boosting.with_late_labels,
    "others": beside_boosting.on_other_sets,
    "long": beside_boosting.on_a_long_stream,
    "peers": comparisons.with_all_peers,
    "linear": comparisons.with_linear_peers,
    "untuned": comparisons.on_untuned_sets,
    "released": comparisons.with_release,
    "text": vectors.text_with_embeddings,
    "xor": vectors.xor_beside_a_vector,
    "pairs": hard_cases.pairs,
    "codes": hard_cases.codes,
    "rare": hard_cases.rare_class,
    "flip": hard_cases.flipped_labels,
    "speed": costs.speed,
    "window": costs.at_a_full_window,
    "size": costs.size,
    "published": published.mistake_rates,
}


def run(data: Path | None, rivals: Rivals | None = None, parts: Sequence[str] = ()) -> None:
    """Without `data`, only the sets that are bundled or made up are run."""
    study = Study(data, rivals or Rivals())
    for name in parts or PARTS:
        PARTS[name](study)
