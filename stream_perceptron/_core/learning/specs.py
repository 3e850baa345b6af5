"""What each kind of member is built from. The specs are saved with the model that they made."""

from typing import Annotated, Literal, TypedDict

from msgspec import Meta

Positive = Annotated[float, Meta(ge=1e-9, le=1e12)]
Share = Annotated[float, Meta(ge=0, le=1)]
Bits = Annotated[int, Meta(ge=4, le=20)]  # of a hash that picks a slot
Stored = Annotated[int, Meta(ge=1, le=2**16)]  # events
Units = Annotated[int, Meta(ge=0, le=512)]
Depth = Annotated[int, Meta(ge=2, le=8)]  # fields


class Linear(TypedDict):
    name: str
    rule: Literal["rosenblatt", "reflection", "pa", "arow"]
    setting: Annotated[float, Meta(gt=0, le=1e12)]
    averaged: bool
    bands: bool


class Logistic(TypedDict):
    name: str
    number_variance: Positive
    category_variance: Positive
    token_variance: Positive
    band_variance: Positive
    bias_variance: Positive
    most_precision: Positive  # that a weight can gain, so that it never freezes
    least_error: Share  # a smaller gradient is not worth an update
    caution: Share


class Bayes(TypedDict):
    name: str
    smoothing: Annotated[float, Meta(ge=1e-3, le=1e3)]


class Recent(TypedDict):
    name: str
    rate: Share
    floor: Positive


class Associations(TypedDict):
    name: str
    bits: Bits
    singles: Units
    category_pairs: Units
    pairs: Units  # in all, unless there are more of categories
    deep: Units
    shallowest: Depth
    deepest: Depth
    narrowest: Annotated[float, Meta(ge=0.01, le=100)]  # a grid's cell, in standard deviations
    widest: Annotated[float, Meta(ge=0.01, le=100)]
    variance: Positive
    most_precision: Positive
    least_error: Share
    caution: Share
    gain_rate: Share
    gain_fading: Share  # for each event
    least_gain: Share  # a unit below it is pruned
    most_gain: Positive
    prune_after: Stored


class Neighbours(TypedDict):
    name: str
    examples: Stored
    neighbours: Annotated[int, Meta(ge=1, le=32)]
    floor: Positive  # a vote that every class gets
    rate: Share
    interval: Stored


class Mix(TypedDict):
    weights: dict[str, float]  # to start from, by member; the others start from 0
    variance: Positive
    drift: Share
    reach: Annotated[float, Meta(gt=0, le=100)]  # the most that a member's scores may differ
    may_reset: list[str]
    stale: Share
    may_sleep: list[str]
    trial: Annotated[int, Meta(ge=1, le=2**30)]  # events that a member has to earn its weight
