"""The table of doubts about how a field is read, each with the option that settles it.

A doubt never changes the reading. The user says what a field is, and we do not guess.
"""

import contextlib
import itertools
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

from stream_perceptron._events import times
from stream_perceptron._events.time_patterns import fitting_patterns
from stream_perceptron._text import option

from . import values
from .encode import is_read_as_time

MOST_EXAMINED = 100  # different values of a field
MOST_REPEATS = 0.005  # as a share of an id's values
LEAST_IDS = 200  # different values, before a field can be called an id
LEAST_PROSE = 50  # different values, unless they are long
LEAST_VARIED = 20  # different values; fewer, such as sizes or time slots, make fair categories
LONG_LIST = 32  # numbers, from which a list may be an embedding

# What was seen, in words that lead up to the option that settles it; and that option.
Finding = tuple[str, str] | None


class Profile:
    """What has been seen of one field."""

    def __init__(self, path: str, role: str | None) -> None:
        self.path, self.role = path, role
        self.present = 0  # values that are not missing
        self.texts: dict[str, None] = {}  # different ones, in the order in which they came
        self.times: list[str] = []  # texts that are read as times
        self.numbers: list[float] = []
        self.cells: list[str] = []  # the numbers as a CSV file wrote them
        self.lists: list[list[float]] = []  # of numbers; only a few
        self.spelling_keys: set[str] = set()  # of the categories that a model has learned
        self.different = self.repeats = 0  # texts
        self.repeats_are_known = False  # whether enough were seen to tell an id
        self.is_csv = self.may_have_dots_for_thousands = False

    def has_repeats(self) -> bool:
        return self.repeats > MOST_REPEATS * self.different

    def words(self) -> list[str]:
        """The first different texts, without those that may mean "missing"."""
        words = (text for text in self.texts if text.lower() not in values.MISSING_MARKS)
        return list(itertools.islice(words, MOST_EXAMINED))

    def reading(self) -> str:
        """How the field is read, in a word or two."""
        if self.role is not None:
            spelled = {"categorical": "category", "numeric": "number", "datetime": "time"}
            spelled |= {"ignore": "ignored", "time": "event time", "entities": "entity"}
            return spelled.get(self.role, self.role)
        has_categories = self.unread_words() if self.numbers else self.texts
        kinds = {
            "number": self.numbers,
            "numbers by position": self.lists,
            "time": self.times,
            "category": has_categories,
        }
        return " and ".join(kind for kind, seen in kinds.items() if seen) or "missing"

    def unread_words(self) -> list[str]:
        """Those that a field of numbers takes as categories."""
        read = values.read_amount if self.role == "numeric" else _plain_number
        return [word for word in self.words() if read(word) is None]


def _plain_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _mostly(test: Callable[[Any], object], seen: Collection[Any], least: int = 2) -> Any:
    """The first value that passes, if four in five do: one odd cell must not hide the rest."""
    first, misses = None, 0
    for value in seen:
        if test(value):
            first = value if first is None else first
        elif (misses := misses + 1) > len(seen) // 5:
            return None
    return first if len(seen) - misses >= least else None


def _is_list(text: str) -> bool:
    """Without brackets, it takes several fractions to tell a list from an amount, as 1,234.5."""
    is_marked = text.startswith(("[", "{", "(")) or text.count(".") > 2
    return is_marked and len(values.numbers_in_text(text) or ()) > 1


def _vector(field: Profile) -> Finding:
    fix = option("vector", field.path)
    if text := _mostly(_is_list, field.words(), least=1):
        return f"holds lists written as text, such as {text!r:.40}, each a category: say", fix
    sizes = {len(numbers) for numbers in field.lists}
    fractions = {number for numbers in field.lists[:1] for number in numbers if number % 1}
    if len(sizes) == 1 and min(sizes) >= LONG_LIST and 2 * len(fractions) > min(sizes):
        return f"holds {min(sizes):,} numbers, each a feature: if it is an embedding, say", fix
    return None


# JSON and Python's repr; Spark's sparse vector; and an array that numpy has cut short.
_STRUCTURE = re.compile(r"""\[?\{\s*["']|\[\s*["'\[]|\(\d+,\[|\[[^a-z]* \.\.\.,? """)


def _json(field: Profile) -> Finding:
    if text := _mostly(_STRUCTURE.match, field.words()):
        seen = f"holds objects or lists written as text, such as {text!r:.40}, each a category"
        return f"{seen}: decode it in a", option("transform")
    return None


