"""CSV, with commas, semicolons, tabs or bars: reads the rows under the header."""

import codecs
import logging
from collections import Counter, deque
from collections.abc import Collection, Sequence
from typing import Any

from stream_perceptron._errors import BadEvent, ConnectorError
from stream_perceptron._events.fields import Fields
from stream_perceptron._text import option
from stream_perceptron.connectors._batch import Oversized

from .cells import Columns
from .format import Framed, LineFormat
from .header import Head
from .quoting import Quoting

log = logging.getLogger("stream_perceptron")

SEARCHED_LINES = 50  # for the header, under titles and notes
SEARCHED_BYTES = 2**17
QUOTE = ord('"')  # `in` finds a number several times faster than a bytes object


class Delimited(LineFormat):
    def __init__(
        self,
        name: str,
        fields: Fields,
        needs_label: bool,
        verbatim: Collection[str],
        names: Sequence[str] | None,
        decimal_comma: bool,
    ) -> None:
        super().__init__(name)
        self.fields, self.needs_label, self.verbatim = fields, needs_label, verbatim
        self.given_names, self.decimal_comma = names, decimal_comma
        self.pending: deque[tuple[int, bytes]] = deque()
        self.columns: Columns | None = None
        self.header = b""

    def frame_lines(self, lines: list[bytes], first: int, last: bool) -> Framed:
        if not lines and not last:
            return Framed([], [])
        if self.columns and not self.pending and b'"' not in b"".join(lines):
            filler = self.filler
            if all(line.strip(filler) for line in lines):
                return Framed(lines, range(first, first + len(lines)))
        self.pending.extend(enumerate(lines, first))
        if self.columns is None and not self._find_header(last):
            return Framed([], [])
        rows = [
            (number, row)
            for number, row in self.quoting.rows(self.pending, self.width, last)
            if row.strip(self.filler) or type(row) is Oversized
        ]
        return Framed([row for _, row in rows], [number for number, _ in rows])

    def decode(self, record: bytes) -> dict[str, Any]:
        assert self.columns is not None
        # As when files are joined with cat, each perhaps with its byte-order mark.
        if record.removeprefix(codecs.BOM_UTF8) == self.header:
            raise BadEvent("the row repeats the header", "malformed")
        if QUOTE in record:
            return self.columns.from_cells(self.quoting.split(record))
        return self.columns.from_line(record)

    def _find_header(self, last: bool) -> bool:
        while self.pending and not self.pending[0][1].strip(b" \t\n,;|"):
            self.pending.popleft()
        if not self.pending:
            return False
        lines, final = [], last
        for _, line in self.pending:
            lines.append(line)
            if len(lines) == SEARCHED_LINES or sum(map(len, lines[1:])) > SEARCHED_BYTES:
                final = True
                break
        head, fields = Head(self.name, lines, final), self.fields
        if self.given_names is not None:
            header = head.with_names(list(self.given_names), fields, self.needs_label)
        elif self.needs_label and fields.label is not None:
            header = head.with_label(fields.label)
        else:
            header = head.without_label([*filter(None, vars(fields).values()), *self.verbatim])
        if header is None:
            return False
        if header.start:
            log.info("%s: the header is on line %d", self.name, self.pending[header.start][0])
        taken = [self.pending.popleft()[1] for _ in range(header.stop)]
        self.header = b"".join(taken[header.start :])
        self._use(header.quoting, header.names)
        return True

    def _use(self, quoting: Quoting, names: list[str]) -> None:
        fields = self.fields
        kinds: dict[str | None, str] = dict.fromkeys(self.verbatim, "verbatim")
        kinds |= {fields.weight: "feature", fields.time: "verbatim"}
        kinds |= {fields.label: "label", fields.id: "id", "": "skipped"}
        # `Y` stands for `y`, unless the file has both.
        spelled = {name.casefold(): name for name in kinds if name and name not in names}
        names = [name if name in kinds else spelled.get(name.casefold(), name) for name in names]
        if self.needs_label and fields.label not in names:
            raise ConnectorError(f"the label {fields.label!r} is not among the columns {names}")
        for name, count in Counter(names).items():
            if name and count > 1:
                raise ConnectorError(
                    f"{self.name} has {count} columns {name!r}. "
                    f"With no header, give {option('columns')}"
                )
        if "" in names[:-1]:
            log.warning(
                "%s: leaving out column %d, which has no name", self.name, names.index("") + 1
            )
        self.quoting, self.width = quoting, len(names)
        self.filler = b' \t\n"' + quoting.separator
        self.columns = Columns(
            names,
            [kinds.get(name, "feature") for name in names],
            quoting.delimiter,
            self.decimal_comma,
        )
