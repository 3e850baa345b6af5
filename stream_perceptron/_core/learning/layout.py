"""The shape of each part of what a model saves, so that bad content is always a ValueError."""

from typing import Annotated, Any, Literal, TypedDict

import msgspec

Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]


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


class LinearSpec(TypedDict):
    name: str
    rule: Literal["rosenblatt", "reflection", "pa", "arow"]
    setting: Annotated[float, msgspec.Meta(gt=0, le=1e12)]
    averaged: bool
    bands: bool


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


def checked(saved: object, shape: Any) -> Any:
    """The parts of `saved` that the shape names. Tables are not copied."""
    try:
        return msgspec.convert(saved, shape)
    except msgspec.ValidationError as error:
        raise ValueError(f"{shape.__name__}: {error}") from None