_DOTNET_TIME = re.compile(r"/Date\(-?\d+([+-]\d{4})?\)/")
_DATE_AND_CLOCK = re.compile(r"\d\d?([/.-])\w+\1\d+,? \d\d?:\d\d.{0,30}")


def _needs_no_pattern(text: str) -> bool:
    return is_read_as_time(text, is_legacy=False) or times.written_time(text) is not None


def _time(field: Profile) -> Finding:
    words = field.words()
    seen = "holds times such as {!r:.50}, each taken as a category"
    if text := _mostly(_needs_no_pattern, words):
        return f"{seen.format(text)}: say", option("datetime", field.path)
    if text := _mostly(_DOTNET_TIME.fullmatch, words):
        return f"{seen.format(text)}: no pattern reads these, so use a", option("transform")
    patterns = fitting_patterns(words) if len(words) > 1 else []
    if not patterns and _mostly(_DATE_AND_CLOCK.fullmatch, words):
        patterns = ["PATTERN"]  # a placeholder, where no one pattern fits
    if not patterns or (patterns[0] == "%H:%M" and len(words) <= LEAST_VARIED):
        return None
    first, *others = (option("datetime", f"{field.path}={pattern}") for pattern in patterns)
    either = f"if the day comes first, say {others[0]}; if the month does, " if others else ""
    return f"{seen.format(words[0])}: {either}say", first


_NAMED_AS_TIME = re.compile(
    r"(?i:(.*[_. -])?(at|on|day|date|datum|time|datetime|timestamp))|.*[a-z](At|Date|Time)"
)
_FIRST_DAY, _LAST_DAY = 36_526, 51_136  # 2000 and 2040, as a spreadsheet counts days


def _time_as_number(field: Profile) -> Finding:
    numbers = list(dict.fromkeys(field.numbers))[:MOST_EXAMINED]
    taken = "is taken as a number" if numbers else "each is taken as a category"
    numbers = numbers or [_plain_number(word) or 0 for word in field.words()]
    if number := _mostly(times.compact_date, numbers):
        fix = option("datetime", f"{field.path}={times.COMPACT[len(str(int(number)))]}")
        return f"looks like dates, such as {number:.0f}, but {taken}: say", fix
    is_named_so = _NAMED_AS_TIME.fullmatch(field.path)
    if is_named_so and (number := _mostly(lambda n: _FIRST_DAY <= n < _LAST_DAY, numbers)):
        seen = f"looks like a spreadsheet's dates, such as {number:g}, but {taken}"
        return f"{seen}: say", option("datetime", f"{field.path}={times.EXCEL}")
    for unit, size in times.UNITS.items():
        # From 2001 to 2033. A wider span would take in ids and telephone numbers.
        if number := _mostly(lambda n: 10**9 <= n / size < 2 * 10**9, numbers, least=3):  # noqa: B023
            return (
                f"looks like times in {unit} since 1970, such as {number:.0f}, but {taken}: say "
                f"{option('time', field.path)} to leave it out, or for its hour and weekday say",
                option("datetime", f"{field.path}={unit}"),
            )
    return None


# A spreadsheet saves a card's 15 to 19 digits so, with only the first six left.
_ROUNDED_CODE = re.compile(r"[1-9]([.,][0-9]{1,5})?E\+1[4-8]")


def _rounded_code(field: Profile) -> Finding:
    cell = _mostly(_ROUNDED_CODE.fullmatch, field.cells or field.words(), least=1)
    if cell is None:
        return None
    seen = (
        f"holds {cell!r}, as a spreadsheet rounds a long code, so different codes look the same: "
        "save the column as text, or"
    )
    if field.role in ("id", "entities"):
        return f"{seen} name another field in", option(field.role)
    return f"{seen} leave it out with", option("ignore", field.path)


_LEADING_ZERO = re.compile(r"0[0-9]{2,}")  # not 01 to 09, which are months or hours
_CARD_OR_PHONE = re.compile(r"[0-9]{16,}|\+[0-9]{8,}")
_NAMED_AS_CODE = re.compile(
    r"(?i:(.*[_. -])?(id|code|zip|(zip|post|postal)code))|.*[a-z](I[dD]|Code)"
)


def _code(field: Profile) -> Finding:
    fix = option("categorical", field.path)
    if cell := next(filter(_LEADING_ZERO.fullmatch, field.cells), None):
        return f"holds {cell!r:.40}, which is read as {float(cell):.0f}: for a code, say", fix
    if cell := _mostly(_CARD_OR_PHONE.fullmatch, field.cells, least=1):
        return f"holds {cell!r:.40}, which is read as an amount: for a code, say", fix
    codes = set(field.numbers) if _NAMED_AS_CODE.fullmatch(field.path) else set()
    if LEAST_VARIED <= len(codes) < len(field.numbers) and not any(code % 1 for code in codes):
        seen = f"is named like a code, but its values, such as {field.numbers[0]:.0f}, are read as"
        return f"{seen} amounts: for a code, say", fix
    return None


