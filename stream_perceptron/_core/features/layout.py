"""What a vectorizer saves."""

from typing import Annotated, Any, TypedDict

import msgspec

Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]


class Names(TypedDict):
    text: memoryview  # UTF-8, end to end
    ends: memoryview  # a uint32 for each row


class Scaler(TypedDict):
    events: Count
    statistics: memoryview  # a Statistics for each number


class Saved(TypedDict):
    names: Names
    integer_keys: list[int]
    scaler: Scaler | None
    slots: Count  # how many hashed slots there may be; 0 until one is needed
    marks: bytes | None  # of the fields that were learned while hashing
    ages: memoryview | None  # an int64 for each row, if features are forgotten
    has_forgotten: bool
    infers: bool
    is_legacy: bool
    mark_features: list[str]  # such as v=NA, which go if their field proves to hold numbers
    vector_sizes: dict[str, Annotated[int, msgspec.Meta(gt=0, le=4096)]]  # by field


# For what format 1 did not save. Its number of slots follows from the limit, which was fixed.
SINCE_FORMAT_1 = {"slots": 0, "marks": None, "ages": None, "has_forgotten": False, "infers": False}
SINCE_FORMAT_2 = {"is_legacy": True, "mark_features": [], "vector_sizes": {}}


def checked(saved: Any) -> Any:
    """Raises ValueError unless it is laid out as `Saved`."""
    try:
        return msgspec.convert(SINCE_FORMAT_2 | saved if type(saved) is dict else saved, Saved)
    except msgspec.ValidationError as error:
        raise ValueError(f"the features are not laid out as expected: {error}") from None
