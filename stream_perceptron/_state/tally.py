"""A run's counters, as a state holds them. The compiled `Tally` writes and reads this."""

from typing import Annotated, NotRequired, TypedDict

import msgspec

from .positions import Count

ClassIndex = Annotated[int, msgspec.Meta(ge=-1, le=2**20)]  # -1 for none
PackedRanking = dict[str, list[Count]]  # by class; `sum_rankings` adds them


class SavedClassCounts(TypedDict):
    labelled: Count
    predicted: Count
    correct: Count


class SavedFields(TypedDict):
    names: list[str]
    blocks: bytes
    wait: Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
    samples: Count
    stride: Count
    past_size: Annotated[int, msgspec.Meta(ge=0, le=2**20)]
    before: NotRequired[dict[str, tuple[Count, float | None, bytes]]]


class SavedTally(TypedDict):
    """Older formats lack what is not required, and those measures then start from nothing."""

    counts: dict[str, Count | Annotated[float, msgspec.Meta(ge=0, le=1e19)]]
    classes: list[SavedClassCounts]
    outcomes: bytes
    ranks: NotRequired[bytes]
    weights: NotRequired[bytes]
    added: NotRequired[Count]  # to the window, in all
    ranking: NotRequired[PackedRanking]
    by_confidence: NotRequired[PackedRanking]
    confusions: NotRequired[list[tuple[ClassIndex, ClassIndex, Count]]]  # label, predicted
    compared: NotRequired["SavedTally | None"]
    fields: NotRequired[SavedFields]
    majority: ClassIndex
    last: ClassIndex
    curve: list[tuple[Count, Count, Count, Count]]
    next_point: Count
    clock: Count  # labelled events learned, by which `charges` are dated
    charges: list[Count]


def labelled_events(tally: SavedTally) -> int:
    return int(tally["counts"].get("labelled", 0))