def _dots_for_thousands(field: Profile) -> Finding:
    cell = next((cell for cell in field.cells if "." in cell), None)
    if cell is None or not field.may_have_dots_for_thousands:
        return None
    return (
        f"holds {cell!r:.40}, which is read as {float(cell)}: if that is right, say "
        f"{option('numeric', field.path)}; if it means {cell.replace('.', '')}, say",
        option("decimal_comma", True),
    )


def _text_among_numbers(field: Profile) -> Finding:
    unread = field.unread_words() if field.numbers or field.role == "numeric" else []
    if not unread:
        return None
    seen = f"holds numbers, but also text such as {unread[0]!r:.40}, taken as a category"
    if field.role is None and values.looks_like_number(unread[0]):
        return f"{seen}: to read it as a number, say", option("numeric", field.path)
    if _has_decimal_comma(unread[0]):
        return f"{seen}: in text, a comma can only mark thousands; use", _for_commas(field)
    if field.role == "numeric":
        return f"{seen}: mend it in a", option("transform")
    return f"{seen}: if the numbers are codes, say", option("categorical", field.path)


def _has_decimal_comma(text: str) -> bool:
    return "," in text and values.looks_like_number(text.replace(".", "").replace(",", "."))


def _for_commas(field: Profile) -> str:
    if not field.is_csv:
        return option("transform")
    return f"{option('decimal_comma', True)} {option('numeric', field.path)}"


_DIGITS = re.compile(r"[0-9](?:[0-9.,'’ ]*[0-9])?")
_CURRENCY_WORD = re.compile(r"([A-Z]{3}|[Kk]r\.?|R[ps]?\.?) ")
LONGEST_UNIT = 10  # characters
MOST_UNITS = 3  # a field with more, as seats such as 12A have, holds codes


def _unit(text: str) -> tuple[str, str] | None:
    """What stands before and after the number in `5 kg` or `CHF 12`, but not in the code `u12`."""
    parts = _DIGITS.split(text.replace("-", ""))
    if len(parts) != 2 or not 0 < len("".join(parts)) <= LONGEST_UNIT:
        return None
    before, after = parts
    is_code = any(map(str.isalpha, before)) and not _CURRENCY_WORD.fullmatch(before)
    return None if is_code or before in ("#", "+") else (before, after)


def _amount(field: Profile) -> Finding:
    words = [] if field.numbers else field.words()
    if any(re.fullmatch("0[0-9]+", word) for word in words):
        return None  # codes, and rightly categories
    if text := _mostly(values.looks_like_number, words):
        text = next((word for word in words if values.read_number(word) is not None), text)
        kind = "formatted numbers" if text.strip("0123456789.eE-") else "numbers written as text,"
        return (
            f"holds {kind} such as {text!r:.40}, which are taken as categories: for codes, say "
            f"{option('categorical', field.path)}; for amounts, say",
            option("numeric", field.path),
        )
    if text := _mostly(lambda w: _has_decimal_comma(w) or values.looks_like_number(w), words):
        seen = f"holds amounts with a decimal comma, such as {text!r:.40}, each a category"
        return f"{seen}: use", _for_commas(field)
    text = _mostly(_unit, words, least=LEAST_VARIED)
    if text and len(set(filter(None, map(_unit, words)))) <= MOST_UNITS:
        seen = f"holds amounts with a unit, such as {text!r:.40}, each a category"
        return f"{seen}: take the unit off in a", option("transform")
    return None


def _tags(field: Profile) -> Finding:
    """Lists of several lengths, made of far fewer tags than there are different lists."""
    texts = field.words()
    for separator in "|;,":
        lists = [text.split(separator) for text in texts]
        tags = {tag.strip() for each in lists for tag in each}
        if len(texts) >= max(LEAST_VARIED, 2 * len(tags)) and len(set(map(len, lists))) > 1:
            text = next(text for text in texts if separator in text)
            seen = f"holds lists of tags, such as {text!r:.40}, each list one category"
            return f"{seen}: to learn from each tag, say", option("text", field.path)
    return None


_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]")
CHARACTERS_PER_WORD = 3  # in the scripts without spaces: Thai, Lao, Burmese, Khmer, kana and Han
GAPS_IN_A_NAME = 3  # between words; a category's name has no more on average
GAPS_IN_A_PARAGRAPH = 60  # so many in a few values that never repeat are prose already


