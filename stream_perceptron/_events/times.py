"""Times, as records write them."""

import datetime
from collections.abc import Iterable
from typing import Any

from stream_perceptron._text import option

TimeRange = tuple[float, float]  # in seconds, with both ends

_from_iso = datetime.datetime.fromisoformat
_EPOCH = datetime.datetime(1970, 1, 1)


def to_seconds(value: Any) -> float:
    """From ISO 8601, or from seconds, milliseconds, microseconds or nanoseconds since 1970."""
    # No number has a colon, and a failed `float` costs more than the parsing.
    if type(value) is str and ":" in value:
        return _seconds_of(_from_iso(value))
    if isinstance(value, datetime.date):
        return _seconds_of(_from_iso(value.isoformat()))
    try:
        seconds = float(value)
    except ValueError:
        return _seconds_of(_from_iso(value))
    if not abs(seconds) < 1e20:
        raise ValueError(value)
    while seconds > 1e11:
        seconds /= 1000
    return seconds


def _seconds_of(moment: datetime.datetime) -> float:
    """A time without a zone is taken as UTC."""
    return moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()


def to_ranges(given: str | Iterable[str | tuple[Any, Any]]) -> list[TimeRange]:
    """From "FROM..TO", or from several such texts or pairs of times."""
    return sorted({_to_range(one) for one in ([given] if isinstance(given, str) else given)})


def _to_range(given: str | tuple[Any, Any]) -> TimeRange:
    try:
        first, last = map(str.strip, given.split("..")) if isinstance(given, str) else given
        start, end = to_seconds(first), to_seconds(last)
    except (ValueError, TypeError, OverflowError):
        raise ValueError(
            f"{option('skip')} takes two times, such as 2026-03-01T10:00..2026-03-01T11:00, "
            f"not {given!r:.80}"
        ) from None
    if start > end:
        raise ValueError(f"{option('skip')}: {given!r:.80} ends before it starts")
    return start, end


def is_within(time: float | None, ranges: Iterable[TimeRange]) -> bool:
    return time is not None and any(start <= time <= end for start, end in ranges)
