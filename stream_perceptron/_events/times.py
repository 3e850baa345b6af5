"""Times, as records write them."""

import datetime
from collections.abc import Iterable
from typing import Any

from stream_perceptron._text import option

TimeRange = tuple[float, float]  # in seconds, with both ends


def to_seconds(value: Any) -> float:
    """From ISO 8601, or from seconds, milliseconds, microseconds or nanoseconds since 1970."""
    if isinstance(value, datetime.date):
        value = value.isoformat()
    # No number has a colon, and a failed `float` costs more than the parsing.
    if type(value) is str and ":" in value:
        return _from_iso(value)
    try:
        seconds = float(value)
    except ValueError:
        return _from_iso(value)
    if not abs(seconds) < 1e20:
        raise ValueError(value)
    while seconds > 1e11:
        seconds /= 1000
    return seconds


def _from_iso(text: str) -> float:
    moment = datetime.datetime.fromisoformat(text)
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=datetime.UTC)
    return moment.timestamp()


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
