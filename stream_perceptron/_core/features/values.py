"""Values that are not plain numbers or strings, and numbers that are written as text."""

import datetime
import decimal
import enum
import math
import numbers
import re
import uuid
from collections.abc import Mapping
from typing import Any

from stream_perceptron._errors import BadEvent

CATEGORY_TYPES = (datetime.date, datetime.time, enum.Enum, uuid.UUID)

# The marks of a missing value, in lower case. Those that are also words or codes, as NA is
# Namibia's, mean "missing" only in a field of numbers.
ALSO_WORDS = frozenset(["na", "nat", "none", "nil", "undefined", "-", "--", "–", "—", "."])
SURE_MARKS = {
    *("", "?", "n/a", "n.a.", "<na>", "null", "(null)", "<null>", "\\n"),
    *("nan", "-nan", "1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan"),  # from C's printf
    *("#n/a", "#na", "#n/a n/a", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"),
    "__debezium_unavailable_value",
}
MISSING_MARKS = ALSO_WORDS | SURE_MARKS
# Those of a model from state format 1 or 2, which has them only in a field of numbers.
LEGACY_MARKS = frozenset(["na", "n/a", "nan", "null", "none", "-"])

_SPARK_KEYS = {"type", "size", "indices", "values"}
_SPARSE, _DENSE = 0, 1  # the types of Spark's vectors
_CURRENCY = r"(?:[A-Z]{0,2}\$|[¢-¥\u20a0-\u20bf])"
_FORMATTED = re.compile(
    rf"""
    (?P<open>\()? (?P<before>[+−-])? (?:{_CURRENCY}\s?)? (?P<after>[+−(-])?
    (?P<whole>
        [0-9]*
        | [1-9][0-9]{{0,2}} (?P<mark>[,'’ \u00a0\u202f]) [0-9]{{3}} (?:(?P=mark)[0-9]{{3}})*
        | [1-9][0-9]? (?:,[0-9]{{2}})+ ,[0-9]{{3}}  # lakhs and crores
    )
    (?P<fraction>\.[0-9]+)?
    (?:\s?(?:%|{_CURRENCY}))? (?P<close>[)-])?
    """,
    re.VERBOSE,
)
_ACCOUNTING_ZERO = re.compile(rf"{_CURRENCY}\s*-|-\s*{_CURRENCY}")
_SURROGATE = re.compile("[\ud800-\udfff]")


def read_number(text: str) -> float | None:
    """The number in text such as `1.5`, `$67,349`, `15%` or `(3.5)`, or None if it is unclear."""
    try:
        return float(text)
    except ValueError:
        found = _FORMATTED.fullmatch(text) if len(text) <= 100 else None
    if found is None or not (found["whole"] or found["fraction"]):
        return None
    signs = "".join(filter(None, found.group("open", "before", "after", "close")))
    if signs not in ("", "+", "-", "−", "()"):
        return None
    size = float(re.sub("[^0-9]", "", found["whole"]) + (found["fraction"] or ""))
    return size if signs in ("", "+") else -size


def read_amount(text: str) -> float | None:
    """As `read_number`, and `$ -` is the zero of a spreadsheet's accounting format."""
    return 0.0 if _ACCOUNTING_ZERO.fullmatch(text) else read_number(text)


def looks_like_number(text: str) -> bool:
    """Whether a reader would take it for an amount, and not for a code such as `0150`."""
    if re.match(r"\+[0-9 ]+$|0[0-9]|[0-9]{16}", text) or "_" in text:
        return False
    number = read_amount(text)
    return number is not None and math.isfinite(number)


def without_surrogates(text: str, replacement: str) -> str:
    """Text that was cut inside an emoji holds half of a pair, which UTF-8 cannot spell."""
    return _SURROGATE.sub(replacement, text)


def is_within(path: str, field: str) -> bool:
    """Whether the path is that of the field, or of one inside it."""
    return path == field or path.startswith((f"{field}.", f"{field}["))


def is_mapping(value: Any) -> bool:
    return isinstance(value, Mapping)


def is_integer(key: Any) -> bool:
    return isinstance(key, numbers.Integral) and not isinstance(key, bool)


def has_position(item: Any) -> bool:
    """Whether an item of a list is named by its place, as in a vector."""
    if isinstance(item, float | int):
        return True
    return not isinstance(item, (str, Mapping, *CATEGORY_TYPES))


def spark_items(mapping: Mapping[Any, Any], field: str) -> list[tuple[int, Any]] | None:
    """Each position and number of a vector as Spark writes one, or None for another mapping.

    Vector databases write a sparse one in the same way, without the type.
    """
    numbers, kind = mapping.get("values"), mapping.get("type")
    is_typed = kind in (_SPARSE, _DENSE) or (kind is None and "indices" in mapping)
    if not (isinstance(numbers, list) and is_typed and mapping.keys() <= _SPARK_KEYS):
        return None
    if kind == _DENSE:
        return list(enumerate(numbers))
    positions = mapping.get("indices")
    is_sound = isinstance(positions, list) and len(positions) == len(numbers)
    if not (is_sound and all(type(at) is int and 0 <= at < 2**31 for at in positions or ())):
        raise BadEvent(f"{field!r} is a sparse vector whose indices do not match its values")
    return list(zip(positions or (), numbers, strict=True))


def vector_items(value: Any, field: str) -> list[Any]:
    """The items of a vector in any form but a list. Empty if the value is missing."""
    if isinstance(value, str):
        if value.strip().lower() in MISSING_MARKS:
            return []
        if (found := numbers_in_text(value)) is not None:
            return found
    elif isinstance(value, Mapping):
        if value.get("type") == _DENSE and spark_items(value, field) is not None:
            return list(value["values"])
    elif isinstance(value, float) and math.isnan(value):
        return []
    elif not isinstance(value, int | float):
        simple = list(value) if isinstance(value, list | tuple) else simplify(value, field)
        return simple if isinstance(simple, list) else vector_items(simple or "", field)
    raise BadEvent(f"{field!r} is {value!r:.40}, not a list of numbers")


def numbers_in_text(text: str) -> list[float] | None:
    """Those of a list in one cell, as JSON, numpy, PostgreSQL or a `join` writes it, or None."""
    text = text.strip()
    is_bracketed = text[:1] + text[-1:] in ("[]", "{}", "()")
    items = re.sub("[,;|]", " ", text[1:-1] if is_bracketed else text).split()
    try:
        return list(map(float, items)) if is_bracketed or len(items) > 1 else None
    except ValueError:
        return None


def spell_number(number: float) -> str:
    """As a CSV file would have it, so that every format gives the same category."""
    if isinstance(number, bool):
        return "true" if number else "false"
    if isinstance(number, float):
        return "" if math.isnan(number) else repr(float(number)).removesuffix(".0")
    if number.bit_length() > 1024:  # as for a float; str() has a limit too, and is quadratic
        raise OverflowError
    return str(int(number))


def plain_str(value: Any) -> str:
    """`str(value)`, and never a subclass of str."""
    return str.__str__(str(value))


def simplify(value: Any, field: str) -> Any:
    """A value of a rarer type, in the types that JSON has."""
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' missing values
        return None
    if isinstance(value, (str, *CATEGORY_TYPES)):
        return plain_str(value)
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if hasattr(value, "tolist") and type(value.tolist()) is not type(value):
        return value.tolist()
    if isinstance(value, numbers.Real | decimal.Decimal):
        try:
            return float(value)
        except (OverflowError, ValueError):
            raise BadEvent(f"{field!r} is a number that no float can hold") from None
    raise BadEvent(f"{field!r} is of type {type(value).__name__}, which cannot be a feature")
