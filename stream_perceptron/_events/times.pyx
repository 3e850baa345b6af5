"""Times, as records write them."""

from libc.math cimport fabs

import datetime

from stream_perceptron._text import option

TimeRange = tuple[float, float]  # in seconds, with both ends

cdef object Date = datetime.date
cdef object parse_iso = datetime.datetime.fromisoformat


def to_seconds(value):
    """From ISO 8601, or from seconds, milliseconds, microseconds or nanoseconds since 1970."""
    cdef double seconds
    # No number has a colon, and a failed `float` costs more than the parsing.
    if type(value) is str and ":" in <str>value:
        return from_iso(value)
    if isinstance(value, Date):
        return from_iso(value.isoformat())
    try:
        seconds = float(value)
    except ValueError:
        return from_iso(value)
    if not fabs(seconds) < 1e20:
        raise ValueError(value)
    while seconds > 1e11:
        seconds /= 1000
    return seconds


cdef object from_iso(text):
    moment = parse_iso(text)
    if moment.tzinfo is None:
        moment = datetime.datetime.combine(moment, moment.time(), datetime.UTC)
    return moment.timestamp()


def to_ranges(given):
    """From "FROM..TO", or from several such texts or pairs of times."""
    return sorted({to_range(one) for one in ([given] if isinstance(given, str) else given)})


cdef tuple to_range(given):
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


def is_within(time, ranges):
    return time is not None and any([start <= time <= end for start, end in ranges])