def _prose(field: Profile) -> Finding:
    texts = field.words()
    unspaced = sum(len(_UNSPACED.findall(text)) for text in texts)
    gaps = sum(text.count(" ") for text in texts) + unspaced / CHARACTERS_PER_WORD
    never_repeats = field.present == len(texts) > 2
    is_varied = len(texts) >= LEAST_PROSE or (never_repeats and gaps > GAPS_IN_A_PARAGRAPH)
    if is_varied and gaps > GAPS_IN_A_NAME * len(texts):
        return "looks like prose, but each value is one category: try", option("text", field.path)
    return None


_NAMED_AS_ID = re.compile(r"(?i:(.*[_. -])?id|index|row_?num(ber)?|unnamed: 0)|.*[a-z]I[dD]")


def _id(field: Profile) -> Finding:
    count = field.different if field.repeats_are_known and not field.has_repeats() else 0
    if len(field.numbers) >= LEAST_IDS and _NAMED_AS_ID.fullmatch(field.path):
        count = len(field.numbers) if len(set(field.numbers)) == len(field.numbers) else 0
    if not count:
        return None
    return (
        f"has had {count} different values, which do not repeat: if it is an id, leave it out with",
        option("ignore", field.path),
    )


def _spelling(field: Profile) -> Finding:
    # Short codes, such as m and M, may well differ by case alone.
    twins = two_spellings(text for text in field.texts if len(text) > 2 or not text.isascii())
    if twins is None or field.numbers:
        return None
    seen = f"has both {shown(*twins)}, which count as two categories"
    return f"{seen}: if they are one, make them alike in a", option("transform")


def two_spellings(texts: Iterable[str]) -> tuple[str, str] | None:
    first_by_key: dict[str, str] = {}
    for text in texts:
        if (first := first_by_key.setdefault(spelling_key(text), text)) != text:
            return first, text
    return None


_ACCENT_OR_INVISIBLE = re.compile("[\u00ad\u0300-\u036f\u200b\u200e\u200f\u2060\ufeff]")
_JOINER = re.compile(r"(?<=[^\W\d_])[_-](?=[^\W\d_])")


def spelling_key(text: str) -> str:
    """The same for texts that differ only in case, accents, spaces, or what joins their words."""
    with contextlib.suppress(UnicodeError):  # UTF-8 that was once read as Windows text, as Ã¶ is
        text = text.encode("cp1252").decode()
    text = _ACCENT_OR_INVISIBLE.sub("", unicodedata.normalize("NFKD", text))
    return " ".join(_JOINER.sub(" ", text).casefold().split())


def shown(one: str, other: str) -> str:
    """Two spellings, with escapes if they would look the same."""
    look_alike = unicodedata.normalize("NFKC", one) == unicodedata.normalize("NFKC", other)
    return f"{one!a:.60} and {other!a:.60}" if look_alike else f"{one!r:.60} and {other!r:.60}"


class FieldDoubt(NamedTuple):
    test: Callable[[Profile], Finding]
    outlasts_roles: tuple[str, ...] = ()  # the roles that do not settle the doubt


# A field draws the first of these that applies.
FIELD_DOUBTS = {
    "vector": FieldDoubt(_vector),
    "json": FieldDoubt(_json),
    "time": FieldDoubt(_time),
    "time_as_number": FieldDoubt(_time_as_number),
    "rounded_code": FieldDoubt(_rounded_code, outlasts_roles=("categorical", "id", "entities")),
    "code": FieldDoubt(_code),
    "dots_for_thousands": FieldDoubt(_dots_for_thousands),
    "text_among_numbers": FieldDoubt(_text_among_numbers, outlasts_roles=("numeric",)),
    "amount": FieldDoubt(_amount),
    "tags": FieldDoubt(_tags),
    "prose": FieldDoubt(_prose),
    "id": FieldDoubt(_id, outlasts_roles=("categorical",)),
    "spelling": FieldDoubt(_spelling),
}


def are_named_by_a_record(columns: list[Profile]) -> bool:
    """Whether most names are like their column's values. Numbers in order, as years, are names."""
    alike = [column.path for column in columns if column.path in column.texts]
    numbers = [_plain_number(column.path) for column in columns if column.numbers]
    numbers_given = [number for number in numbers if number is not None]
    is_rising = all(a < b for a, b in itertools.pairwise(numbers_given))
    return 2 * (len(alike) + (0 if is_rising else len(numbers_given))) > len(columns)
