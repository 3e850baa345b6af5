"""How a member declares its settings and its state.

Checking, saving, restoring and merging follow from the declaration: see `Member`.
"""

from dataclasses import dataclass
from enum import Enum
from functools import cache
from typing import Annotated, Any, TypedDict

from msgspec import Meta

from .layout import Size

Positive = Annotated[float, Meta(ge=1e-9, le=1e12)]
Share = Annotated[float, Meta(ge=0, le=1)]


def Whole(least: int, most: int) -> Any:
    return Annotated[int, Meta(ge=least, le=most)]


def Between(least: float, most: float) -> Any:
    return Annotated[float, Meta(ge=least, le=most)]


def Record(name: str, /, **shapes: Any) -> Any:
    """The shape of a dict that has these keys."""
    return TypedDict(name, shapes)  # type: ignore[operator]


@dataclass
class Setting:
    """A saved model keeps the value that it was made with."""

    value: Any  # for a new model
    shape: Any  # a type that msgspec can check
    before: Any = None  # for a model that was saved before there was such a setting


class Merge(Enum):
    ADD = "the sum; the mean if the models share a past, which each of them has counted"
    MEAN = "the mean, weighted by each model's share"
    MOST = "the greatest"


ADD, MEAN, MOST = Merge.ADD, Merge.MEAN, Merge.MOST


@dataclass
class Scalar:
    """One number, in a public attribute."""

    merge: Merge
    shape: Any = Size


@dataclass
class ByClass:
    """A number for each class, in `Doubles`."""

    merge: Merge
    shape: Any = list[Size]


@dataclass
class ByFeature:
    """The member's `cells`. With MEAN they are weights, and follow their features' scale."""

    merge: Merge
    shape: Any = Record("Cells", shared=memoryview, block_rows=memoryview, blocks=memoryview) | None


@dataclass
class Store:
    """An object with its own `dump()` and `restore(saved, classes)`, which its member merges."""

    shape: Any
    is_local: bool = False  # whether a group leaves it unsent: see `Member.keep_local`


@cache
def spec_shape(kind: Any) -> Any:
    """Cached, since msgspec compiles a checker for each new type."""
    shapes = {key: setting.shape for key, setting in kind.settings.items()}
    return Record(kind.__name__, name=str, **shapes)


@cache
def state_shape(kind: Any) -> Any:
    shapes = {
        key: part.shape | None if is_local(part) else part.shape for key, part in kind.state.items()
    }
    return Record(kind.__name__, **shapes)


def is_local(part: object) -> bool:
    return isinstance(part, Store) and part.is_local
