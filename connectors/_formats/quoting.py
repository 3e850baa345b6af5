"""Quotes in CSV: where a row ends, and what its cells are."""

import csv
import re
from collections import deque
from collections.abc import Iterator

from stream_perceptron._errors import BadEvent
from stream_perceptron.connectors._batch import MAX_RECORD, Oversized

MOST_LINES = 1000  # in one row; past this an open quote is taken for a stray one

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))


class Quoting:
    """Tab-separated files are often written with no quoting, so their stray quotes are text."""

    def __init__(self, delimiter: str) -> None:
        self.delimiter, self.separator = delimiter, delimiter.encode()
        d = re.escape(self.separator)
        opened = rb' *+"(?:[^"]++|"")*+'
        cell = rb'(?:%s"[^%s\n]*+|(?! *")[^%s\n]*+)' % (opened, d, d)
        self.ends_open = re.compile(rb"(?:%s%s)*+%s" % (cell, d, opened)).fullmatch

    def split(self, row: bytes) -> list[bytes]:
        if b'"' not in row:
            return row.split(self.separator)
        if self.delimiter != "\t" and self.ends_open(row):
            raise BadEvent("a quote is never closed", "malformed")
        cells = self._parse(row, strict=self.delimiter == "\t")
        return row.split(self.separator) if cells is None else cells

    def _parse(self, row: bytes, strict: bool) -> list[bytes] | None:
        # Latin-1 maps bytes to characters one to one; cells are decoded as UTF-8 later.
        text = [row.decode("latin-1")]
        try:
            rows = csv.reader(text, delimiter=self.delimiter, skipinitialspace=True, strict=strict)
            return [cell.encode("latin-1") for cell in next(rows)]
        except csv.Error:
            return None

    def rows(
        self, pending: deque[tuple[int, bytes]], width: int, last: bool
    ) -> Iterator[tuple[int, bytes]]:
        """Takes whole rows from the numbered lines, and leaves one whose end may yet come."""
        while pending:
            number, row = pending[0]
            lines: int | None = 1
            if b'"' in row and type(row) is not Oversized and self.ends_open(row):
                lines = self._span(pending, width, last)
            if lines is None:
                return
            parts = [pending.popleft()[1] for _ in range(lines)]
            yield number, row if lines == 1 else b"".join(parts)

    def _span(self, pending: deque[tuple[int, bytes]], width: int, last: bool) -> int | None:
        """How many lines the first row takes. A stray quote must not swallow the rows after it."""
        parts: list[bytes] = []
        size = 0
        for _, line in pending:
            parts.append(line)
            size += len(line)
            if len(parts) == 1:
                continue
            if len(parts) > MOST_LINES or size > MAX_RECORD or type(line) is Oversized:
                return 1
            if self.delimiter == "\t" and parts[0].count(b"\t") == line.count(b"\t") == width - 1:
                return 1
            if b'"' in line and not self.ends_open(b'"' + line):
                cells = self._parse(b"".join(parts), strict=True)
                return len(parts) if cells is not None and width in (0, len(cells)) else 1
        return 1 if last else None
