"""Finds a CSV file's delimiter and column names in its first lines."""

import difflib
import itertools
import logging
import re
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from stream_perceptron._errors import ConnectorError
from stream_perceptron._events.fields import Fields
from stream_perceptron._text import option

from .format import not_text
from .others import FASTTEXT, FASTTEXT_LINE, check_not_arff
from .quoting import ANY_WIDTH, Quoting

log = logging.getLogger("stream_perceptron")

QUOTINGS = [Quoting(delimiter) for delimiter in "\t;|,"]  # a tie goes to the rarer in prose
FITTING_SHARE = 0.6  # of the rows, that must have a cell for each given name
LINES_BELOW = 10  # a row, whose widths tell which delimiter it has
BY_SHARE = attrgetter("share")
NUMBER = re.compile(r"[+-]?\d*\.?\d+")


class Header(NamedTuple):
    quoting: Quoting
    names: list[str]
    start: int = 0  # the lines that it takes: none, if the names were given
    stop: int = 0


class Fit(NamedTuple):
    share: float  # of the rows, that have a cell for each name
    quoting: Quoting
    names: list[str]


class Head:
    """The first lines of a file. A method that needs more lines returns None, unless `final`."""

    def __init__(
        self,
        name: str,
        lines: list[bytes],
        final: bool,
        delimiter: str | None = None,
        encoding: str | None = None,
    ) -> None:
        self.name, self.lines, self.final, self.encoding = name, lines, final, encoding
        self.quotings = QUOTINGS if delimiter is None else [Quoting(delimiter)]
        check_not_arff(name, next((line for line in lines if line.strip()[:1] not in b"%"), b""))
        if lines[0].lstrip().startswith(b'{"'):
            raise ConnectorError(f"{name} is JSON, not CSV: give {option('format', 'jsonl')}")

    def with_label(self, label: str) -> Header | None:
        for row in self._rows():
            if label.casefold() in _folded(row.names) and len(row.names) > 1:
                is_event = self._is_event(row, label)
                if is_event:
                    raise ConnectorError(
                        f"{self.name} has no header: {label!r} is a value in the row "
                        f"{row.names!r:.200}. Name the columns with {option('columns')}"
                    )
                return None if is_event is None else self._checked(row)
        if not self.final:
            return None
        if FASTTEXT_LINE.match(self.lines[0]):
            raise ConnectorError(f"{self.name} is in {FASTTEXT}")
        first = self._readings(0)[0]
        if _folded(first.names) == {label.casefold()}:
            return first
        readings = (self._readings(index)[0] for index in range(len(self.lines)))
        self._checked(first)
        names = max((row.names for row in readings), key=len)
        self._check_delimiter(label)
        if len(first.names) == 1:
            self._check_not_spaced()
        close = difflib.get_close_matches(label, names, 1)
        hint = (
            f"Did you mean {close[0]!r}?" if close else f"With no header, give {option('columns')}."
        )
        raise ConnectorError(f"{self.name} has no column {label!r}, only {names!r:.500}. {hint}")

    def without_label(self, known: Collection[str]) -> Header | None:
        """The first row that has one of the known names, or has the shape of a header."""
        found = next(
            (
                row
                for row in self._rows()
                if _folded(known) & _folded(row.names) or self._heads_next_line(row)
            ),
            self._readings(0)[0] if self.final else None,
        )
        if found and all(map(NUMBER.fullmatch, found.names)):
            raise ConnectorError(
                f"{self.name} starts with numbers, not a header: give {option('columns')}"
            )
        if found and len(found.names) == 1 and not _folded(known) & _folded(found.names):
            self._check_not_spaced()
        return found and self._checked(found)

    def with_names(self, names: list[str], fields: Fields, needs_label: bool) -> Header | None:
        """A file to predict may lack the columns that are not features."""
        choices = [names]
        for role in (fields.label, fields.weight, fields.time, fields.id):
            if role in choices[-1] and not needs_label:
                choices.append([name for name in choices[-1] if name != role])
        if own := self._own_header(names, fields):
            renames = needs_label and str(fields.label).casefold() not in _folded(own.names)
            return own._replace(names=names) if renames and _fits(own.names, names) else own
        # The choices go from the most names to the fewest, and the first that fits most rows wins.
        # The best fit would not do, since a single column fits every row of any file.
        fitting = [self._best_fit(choice) for choice in choices]
        share, quoting, choice = next(
            (fit for fit in fitting if fit.share >= FITTING_SHARE), max(fitting, key=BY_SHARE)
        )
        if not share:
            if not self.final:
                return None
            width = len(self._readings(0)[0].names)
            if width == 1:
                self._check_not_spaced()
            raise ConnectorError(
                f"{option('columns')} has {len(names)} names, but {self.name} has {width}"
            )
        if choice is not names:
            log.info("%s: reading the columns as %.500s", self.name, ",".join(choice))
        first, *below = (quoting.texts(line) for line in self.lines[:2])
        if below and not any(map(NUMBER.fullmatch, first)) and any(map(NUMBER.fullmatch, below[0])):
            log.warning(
                "%s starts with %.200r, which looks like a header; with %s it is read as an event",
                *(self.name, first, option("columns")),
            )
        return Header(quoting, choice)

    def _is_event(self, row: Header, label: str) -> bool | None:
        """Whether the row that has the label's name is an event, which has it as a value."""
        numbers = [name for name in row.names if NUMBER.fullmatch(name)]
        if not numbers or _count_up(numbers):
            return False
        below = [row.quoting.texts(line) for line in self.lines[row.stop :]]
        below = [cells for cells in below if _fits(cells, row.names) and cells != row.names]
        words = [i for i, name in enumerate(row.names) if name and name not in numbers]
        if any(NUMBER.fullmatch(cells[i]) for cells in below[:1] for i in words):
            return False  # a word above a number is a heading
        if NUMBER.fullmatch(label):
            return True if below or self.final else None
        at = [name.casefold() for name in row.names].index(label.casefold())
        if any(cells[at] == row.names[at] for cells in below):
            return True
        return False if self.final else None

    def _check_delimiter(self, label: str) -> None:
        """Names the mark that stands beside the label in a line that was not cut there."""
        beside = re.compile(rf'(?:^|([^\w"]))"?{re.escape(label)}"?(?:([^\w"])|$)', re.IGNORECASE)
        for line, below in itertools.pairwise([*self.lines, self.lines[-1]]):
            found = beside.search(line.decode(errors="replace").strip())
            mark = found and (found[1] or found[2])
            # A dot, a hyphen or a bracket is more likely part of a longer name.
            if mark and mark.isascii() and mark not in ".-(" and mark.encode() in below:
                quoting = Quoting(mark)
                names = quoting.texts(line)
                is_table = len(quoting.texts(below)) - len(names) in (0, 1)
                if is_table and label.casefold() in _folded(names):
                    raise ConnectorError(
                        f"{self.name} has no column {label!r}, unless it is read with "
                        + option("delimiter", {" ": "space", "\t": "tab"}.get(mark, mark))
                    )

    def _check_not_spaced(self) -> None:
        """One column of prose is fine. One that is a table of numbers is not."""
        rows = [line.decode(errors="replace").split() for line in self.lines if not line.isspace()]
        below = rows[1:] or rows
        is_table = len({len(row) for row in below}) == 1 and len(below[0]) > 1
        if is_table and all(any(map(NUMBER.fullmatch, row)) for row in below):
            raise ConnectorError(
                f"{self.name} has spaces between its cells: give {option('delimiter', 'space')}"
            )

    def _own_header(self, names: list[str], fields: Fields) -> Header | None:
        """A row that names the same features, in any order, above the first event."""
        features = _folded([name for name in names if name not in vars(fields).values()])
        for row in self._rows():
            cells = _folded(row.names)
            if features <= cells and (len(features) > 1 or cells <= _folded(names)):
                is_data = all(map(NUMBER.fullmatch, cells))
                return None if is_data or not features else row
            if len(row.names) == len(names) and all(row.names):
                break
        return None

    def _best_fit(self, names: list[str]) -> Fit:
        fits = (Fit(self._share_fitting(each, names), each, names) for each in self.quotings)
        return max(fits, key=BY_SHARE)

    def _share_fitting(self, quoting: Quoting, names: list[str]) -> float:
        rows = quoting.rows(deque(enumerate(self.lines)), ANY_WIDTH, self.final)
        fits = [_fits(quoting.texts(row), names) for _, row in rows if not row.isspace()]
        return sum(fits) / max(len(fits), 1)

    def _rows(self) -> Iterator[Header]:
        for index in range(len(self.lines)):
            readings = self._readings(index)
            quoted = [row for row in readings if row.quoting.delimiter != "\t"]
            if not self.final and any(row.quoting.ends_open(self._text(row)) for row in quoted):
                return  # the rest of a quoted cell may yet come
            yield from readings

    def _text(self, row: Header) -> bytes:
        return b"".join(self.lines[row.start : row.stop])

    def _readings(self, index: int) -> list[Header]:
        """The row that starts at this line under each delimiter, the likeliest first."""
        readings = []
        for quoting in self.quotings:
            rest = deque(enumerate(self.lines[index:]))
            _, row = next(quoting.rows(rest, ANY_WIDTH, last=True))
            stop = len(self.lines) - len(rest)
            readings.append(Header(quoting, quoting.texts(row), index, stop))

        def merit(row: Header) -> tuple[int, int]:
            width = len(row.names)
            below = self.lines[row.stop :][:LINES_BELOW] if width > 1 else []
            return sum(len(row.quoting.texts(line)) == width for line in below), width

        return sorted(readings, key=merit, reverse=True)

    def _heads_next_line(self, row: Header) -> bool:
        """A title fills fewer columns than the line below it."""
        below = next((line for line in self.lines[row.stop :] if not line.isspace()), None)
        if below is None or sum(map(bool, row.names)) < max(2, len(row.names) - 1):
            return False
        cells = row.quoting.texts(below)
        is_open = bool(row.quoting.ends_open(below))
        return is_open or _fits(cells, row.names) or _fits(row.names, cells)

    def _checked(self, header: Header) -> Header:
        try:
            self._text(header).decode()
        except UnicodeDecodeError:
            raise ConnectorError(f"{self.name} is {not_text(self.encoding)}") from None
        return header


def _count_up(numbers: list[str]) -> bool:
    """As headings do that are positions or years."""
    if len(numbers) < 2 or not all(number.isdecimal() and len(number) < 10 for number in numbers):
        return False
    return all(int(a) + 1 == int(b) for a, b in itertools.pairwise(numbers))


def _folded(names: Collection[str]) -> set[str]:
    return {name.casefold() for name in names if name}


def _fits(cells: Sequence[str], names: Sequence[str]) -> bool:
    """A delimiter may end the row."""
    return len(cells) == len(names) or (len(cells) == len(names) + 1 and not cells[-1])
