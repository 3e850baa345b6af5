"""A run's counters, as a state holds them. The compiled `Tally` writes and reads this."""

from typing import Annotated, TypedDict

import msgspec

from .positions import Count

ClassIndex = Annotated[int, msgspec.Meta(ge=-1, le=2**20)]  # -1 for none


class SavedClassCounts(TypedDict):
    labelled: Count
    predicted: Count
    correct: Count


class SavedTally(TypedDict):
    counts: dict[str, Count | Annotated[float, msgspec.Meta(ge=0, le=1e19)]]
    classes: list[SavedClassCounts]
    outcomes: bytes
    majority: ClassIndex
    last: ClassIndex
    curve: list[tuple[Count, Count, Count, Count]]
    next_point: Count
    clock: Count  # labelled events learned, by which `charges` are dated
    charges: list[Count]


def labelled_events(tally: SavedTally) -> int:
    return int(tally["counts"].get("labelled", 0))
