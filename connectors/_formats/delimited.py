"""CSV, with commas, semicolons, tabs or bars: finds the header, and reads the rows under it."""

import difflib
import logging
import re
from collections import Counter, deque
from collections.abc import Sequence
from typing import Any

from stream_perceptron._errors import BadEvent, ConnectorError

from .._lines import Oversized
from .._source import Fields, Plan
from . import Format, Framed
from .cells import Columns
from .quoting import Quoting

log = logging.getLogger("stream_perceptron")

QUOTINGS = [Quoting(delimiter) for delimiter in "\t;|,"]  # a tie goes to the rarer in prose
SEARCHED_LINES = 50  # for the header, under titles and notes
NUMBER = re.compile(r"[+-]?\d*\.?\d+")


class Delimited(Format):
    def __init__(
        self,
        name: str,
        fields: Fields,
        plan: Plan,
        names: Sequence[str] | None,
        decimal_comma: bool,
    ) -> None:
        self.name, self.fields, self.plan = name, fields, plan
        self.given_names, self.decimal_comma = names, decimal_comma
        self.pending: deque[tuple[int, bytes]] = deque()
        self.columns: Columns | None = None
        self.header: bytes | None = None

    def frame(self, lines: list[bytes], first: int, last: bool) -> Framed:
        if self.columns and not self.pending and b'"' not in b"".join(lines):
            records, numbers = lines, range(first, first + len(lines))
            if all(line.strip(self.filler) for line in lines):
                return Framed(records, numbers)
        self.pending.extend(enumerate(lines, first))
        if self.columns is None and not self._find_header(last):
            return Framed([], [])
        rows = [
            (number, row)
            for number, row in self.quoting.rows(self.pending, self.width, last)
            if row.strip(self.filler) or type(row) is Oversized
        ]
        return Framed([row for _, row in rows], [number for number, _ in rows])

    def decode_one(self, record: bytes) -> dict[str, Any]:
        assert self.columns is not None
        if (
            self.header
            and len(record) - len(self.header) in (0, 3)
            and record.endswith(self.header)
        ):
            raise BadEvent("the row repeats the header", "malformed")
        if b'"' in record:
            return self.columns.from_cells(self.quoting.split(record))
        return self.columns.from_line(record)

    def _find_header(self, last: bool) -> bool:
        while self.pending and not self.pending[0][1].strip(b" \t\n,;|"):
            self.pending.popleft()
        if not self.pending:
            return False
        lines = [line for _, line in self.pending][:SEARCHED_LINES]
        final = last or len(lines) == SEARCHED_LINES
        if self.given_names is not None:
            return self._fit_names(list(self.given_names), lines, final)
        wanted = self.fields.label if self.plan.needs_label else None
        for index in range(len(lines)):
            for quoting, span, cells in self._readings(lines, index):
                if wanted is not None:
                    found = wanted.casefold() in map(str.casefold, cells)
                else:
                    below = next((b for b in lines[index + span :] if not b.isspace()), None)
                    found = below is not None and _heads(cells, below, quoting)
                if found and len(cells) > 1:
                    return self._take_header(index, span, quoting, cells)
        if not final:
            return False
        quoting, span, cells = self._readings(lines, 0)[0]
        if wanted is None or [wanted.casefold()] == [cell.casefold() for cell in cells]:
            return self._take_header(0, span, quoting, cells)
        widest = max((self._readings(lines, i)[0][2] for i in range(len(lines))), key=len)
        close = difflib.get_close_matches(wanted, widest, 1)
        hint = f"Did you mean {close[0]!r}?" if close else "With no header, give --columns."
        raise ConnectorError(f"{self.name} has no column {wanted!r}, only {widest!r:.500}. {hint}")

    @staticmethod
    def _readings(lines: list[bytes], index: int) -> list[tuple[Quoting, int, list[str]]]:
        """The row that starts at this line under each delimiter, the likeliest first."""
        readings = []
        for quoting in QUOTINGS:
            rest = deque(enumerate(lines[index:]))
            _, row = next(quoting.rows(rest, 0, last=True))
            readings.append((quoting, len(lines) - index - len(rest), _cells(row, quoting)))

        def merit(reading: tuple[Quoting, int, list[str]]) -> tuple[int, int]:
            quoting, span, cells = reading
            below = lines[index + span :][:10] if len(cells) > 1 else []
            return sum(len(_cells(line, quoting)) == len(cells) for line in below), len(cells)

        return sorted(readings, key=merit, reverse=True)

    def _take_header(self, index: int, span: int, quoting: Quoting, cells: list[str]) -> bool:
        if not self.plan.needs_label and all(map(NUMBER.fullmatch, cells)):
            raise ConnectorError(f"{self.name} starts with numbers, not a header: give --columns")
        if any("\N{REPLACEMENT CHARACTER}" in cell for cell in cells):
            raise ConnectorError(f"the header of {self.name} is not UTF-8: save the file as UTF-8")
        if index:
            log.info("%s: the header is on line %d", self.name, self.pending[index][0])
        taken = [self.pending.popleft()[1] for _ in range(index + span)]
        self.header = b"".join(taken[index:])
        return self._use(quoting, cells)

    def _fit_names(self, names: list[str], lines: list[bytes], final: bool) -> bool:
        choices = [names]
        if not self.plan.needs_label:
            choices.append([name for name in names if name != self.fields.label])
        for index in range(len(lines)):
            for choice in choices:
                for quoting, span, cells in self._readings(lines, index):
                    if len(cells) != len(choice):
                        continue
                    if [cell.casefold() for cell in cells] == [name.casefold() for name in choice]:
                        return self._take_header(index, span, quoting, choice)
                    below = _cells(lines[index + span], quoting) if lines[index + span :] else []
                    if not any(map(NUMBER.fullmatch, cells)) and any(map(NUMBER.fullmatch, below)):
                        log.warning(
                            "%s starts with %.200r, which looks like a header; with --columns it "
                            "is read as an event",
                            *(self.name, cells),
                        )
                    return self._use(quoting, choice)
        if final:
            width = len(self._readings(lines, 0)[0][2])
            raise ConnectorError(f"--columns has {len(names)} names, but {self.name} has {width}")
        return False

    def _use(self, quoting: Quoting, names: list[str]) -> bool:
        fields = self.fields
        kinds: dict[str | None, str] = dict.fromkeys(self.plan.verbatim, "verbatim")
        kinds |= {fields.weight: "feature", fields.time: "verbatim"}
        kinds |= {fields.label: "label", fields.id: "id", "": "skipped"}
        # `Y` stands for `y`, unless the file has both.
        spelled = {name.casefold(): name for name in kinds if name and name not in names}
        names = [name if name in kinds else spelled.get(name.casefold(), name) for name in names]
        if self.plan.needs_label and fields.label not in names:
            raise ConnectorError(f"the label {fields.label!r} is not among the columns {names}")
        for name, count in Counter(names).items():
            if name and count > 1:
                raise ConnectorError(
                    f"{self.name} has {count} columns {name!r}. With no header, give --columns"
                )
        if "" in names[:-1]:
            log.warning(
                "%s: leaving out column %d, which has no name", self.name, names.index("") + 1
            )
        self.quoting, self.width = quoting, len(names)
        self.filler = b" \t\n" + quoting.separator
        self.columns = Columns(
            names,
            [kinds.get(name, "feature") for name in names],
            quoting.delimiter,
            self.decimal_comma,
        )
        return True


def _cells(row: bytes, quoting: Quoting) -> list[str]:
    try:
        return [cell.decode(errors="replace").strip() for cell in quoting.split(row)]
    except BadEvent:
        return [row.decode(errors="replace").strip()]


def _heads(cells: list[str], below: bytes, quoting: Quoting) -> bool:
    """Whether the cells can be a header for the line below: a title fills fewer columns."""
    fits = quoting.ends_open(below) or len(_cells(below, quoting)) == len(cells)
    return bool(fits) and sum(map(bool, cells)) >= max(2, len(cells) - 1)
