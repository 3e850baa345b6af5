"""Times, as records write them."""

import datetime
from typing import Any


def to_seconds(value: Any) -> float:
    """From ISO 8601, or from seconds, milliseconds, microseconds or nanoseconds since 1970."""
    try:
        seconds = float(value)
    except ValueError:
        moment = datetime.datetime.fromisoformat(value)
        return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()
    if not abs(seconds) < 1e20:
        raise ValueError(value)
    while seconds > 1e11:
        seconds /= 1000
    return seconds
