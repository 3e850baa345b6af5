"""The one judge of how fields are read: what is in doubt, and the option that settles it.

A doubt never changes the reading. The user says what a field is, and we do not guess.
"""

import itertools
import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

from stream_perceptron._events import times
from stream_perceptron._text import option

from . import values
from .encode import is_read_as_time

log = logging.getLogger("stream_perceptron")

MOST_DOUBTS = 20  # that are logged; `check` shows all
MOST_EXAMINED = 100  # different values of a field
MOST_REPEATS = 0.005  # as a share of an id's values
LEAST_IDS = 200
LEAST_PROSE = 50  # different values, unless they are long
LONG_LIST = 32  # numbers
MANY_CLASSES = 200
ROLES = ("text", "categorical", "numeric", "datetime", "vector", "ignore")

# What was seen, in words that lead up to the option that settles it; and that option.
Finding = tuple[str, str] | None


@dataclass(frozen=True)
class Doubt:
    name: str
    field: str | None
    message: str
    option: str | None  # that settles it, as the caller would write it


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


# Each of these is one row of the table.


def _vector(field: Profile) -> Finding:
    fix = option("vector", field.path)
    if text := _mostly(lambda text: len(values.numbers_in_text(text) or ()) > 1, field.words(), 1):
        return f"holds lists written as text, such as {text!r:.40}, each a category: say", fix
    sizes = {len(numbers) for numbers in field.lists}
    fractions = {number for numbers in field.lists[:1] for number in numbers if number % 1}
    if len(sizes) == 1 and min(sizes) >= LONG_LIST and 2 * len(fractions) > min(sizes):
        return f"holds {min(sizes):,} numbers, each a feature: if it is an embedding, say", fix
    return None


def _json(field: Profile) -> Finding:
    if text := _mostly(re.compile(r"""\[?\{\s*["']|\[\s*["']""").match, field.words()):
        seen = f"holds JSON written as text, such as {text!r:.40}, each a category"
        return f"{seen}: decode it in a", option("transform")
    return None


_DAY_AND_MONTH = re.compile(r"\d\d?([/.-])\d\d?\1(\d\d|\d{4})(?:(,? +)(\d\d?:\d\d.*))?")
_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p", "%H:%M:%S %z")


def _time(field: Profile) -> Finding:
    words = field.words()
    seen = "holds times such as {!r:.50}, each taken as a category"
    if text := _mostly(_is_time, words):
        return f"{seen.format(text)}: say", option("datetime", field.path)
    if (text := _mostly(_DAY_AND_MONTH.fullmatch, words)) is None:
        return None
    fitting = {
        pattern: sum(_is_time(word, pattern) for word in words) for pattern in _patterns_like(text)
    }
    most = max(fitting.values())
    if 5 * most < 4 * len(words):
        return None
    first, *others = (
        option("datetime", f"{field.path}={pattern}")
        for pattern, count in fitting.items()
        if count == most
    )
    either = f"if the day comes first, say {others[0]}; if the month does, " if others else ""
    return f"{seen.format(text)}: {either}say", first


def _is_time(text: str, pattern: str | None = None) -> bool:
    if pattern is None:
        return is_read_as_time(text, False) or times.written_time(text) is not None
    try:
        times.hour_and_weekday(text, pattern)
    except ValueError:
        return False
    return True


def _patterns_like(text: str) -> list[str]:
    """With the month first, and with the day first."""
    found = _DAY_AND_MONTH.fullmatch(text)
    assert found is not None
    mark, year, gap, clock = found.groups()
    year = "%Y" if len(year) == 4 else "%y"
    rest = ""
    if clock:
        rest = gap + next((one for one in _CLOCKS if _is_time(clock, one)), _CLOCKS[0])
    return [mark.join([*order, year]) + rest for order in (("%m", "%d"), ("%d", "%m"))]


def _time_as_number(field: Profile) -> Finding:
    numbers = list(dict.fromkeys(field.numbers))[:MOST_EXAMINED]
    if number := _mostly(times.compact_date, numbers):
        fix = option("datetime", f"{field.path}={times.COMPACT[len(str(int(number)))]}")
        return f"looks like dates, such as {number:.0f}, but is taken as a number: say", fix
    for unit, size in times.UNITS.items():
        # From 2001 to 2033. A wider span would take in ids and telephone numbers.
        if number := _mostly(lambda n: 10**9 <= n / size < 2 * 10**9, numbers, 3):  # noqa: B023
            return (
                f"looks like times in {unit} since 1970, such as {number:.0f}, but is taken as a "
                f"number: say {option('time', field.path)} to leave it out, or for its hour and "
                "weekday say",
                option("datetime", f"{field.path}={unit}"),
            )
    return None


