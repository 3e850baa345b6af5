"""Times, as records write them. Text is read only where it has one reading, or by a pattern."""

import datetime as dt
import re
from collections.abc import Iterable, Mapping
from typing import Any

from stream_perceptron._text import option

TimeRange = tuple[float, float]  # in seconds, with both ends
Datetimes = str | Iterable[str] | Mapping[Any, str | None] | None
Moment = dt.datetime | dt.date | dt.time

UNITS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}  # in a second
EXCEL = "excel"  # as a pattern: days since 1899-12-30, as spreadsheets count them
COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}  # by the number of digits
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)

_EPOCH = dt.datetime(1970, 1, 1)
_EPOCH_IN_EXCEL = 25_569
_MOST_SECONDS = 1e11  # since 1970: the year 5138, so that a larger count is of a smaller unit
_MOST_NANOSECONDS = _MOST_SECONDS * 1e9
_MONTH_NUMBERS = {
    name[:size]: number for number, name in enumerate(MONTHS, 1) for size in (3, 4, 9)
}

_HAS_HOUR = re.compile("%[HIcX]")
_HAS_DATE = re.compile("%[cx]|%[dj].*%[yY]|%[yY].*%[dj]")

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
_YEAR, _DAY, _NAME = r"(?P<year>\d{4})", r"(?P<day>\d\d?)", r"(?P<month>[a-z]{3,9})\.?"
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"(?:[ \u00a0\u202f]?(?P<half>[ap])m)?"
    r"(?: ?(?P<zone>[a-z]{1,5}))?(?: ?(?P<offset>[+-]\d\d(?::?\d\d)?))?"
    r"(?: [a-z]{2,5}| \([a-z ]+\)|\[(?P<region>[\w/+-]+)\])?"
)
_THEN_CLOCK = rf"(?:(?:[t:]|,? +){_CLOCK})?"
# 03/06/2024 is not among these, since it is March in some countries and June in others.
_SPELLINGS = [
    re.compile(spelling, re.ASCII | re.IGNORECASE)
    for spelling in (
        rf"{_YEAR}([-/.])(?P<month>\d\d?)\2{_DAY}{_THEN_CLOCK}",  # 2024/03/06 14:40 UTC
        rf"{_DAY}\.(?P<month>\d\d?)\.{_YEAR}{_THEN_CLOCK}",  # 06.03.2024 14:40
        rf"{_WEEKDAY}{_DAY}[ /-]{_NAME}[ /-]{_YEAR}{_THEN_CLOCK}",  # 06/Mar/2024:14:40:31 +0000
        rf"{_WEEKDAY}{_NAME} {_DAY},? {_YEAR}{_THEN_CLOCK}",  # March 6, 2024 2:40 PM
        rf"{_WEEKDAY}{_NAME} +{_DAY} {_CLOCK} {_YEAR}",  # Wed Mar  6 14:40:31 UTC 2024
    )
]


def to_seconds(value: Any, pattern: str | None = None) -> float:
    """The seconds since 1970. A time without a zone is taken as UTC. Raises ValueError."""
    if type(value) is str and pattern is None and ":" in value:
        moment: Moment = _from_text(value, needs_zone=True)
    else:
        found = _read(value, pattern, needs_zone=True)
        if isinstance(found, float):
            return found
        moment = found
    if isinstance(moment, dt.time):
        raise ValueError(f"{value!r} has no date")
    if not isinstance(moment, dt.datetime):
        moment = dt.datetime(moment.year, moment.month, moment.day)
    return moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()


