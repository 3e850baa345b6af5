"""The entities, as a state holds them."""

from typing import Annotated, Any, Literal

import msgspec


class SavedEntities(msgspec.Struct, frozen=True, kw_only=True):
    rows: Any  # bytes: one row of doubles for each entity, laid out as table.pxi says
    columns: list[tuple[Literal["number", "category", "class"], str]]  # each with its field
    classes: list[tuple[str | int | float | bool, Annotated[int, msgspec.Meta(ge=0, lt=2**62)]]]
    time: float  # of the last event
    evicted: Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
