"""CSV, with commas, semicolons, tabs, bars or a given delimiter: the rows under the header."""

import codecs
import logging
from collections import Counter, deque
from collections.abc import Sequence
from typing import Any

from stream_perceptron._errors import BadEvent, ConnectorError
from stream_perceptron._events.event import Extractor
from stream_perceptron._text import option
from stream_perceptron.connectors._batch import Oversized

from .format import Expected, Framed, LineFormat
from .header import Head, Header
from .labels import Labels
from .quoting import Quoting
from .survey import Row, Survey
from .text import Columns, CsvScanner, Lines, are_rows

log = logging.getLogger("stream_perceptron")

SEARCHED_LINES = 50  # for the header, under titles and notes
SEARCHED_BYTES = 2**17


class Delimited(LineFormat):
    def __init__(
        self,
        name: str,
        expected: Expected,
        names: Sequence[str] | None = None,
        delimiter: str | None = None,
        decimal_comma: bool = False,
    ) -> None:
        super().__init__(name)
        self.expected, self.given_names = expected, names
        self.delimiter, self.decimal_comma = delimiter, decimal_comma
        self.labels = Labels(name, expected.classes, expected.is_legacy)
        self.pending: deque[Row] = deque()
        self.survey: Survey | None = None  # from when the header is found
        self.columns: Columns | None = None
        self.header = b""

    def take_given_names(self) -> None:
        """For records that come framed, and so with no header and no first rows to go by."""
        assert self.given_names is not None
        self._take_header(Quoting(self.delimiter or ","), list(self.given_names))
        self.labels.are_words = True
        self.columns = self._columns(has_row_names=False)

    def frame_lines(self, lines: Sequence[bytes], first: int, last: bool) -> Framed:
        if not lines and not last:
            return Framed([], [])
        is_settled = self.survey is not None and self.survey.is_done and not self.pending
        if is_settled and type(lines) is Lines and are_rows(lines, self.quoting.delimiter):
            return Framed(lines, range(first, first + len(lines)))
        self.pending.extend(enumerate(lines, first))
        if self.survey is None and not self._find_header(last):
            return Framed([], [])
        assert self.survey is not None
        rows = [
            (number, row)
            for number, row in self.quoting.rows(self.pending, len(self.names), last)
            if row.strip(self.filler) or type(row) is Oversized
        ]
        rows = self.survey.pass_on(rows, last)
        if rows and self.columns is None:
            self.columns = self._columns(bool(self.survey.has_row_names))
            if self.survey.has_extra_cells and not self.survey.has_row_names:
                log.warning(
                    "%s has one cell more in each row than in its header. If the first is an "
                    "index, as from pandas' `to_csv(index_label=False)`, save it with "
                    "`index=False`, or put a delimiter before the header",
                    self.name,
                )
        return Framed([row for _, row in rows], [number for number, _ in rows])

    def decode(self, record: bytes) -> dict[str, Any]:
        assert self.columns is not None
        # As when files are joined with cat, each perhaps with its byte-order mark.
        if record.removeprefix(codecs.BOM_UTF8) == self.header:
            raise BadEvent("the row repeats the header", "malformed")
        try:
            return self.columns.from_cells(self.quoting.split(self._standard(record)))
        except BadEvent as error:
            if error.reason == "malformed" and b"\\" + self.quoting.separator in record:
                cause = "a backslash does not escape a delimiter, so save the file with quotes"
                raise BadEvent(f"{error}: {cause}", "malformed") from None
            raise

    def new_scanner(self, extractor: Extractor) -> CsvScanner:
        assert self.columns is not None
        return CsvScanner(extractor, self, self.columns, self.header)

    def written(self, record: bytes) -> dict[str, str]:
        cells = self.quoting.texts(self._standard(record))
        has_row_names = self.survey is not None and self.survey.has_row_names
        return dict(zip(self.names, cells[1:] if has_row_names else cells, strict=False))

    def _standard(self, record: bytes) -> bytes:
        return self.quoting.standard(record, len(self.names))

    def _find_header(self, last: bool) -> bool:
        while self.pending and not self.pending[0][1].strip(b" \t\n,;|"):
            self.pending.popleft()
        if not self.pending:
            return False
        try:
            header = self._search(last)
            if header is None:
                return False
            self._take_header(header.quoting, header.names)
        except ConnectorError as error:
            if not (self.ends_mid_line and len(self.pending) == 1 and self.given_names is None):
                raise
            log.warning(
                "%s has no rows yet, and its header may be half written: %s", self.name, error
            )
            return False
        if header.start:
            log.info("%s: the header is on line %d", self.name, self.pending[header.start][0])
        taken = [self.pending.popleft()[1] for _ in range(header.stop)]
        self.header = b"".join(taken[header.start :])
        label = self.expected.fields.label
        label_at = self.names.index(label) if label in self.names else None
        self.survey = Survey(self.quoting, self.header, len(self.names), label_at, self.labels)
        return True

    def _search(self, last: bool) -> Header | None:
        lines, final = [], last
        for _, line in self.pending:
            lines.append(line)
            if len(lines) == SEARCHED_LINES or sum(map(len, lines[1:])) > SEARCHED_BYTES:
                final = True
                break
        head = Head(self.name, lines, final, self.delimiter, self.encoding)
        expected, fields = self.expected, self.expected.fields
        if self.given_names is not None:
            return head.with_names(list(self.given_names), fields, expected.needs_label)
        if expected.needs_label and fields.label is not None:
            return head.with_label(fields.label)
        roles = filter(None, (fields.label, fields.id, fields.weight, fields.time))
        return head.without_label([*roles, *expected.verbatim, *expected.numeric])

    def _kinds(self) -> dict[str | None, str]:
        fields = self.expected.fields
        kinds: dict[str | None, str] = dict.fromkeys(self.expected.numeric, "numeric")
        kinds |= dict.fromkeys(self.expected.verbatim, "verbatim")
        kinds |= {fields.weight: "feature", fields.compare: "feature", fields.time: "verbatim"}
        return kinds | {fields.label: "label", fields.id: "id", "": "skipped"}

    def _take_header(self, quoting: Quoting, names: list[str]) -> None:
        kinds, label = self._kinds(), self.expected.fields.label
        # `Y` stands for `y`, unless the file has both.
        spelled = {name.casefold(): name for name in kinds if name and name not in names}
        names = [name if name in kinds else spelled.get(name.casefold(), name) for name in names]
        if self.expected.needs_label and self.is_of_file and label not in names:
            raise ConnectorError(f"the label {label!r} is not among the columns {names}")
        for name, count in Counter(names).items():
            if name and count > 1:
                raise ConnectorError(
                    f"{self.name} has {count} columns {name!r}. "
                    f"With no header, give {option('columns')}"
                )
        self.quoting, self.names = Quoting(quoting.delimiter, not self.expected.is_legacy), names
        self.delimiter = quoting.delimiter
        self.filler = b' \t\n"' + quoting.separator

    def _columns(self, has_row_names: bool) -> Columns:
        names, kinds = ["", *self.names] if has_row_names else self.names, self._kinds()
        if "" in names[:-1]:
            log.warning(
                "%s: leaving out column %d, which has no name", self.name, names.index("") + 1
            )
        return Columns(
            names,
            [kinds.get(name, "feature") for name in names],
            self.quoting.delimiter,
            self.decimal_comma,
            self.header.rstrip().endswith(b";"),
            self.labels,
        )
