"""The one judge of how fields are read, which feeds the warnings, the summary and `check`."""

import logging
import math
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from stream_perceptron._events import times

from . import values
from .doubts import FIELD_DOUBTS, LEAST_IDS, LEAST_PROSE, Profile, spelling_key
from .encode import is_read_as_time
from .label_doubts import LABEL_DOUBTS

log = logging.getLogger("stream_perceptron")

MOST_DOUBTS = 20  # that are logged; `check` shows all
MOST_LISTS = 10  # that a profile keeps
WEIGHED_AT = (2, 3, 4, 10, LEAST_PROSE)  # numbers of a field's different categories
# The arguments of a model that name fields.
ROLES = ("text", "categorical", "numeric", "datetime", "vector", "ignore")


@dataclass(frozen=True)
class Doubt:
    name: str
    field: str | None
    message: str
    option: str | None  # that settles it, as the caller would write it


class Judge:
    """Weighs profiles against the table, and logs each doubt once.

    A run shows the judge a sample of records, and a model tells of new categories and lists.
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
            field.lists = [*field.lists[: MOST_LISTS - 1], value]
        elif type(value) is not str:
            # JSON can write a whole number that is too large for the doubts' arithmetic.
            field.numbers.append(value if abs(value) <= 1e100 else math.inf)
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
        is_part_of_a_time = field.path.endswith((".hour", ".weekday"))
        if field.different > max(WEIGHED_AT) or is_part_of_a_time:
            return
        field.texts[text], key = None, spelling_key(text)
        if field.different in WEIGHED_AT:
            self.weigh(field)
        elif key in field.spelling_keys:
            self.weigh(field, among=["spelling"])
        field.spelling_keys.add(key)

    def hear_of_list(self, path: str, numbers: list[float]) -> None:
        if "[" not in path:  # a row of a matrix cannot be named as a vector
            field = self.new_profile(path)
            field.lists = [numbers]
            self.weigh(field, among=["vector"])

    def hear_of_text_among_numbers(self, path: str, text: str) -> None:
        if (path, "field") not in self.doubts and len(self.doubts) <= MOST_DOUBTS:
            field = self.new_profile(path)
            field.numbers, field.texts = [0], {text: None}  # any number will do
            self.weigh(field, among=["text_among_numbers"])

    def weigh(self, field: Profile, among: Iterable[str] = FIELD_DOUBTS) -> None:
        is_settled = field.path in self.declared or (field.path, "field") in self.doubts
        if is_settled or self.awaits_sample:
            return
        for name in among:
            test, outlasts_roles = FIELD_DOUBTS[name]
            if field.role in (None, *outlasts_roles) and (finding := test(field)):
                # Two spellings may show long before a worse doubt does, and must not hide it.
                subject = name if name == "spelling" else "field"
                return self._raise_finding(name, field.path, finding, subject)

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
