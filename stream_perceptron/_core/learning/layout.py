"""The shape of each part of what a model saves, so that bad content is always a ValueError."""

from typing import Annotated, Any, TypedDict

import msgspec

Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Finite = Annotated[float, msgspec.Meta(ge=-1e100, le=1e100)]
Size = Annotated[float, msgspec.Meta(ge=0, le=1e100)]
SingleSize = Annotated[float, msgspec.Meta(ge=0, le=1e30)]  # kept in single precision
LogStretch = Annotated[float, msgspec.Meta(ge=-10, le=10)]
Field = tuple[Annotated[int, msgspec.Meta(ge=0, lt=2**32)], bool]  # its hash; whether a number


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


class Design(TypedDict):
    ensemble: dict[str, Any]
    members: list[dict[str, Any]]


class Cells(TypedDict):
    shared: memoryview
    block_rows: memoryview
    blocks: memoryview


class Weights(TypedDict):
    steps: Count
    cells: Cells | None  # None for blank ones


class Standing(TypedDict):
    error: float
    spread: float


class Committee(TypedDict):
    members: list[dict[str, Any]]
    standings: list[Standing]
    leading: Count
    calibration: list[float] | None  # None for a fresh one


class Logistic(TypedDict):
    cells: Cells | None


class Bayes(TypedDict):
    cells: Cells | None
    totals: list[Size]
    usual_present: Size


class Recent(TypedDict):
    shares: list[Size]


class HashedRows(TypedDict):
    slots: memoryview
    values: memoryview


class Examples(TypedDict):
    width: Annotated[int, msgspec.Meta(ge=0, le=256, multiple_of=32)]
    next: Count
    added: Count
    table: memoryview


class Associations(TypedDict):
    steps: Count
    revive_at: Count
    fields: list[Field]
    units: list[tuple[int, SingleSize, SingleSize]]  # key, gain, squares
    rows: HashedRows


class Neighbours(TypedDict):
    fields: list[Field]
    stretches: list[tuple[LogStretch, SingleSize, Annotated[float, msgspec.Meta(gt=0, le=20)]]]
    examples: Examples


class History(TypedDict):
    count: Size
    noise: Annotated[float, msgspec.Meta(gt=0, lt=1)]
    residual: Finite
    residual_products: Finite
    residual_squares: Size
    loss: Finite
    usual_loss: Finite


class Blend(TypedDict):
    weights: list[Finite]
    covariance: list[list[Finite]]
    history: History


class Record(TypedDict):
    error: Finite
    lowest_error: Finite
    age: Count
    sleep: Count
    naps: Count


class Roster(TypedDict):
    events: Count
    records: list[Record]


class Mix(TypedDict):
    members: list[dict[str, Any]]
    blend: Blend
    roster: Roster
    log_usual_weight: Finite


def checked(saved: object, shape: Any) -> Any:
    """The parts of `saved` that the shape names. Tables are not copied."""
    try:
        return msgspec.convert(saved, shape)
    except msgspec.ValidationError as error:
        raise ValueError(f"{shape.__name__}: {error}") from None