def hour_and_weekday(value: Any, pattern: str | None = None) -> tuple[int, int]:
    """As written, whatever the zone; -1 for one that the value lacks. Raises ValueError."""
    found = _read(value, pattern, needs_zone=False)
    if isinstance(found, float):
        return int(found // 3600 % 24), int(found // 86400 + _EPOCH.weekday()) % 7
    return getattr(found, "hour", -1), -1 if isinstance(found, dt.time) else found.weekday()


def _read(value: Any, pattern: str | None, needs_zone: bool) -> Moment | float:
    if isinstance(value, dt.date | dt.time):
        return value
    if pattern is not None and "%" in pattern:
        text = str(value).removesuffix(".0") if type(value) is float else str(value)
        return _by_pattern(text.strip(), pattern)
    try:
        number = float(value)
    except ValueError:
        if pattern is not None:
            raise
        return _from_text(value, needs_zone)
    if not abs(number) < _MOST_NANOSECONDS:
        raise ValueError(value)
    if pattern == EXCEL:  # rounded, or 19:00 may come out as 18:59:59.99
        return round((number - _EPOCH_IN_EXCEL) * 86400, 0)
    if pattern is not None:
        return number / UNITS[pattern]
    return compact_date(number) or since_1970(number)


def since_1970(number: float) -> float:
    """Seconds, from seconds, milliseconds, microseconds or nanoseconds, told by their size."""
    if not abs(number) < _MOST_NANOSECONDS:
        raise ValueError(number)
    while number > _MOST_SECONDS:
        number /= 1000
    return float(number)


def compact_date(value: Any) -> Moment | None:
    """The date that a number such as 20240310 or 20240310143000 spells, if it spells one."""
    digits = str(value).removesuffix(".0")
    if len(digits) not in COMPACT or not digits.startswith(("19", "20")) or not digits.isdigit():
        return None
    parts = [int(digits[:4]), *(int(digits[at : at + 2]) for at in range(4, len(digits), 2))]
    try:
        return dt.date(*parts) if len(parts) == 3 else dt.datetime(*parts)  # type: ignore[arg-type]
    except ValueError:
        return None


def _by_pattern(text: str, pattern: str) -> Moment:
    if not re.search("%[yYcx]", pattern):
        # Without a year, there is no weekday. A leap year lets 29 February through.
        return dt.datetime.strptime(f"2000 {text}", f"%Y {pattern}").time()
    moment = dt.datetime.strptime(text, pattern)
    if not _HAS_HOUR.search(pattern):
        return moment.date()
    return moment if _HAS_DATE.search(pattern) else moment.time()


def _from_text(text: str, needs_zone: bool) -> Moment:
    try:
        has_clock = len(text) > len("2024-03-06")
        return dt.datetime.fromisoformat(text) if has_clock else dt.date.fromisoformat(text)
    except ValueError:
        if (moment := written_time(text.strip(), needs_zone)) is None:
            raise
        return moment


def written_time(text: str, needs_zone: bool = False) -> Moment | None:
    """The time in one of the spellings that have one reading, or None.

    With `needs_zone`, a zone such as CST or [Europe/Paris] must come with its offset.
    """
    found = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
    if found is None:
        return None
    month = found["month"]
    try:
        number = int(month) if month.isdigit() else _MONTH_NUMBERS[month.lower()]
        day = dt.date(int(found["year"]), number, int(found["day"]))
        if found["hour"] is None:
            return day
        return dt.datetime.combine(day, _clock(found), _zone(found) if needs_zone else None)
    except (ValueError, KeyError):
        return None


def unmistakable_time(text: str) -> Moment | None:
    """As `written_time`, but not for what may be a version, such as 2024.10.1 or 1.2.2024."""
    is_dotted = text.replace(".", "").isdigit()
    may_be_version = is_dotted and not re.match(r"\d\d\.\d\d\.", text)
    return None if may_be_version else written_time(text)


def _clock(found: re.Match[str]) -> dt.time:
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + (12 if found["half"] in "pP" else 0)
    microsecond = int((found["fraction"] or "")[:6].ljust(6, "0"))
    return dt.time(hour, int(found["minute"]), int(found["second"] or 0), microsecond)


def _zone(found: re.Match[str]) -> dt.tzinfo | None:
    if found["offset"]:
        return dt.time.fromisoformat(f"00:00{found['offset']}").tzinfo
    if (found["zone"] or found["region"] or "Z").upper() not in ("Z", "UT", "UTC", "GMT"):
        raise ValueError("the zone has no offset")
    return dt.UTC


def patterns_of(given: Datetimes) -> dict[str, str | None]:
    """Each field's pattern or None, from "FIELD[=PATTERN]", several of those, or a dict."""
    if isinstance(given, Mapping):
        pairs = [(str(field), pattern) for field, pattern in given.items()]
    else:
        entries = [given] if isinstance(given, str) else map(str, given or ())
        pairs = [(field, pattern) for field, _, pattern in (e.partition("=") for e in entries)]
    patterns: dict[str, str | None] = {}
    for field, pattern in pairs:
        checked = _checked_pattern(pattern) if pattern else None
        if patterns.setdefault(field, checked) != checked:
            raise ValueError(f"{option('datetime')} gives {field!r} two patterns")
    return patterns


def is_whole(pattern: str) -> bool:
    """Whether the pattern gives an hour, or a weekday."""
    return bool(_HAS_HOUR.search(pattern) or _HAS_DATE.search(pattern))


def _checked_pattern(pattern: str) -> str:
    if pattern in UNITS or pattern == EXCEL:
        return pattern
    try:
        if is_whole(pattern):
            sample = dt.datetime(2024, 3, 6, 14, 40, 31, tzinfo=dt.UTC)
            _by_pattern(sample.strftime(pattern), pattern)
            return pattern
    except (ValueError, TypeError, re.error):
        pass
    raise ValueError(
        f"{option('datetime')} takes a strptime pattern with a whole date or an hour, such as "
        f"%d/%m/%Y %H:%M, or {', '.join(UNITS)} or {EXCEL}; not {pattern!r:.60}"
    )


def not_a_time(field: str, value: Any, pattern: str | None) -> str:
    """The message for a value that could not be read."""
    message = f"{field!r} is {value!r:.40}, not a time"
    if pattern is not None:
        return f"{message} in the form {pattern!r}"
    if type(value) is str and written_time(value.strip()):
        return f"{message} that can be placed: its zone needs an offset, such as +01:00"
    if type(value) is str and any(map(str.isdigit, value)):
        return f"{message} with one reading: say {option('datetime', f'{field}=PATTERN')}"
    return message


def to_ranges(given: str | Iterable[str | tuple[Any, Any]]) -> list[TimeRange]:
    """From "FROM..TO", or from several such texts or pairs of times."""
    return sorted({_to_range(one) for one in ([given] if isinstance(given, str) else given)})


def _to_range(given: str | tuple[Any, Any]) -> TimeRange:
    try:
        ends = list(map(str.strip, given.split("..")) if isinstance(given, str) else given)
        # Beside a plain count of seconds, 20240310 is one too.
        has_count = any(str(end).isdigit() and not compact_date(end) for end in ends)
        start, end = (
            since_1970(int(end)) if has_count and str(end).isdigit() else to_seconds(end)
            for end in ends
        )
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
