"""The shape of a state file's `input` and `run`. The model checks its own part as it loads."""

from typing import Annotated, Any, NotRequired, TypedDict

import msgspec

Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Label = str | int | float | bool


class _Input(TypedDict, total=False):
    source: str | list[str]
    label: str | None
    id: str | None
    weight: str | None
    time: str | None
    format: str
    columns: list[str] | None
    decimal_comma: bool
    shuffle: int | None
    label_timeout: float | None
    default_label: Label | None
    max_waiting: Count | None


class _Budget(TypedDict):
    max_passes: Count
    tolerance: Count
    max_mistakes: Count | None
    per: Count | None
    on_budget: str


class _Tally(TypedDict):
    counts: dict[str, Annotated[float, msgspec.Meta(ge=0, le=1e19)]]
    classes: list[dict[str, Count]]
    next_point: Count
    clock: Count


class _Run(TypedDict):
    tally: _Tally
    budget: _Budget
    positions: dict[str, dict[str, Any]]
    pass_starts: list[tuple[Count, Count, Count]]
    pass_number: Annotated[int, msgspec.Meta(ge=0, lt=2**32)]
    stopped: str | None
    waiting: dict[str, Any] | None


class _State(TypedDict):
    model: dict[str, dict[str, Any]]
    input: NotRequired[_Input]
    run: NotRequired[_Run]


class _FileCursor(TypedDict):
    records: Count
    checksum: Count


class _SpoolCursor(TypedDict):
    of: dict[str, dict[str, Any]]
    taken: Count


def check(state: dict[str, Any]) -> None:
    """Raises ValueError, naming the first value that is out of place."""
    checked = msgspec.convert(state, _State)
    if "run" in checked:
        _check_positions(checked["run"]["positions"])


def _check_positions(positions: dict[str, dict[str, Any]]) -> None:
    for lane, cursor in positions.items():
        if lane.startswith(("file:", "labels:file:")):
            msgspec.convert(cursor, _FileCursor)
        elif lane.startswith("shuffle:"):
            _check_positions(msgspec.convert(cursor, _SpoolCursor)["of"])