def _code(field: Profile) -> Finding:
    fix = option("categorical", field.path)
    for cell in field.cells:
        if re.fullmatch(r"0[0-9]{2,}", cell):
            return f"holds {cell!r:.40}, which is read as {int(cell)}: for a code, say", fix
    if cell := _mostly(re.compile(r"[0-9]{16,}|\+[0-9]{8,}").fullmatch, field.cells, 1):
        return f"holds {cell!r:.40}, which is read as an amount: for a code, say", fix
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


_WITH_UNIT = re.compile(r"-?[0-9][0-9.,]* ?([^\W\d]|[°/]){1,5}|[A-Z]{3} -?[0-9][0-9.,]*")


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
    text = _mostly(_WITH_UNIT.fullmatch, words, least=20)
    if text and len({re.sub("[0-9.,-]", "", word) for word in words}) <= 3:  # unlike seats, as 12A
        seen = f"holds amounts with a unit, such as {text!r:.40}, each a category"
        return f"{seen}: take the unit off in a", option("transform")
    return None


def _prose(field: Profile) -> Finding:
    words = field.words()
    # Scripts without spaces take about three characters for a word.
    size = sum(word.count(" ") + len(_UNSPACED.findall(word)) / 3 for word in words)
    is_varied = len(words) >= LEAST_PROSE or (field.present == len(words) > 2 and size > 60)
    if is_varied and size > 3 * len(words):
        return "looks like prose, but each value is one category: try", option("text", field.path)
    return None


_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]")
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


