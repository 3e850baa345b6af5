"""The shape of what a model saves beside its members, so that bad content is a ValueError."""

from typing import Annotated, Any, NamedTuple, NotRequired, TypedDict

import msgspec
from msgspec import Meta

Count = Annotated[int, Meta(ge=0, le=2**62)]
Finite = Annotated[float, Meta(ge=-1e100, le=1e100)]
Size = Annotated[float, Meta(ge=0, le=1e100)]
SingleSize = Annotated[float, Meta(ge=0, le=1e30)]  # kept in single precision

# A spec for the "ensemble" and one for each of the "members", in plain values, as they are saved.
Design = dict[str, Any]


class Term(NamedTuple):
    """A part of a score, which adds value × weight to it."""

    name: Any
    field: int | None  # the hash of the path of the field that it comes from
    value: float
    weight: float
    is_token: bool = False


class Learned(TypedDict):
    events: Count
    mistakes: Count
    updates: Count
    short_events: Count
    merged: bool
    weighted: bool
    labels: list[Any]
    counts: list[float]
    total_count: float
    design: dict[str, Any] | None
    features: dict[str, Any]
    ensemble: dict[str, Any]


class SavedDesign(TypedDict):
    ensemble: dict[str, Any]
    members: list[dict[str, Any]]


class Standing(TypedDict):
    error: float
    spread: float


class Committee(TypedDict):
    members: list[dict[str, Any]]
    standings: list[Standing]
    leading: Count
    calibration: list[float] | None  # None for a fresh one


class History(TypedDict):
    count: Size
    noise: Annotated[float, Meta(gt=0, lt=1)]
    residual: Finite
    residual_products: Finite
    residual_squares: Size
    loss: Finite
    usual_loss: Finite
    corrected_loss: NotRequired[Size]  # not in format 2


class Blend(TypedDict):
    weights: list[Finite]
    covariance: list[list[Finite]]
    history: History


class MemberRecord(TypedDict):
    """How a member of a mix has done. roster.pxi explains the keys."""

    error: Finite
    lowest_error: Finite
    age: Count
    sleep: Count
    naps: Count


class Roster(TypedDict):
    events: Count
    records: list[MemberRecord]


class SecondStageSpec(TypedDict):
    base_weight: Finite  # that the first stage's scores start from
    variance: Annotated[float, Meta(ge=1e-9, le=1e12)]
    drift: Annotated[float, Meta(ge=0, le=1)]
    scale_variance: Annotated[float, Meta(ge=0, le=100)]  # see `Blend`
    noise_speed: Annotated[float, Meta(gt=0, le=100)]
    late_noise_speed: Annotated[float, Meta(gt=0, le=100)]
    late_importance: Annotated[float, Meta(gt=0, le=1)]  # of a late label, in both blends
    reset_with: list[str]  # the members whose reset shows that the stored past is of no more use


class MixSpec(TypedDict):
    weights: dict[str, float]  # to start from, by member; the others start from 0
    variance: Annotated[float, Meta(ge=1e-9, le=1e12)]
    drift: Annotated[float, Meta(ge=0, le=1)]
    reach: Annotated[float, Meta(gt=0, le=100)]  # the most that a member's scores may differ
    may_reset: list[str]
    stale: Annotated[float, Meta(ge=0, le=1)]
    may_sleep: list[str]
    trial: Annotated[int, Meta(ge=1, le=2**30)]  # events that a member has to earn its weight
    short_memory: NotRequired[list[str]]  # members that count only as far as an event follows on
    second_stage: NotRequired[SecondStageSpec]


Sketch = list[Annotated[float, Meta(ge=-1e30, le=1e30)]]
GapCounts = list[list[Annotated[int, Meta(ge=0, le=2**20)]]]


class Continuity(TypedDict):
    events: Count
    last: Sketch
    landmarks: list[Sketch]
    gaps_to_last: GapCounts
    gaps_to_landmarks: GapCounts
    usual_scores: list[Finite]


class Mix(TypedDict):
    members: list[dict[str, Any]]
    blend: Blend
    roster: Roster
    log_usual_weight: Finite
    second_blend: NotRequired[Blend]
    continuity: NotRequired[Continuity]
    is_turned: NotRequired[bool]


def checked(saved: object, shape: Any) -> Any:
    """The parts of `saved` that the shape names. Tables are not copied."""
    try:
        return msgspec.convert(saved, shape)
    except msgspec.ValidationError as error:
        raise ValueError(f"{shape.__name__}: {error}") from None