def spelling_key(text: str) -> str:
    """The same for texts that differ only in case, in spaces, or in how Unicode writes them."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def shown(one: str, other: str) -> str:
    """Two spellings, with escapes if they would look the same."""
    look_alike = unicodedata.normalize("NFKC", one) == unicodedata.normalize("NFKC", other)
    return f"{one!a:.60} and {other!a:.60}" if look_alike else f"{one!r:.60} and {other!r:.60}"


# A field draws the first of these that applies. After each test come the roles that do not settle
# it; None is for a field without a role.
FIELD_DOUBTS: dict[str, tuple[Callable[[Profile], Finding], tuple[str | None, ...]]] = {
    "vector": (_vector, (None,)),
    "json": (_json, (None,)),
    "time": (_time, (None,)),
    "time_as_number": (_time_as_number, (None,)),
    "code": (_code, (None,)),
    "dots_for_thousands": (_dots_for_thousands, (None,)),
    "text_among_numbers": (_text_among_numbers, (None, "numeric")),
    "amount": (_amount, (None,)),
    "prose": (_prose, (None,)),
    "id": (_id, (None, "categorical")),
    "spelling": (_spelling, (None,)),
}


def _one_class(labels: Counter[Any], unlabelled: int) -> Finding:
    if len(labels) != 1 or labels.total() < 2 or unlabelled < max(10, labels.total() // 10):
        return None
    return (
        f"is only ever {next(iter(labels))!r:.40}, and {unlabelled:,} records lack it and teach "
        f"nothing: if they are the other class, write it in them, or give {option('id')} and",
        option("default_label"),
    )


def _many_classes(labels: Counter[Any], unlabelled: int) -> Finding:
    is_measure = len(labels) >= 20 and sum(type(y) is float and y % 1 > 0 for y in labels) >= 15
    is_unique = len(labels) >= 100 and 2 * len(labels) > labels.total()
    if not (is_measure or is_unique or len(labels) >= MANY_CLASSES):
        return None
    return (
        f"has {len(labels):,} different values in {labels.total():,} records, and each is a class "
        "of its own. This is a classifier: put a quantity into a few ranges first, or name "
        "another field in",
        option("label"),
    )


def _class_spelling(labels: Counter[Any], unlabelled: int) -> Finding:
    words = [label.strip() for label in labels if type(label) is str]
    if twins := two_spellings(word for word in words if len(word) > 1 or len(words) <= 4):
        seen = f"has both {shown(*twins)}, which count as two classes"
    elif marks := [word for word in words if word.lower() in values.SURE_MARKS]:
        seen = f"has {marks[0]!r}, which counts as a class and not as a missing label"
    else:
        return None
    return f"{seen}: to reject all but the true classes, name them in", option("classes")


# `unlabelled` is 0 where labels may yet come.
LABEL_DOUBTS: dict[str, Callable[[Counter[Any], int], Finding]] = {
    "one_class": _one_class,
    "many_classes": _many_classes,
    "class_spelling": _class_spelling,
}


class Judge:
    """Weighs profiles against the table, and logs each doubt once.

    A run shows it a sample of whole records. A model tells it of new categories, at any time.
    """

    def __init__(self) -> None:
        self.doubts: dict[tuple[str | None, str], Doubt] = {}
        self.roles: dict[str, str] = {}
        self.reads_times = self.is_legacy = False
        self.awaits_sample = False  # while True, what the model tells is not weighed
        self.declared: set[str] = set()  # the fields that a file declares to be categories
        self.logs = True

    def set_roles(self, settings: Any) -> None:
        named = {role: getattr(settings, role) for role in ROLES}
        named["datetime"] = times.patterns_of(settings.datetime)
        self.roles = {path: role for role in ROLES for path in named[role]}

    def new_profile(self, path: str) -> Profile:
        within = [field for field in self.roles if values.is_within(path, field)]
        role = self.roles[max(within, key=len)] if within else None
        if any(self.roles[field] == "ignore" for field in within):
            role = "ignore"
        return Profile(path, role)

    def note(self, field: Profile, value: Any) -> None:
        """Takes one value of the sample: a number, a text, or a list of numbers."""
        if type(value) is list:
            field.lists = [*field.lists[:9], value]
        elif type(value) is not str:
            field.numbers.append(value)
        elif (text := value.strip()).lower() in values.SURE_MARKS:
            return
        elif field.role is None and self.reads_times and is_read_as_time(text, self.is_legacy):
            field.times.append(text)
        else:
            text = text if self.is_legacy else unicodedata.normalize("NFC", text)
            field.repeats += text in field.texts
            field.texts[text] = None
            field.different = len(field.texts)
            field.repeats_are_known = field.different >= LEAST_IDS
        field.present += 1

    def hear_of_category(self, field: Profile, text: str) -> None:
        """The model has learned a new category."""
        field.different += 1
        if field.different <= LEAST_PROSE and not field.path.endswith(".hour"):  # ours, of a time
            field.texts[text] = None
            if field.different in (2, 3, 4, 10, LEAST_PROSE):
                self.weigh(field)

    def hear_of_text_among_numbers(self, path: str, text: str) -> None:
        if (path, "field") not in self.doubts and len(self.doubts) <= MOST_DOUBTS:
            field = self.new_profile(path)
            field.numbers, field.texts = [0], {text: None}
            self.weigh(field, among=["text_among_numbers"])

    def weigh(self, field: Profile, among: Iterable[str] = FIELD_DOUBTS) -> None:
        is_settled = field.path in self.declared or (field.path, "field") in self.doubts
        if is_settled or self.awaits_sample:
            return
        for name in among:
            test, roles = FIELD_DOUBTS[name]
            if field.role in roles and (finding := test(field)):
                return self._raise_finding(name, field.path, finding, "field")

    def weigh_labels(self, path: str, labels: Counter[Any], unlabelled: int) -> None:
        for name, test in LABEL_DOUBTS.items():
            if finding := test(labels, unlabelled):
                return self._raise_finding(name, path, finding, "label")

    def _raise_finding(self, name: str, path: str, finding: tuple[str, str], subject: str) -> None:
        seen, fix = finding
        what = f"the label {path!r:.60}" if subject == "label" else f"{path!r:.60}"
        self.raise_doubt(Doubt(name, path, f"{what} {seen} {fix}", fix), subject)

    def raise_doubt(self, doubt: Doubt, subject: str | None = None) -> None:
        """There is one doubt at most for each field and subject, which by default is its name."""
        if self.doubts.setdefault((doubt.field, subject or doubt.name), doubt) is not doubt:
            return
        if self.logs and len(self.doubts) <= MOST_DOUBTS:
            log.warning("%s", doubt.message)
        elif self.logs and len(self.doubts) == MOST_DOUBTS + 1:
            log.warning("there are more such fields, which `stream-perceptron check` lists")
