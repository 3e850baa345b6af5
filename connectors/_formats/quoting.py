"""Quotes in CSV: where a row ends, and what its cells are."""

import re
from collections import deque
from collections.abc import Iterator

from stream_perceptron._errors import BadEvent
from stream_perceptron.connectors._batch import MAX_RECORD, Oversized

from .text import split_quoted

MOST_LINES = 1000  # in one row; past this an open quote is taken for a stray one
ANY_WIDTH = 0  # while the number of columns is not known
ESCAPED = re.compile(rb'\\(["\\\n])')
QUOTE, BACKSLASH = b'"\\'  # `in` finds a number several times faster than a bytes object
ROW_NAME = re.compile(rb'"[0-9]+"')


class Quoting:
    """Tab-separated files are often written with no quoting, so their stray quotes are text."""

    def __init__(self, delimiter: str, takes_backslashes: bool = False) -> None:
        self.takes_backslashes = takes_backslashes  # before a quote, as Spark and MySQL write it
        self.delimiter, self.separator = delimiter, delimiter.encode()
        self.is_spaced = delimiter == " "  # and so cut at each run of spaces and tabs
        opened = rb' *+"(?:[^"]++|"")*+'
        if self.is_spaced:
            cell = rb'(?:%s"\S*+|[^"\s]\S*+)' % opened
            before = rb"[ \t]*+(?:%s[ \t]++)*+" % cell
        else:
            d = re.escape(self.separator)
            cell = rb'(?:%s"[^%s\n]*+|(?! *")[^%s\n]*+)' % (opened, d, d)
            before = rb"(?:%s%s)*+" % (cell, d)
        self.ends_open = re.compile(before + opened).fullmatch

    def split(self, row: bytes) -> list[bytes]:
        if QUOTE not in row:
            return row.split(None if self.is_spaced else self.separator)
        if self.delimiter != "\t" and self.ends_open(row):
            raise BadEvent("a quote is never closed", "malformed")
        cells = split_quoted(row, self.delimiter, strict=self.delimiter == "\t")
        return row.split(self.separator) if cells is None else cells

    def standard(self, row: bytes, width: int) -> bytes:
        """The row with its quotes doubled, if it only makes sense with backslashes as escapes."""
        if not (self.takes_backslashes and BACKSLASH in row) or self._is_whole(row, width):
            return row
        doubled = _with_doubled_quotes(row)
        return doubled if self._is_whole(doubled, width) else row

    def _is_whole(self, row: bytes, width: int) -> bool:
        cells = split_quoted(row, self.delimiter, strict=True)
        return cells is not None and _is_row(row, cells, width)

    def texts(self, row: bytes) -> list[str]:
        """The cells of any row, even a bad one, to judge the file by."""
        try:
            cells = self.split(row) or [b""]
        except BadEvent:
            cells = [row]
        if self.delimiter != ";":
            cells[-1] = cells[-1].rstrip().rstrip(b";")
        return [cell.decode(errors="replace").strip() for cell in cells]

    def rows(
        self, pending: deque[tuple[int, bytes]], width: int, last: bool
    ) -> Iterator[tuple[int, bytes]]:
        """Takes whole rows from the numbered lines, and leaves one whose end may yet come."""
        while pending:
            number, row = pending[0]
            lines: int | None = 1
            if b'"' in row and type(row) is not Oversized:
                lines = self._span((line for _, line in pending), width, last)
                if lines == 1 and self.takes_backslashes and not self._is_whole(row, width):
                    escaped = (_with_doubled_quotes(line) for _, line in pending)
                    lines = self._span(escaped, width, last)
            if lines is None:
                return
            parts = [pending.popleft()[1] for _ in range(lines)]
            yield number, row if lines == 1 else b"".join(parts)

    def _span(self, lines: Iterator[bytes], width: int, last: bool) -> int | None:
        """How many lines the first row takes. A stray quote must not swallow the rows after it."""
        parts = [first := next(lines)]
        if not self.ends_open(first):
            return 1
        size = len(first)
        for line in lines:
            parts.append(line)
            size += len(line)
            if len(parts) > MOST_LINES or size > MAX_RECORD or type(line) is Oversized:
                return 1
            if self.delimiter == "\t" and parts[0].count(b"\t") == line.count(b"\t") == width - 1:
                return 1
            if b'"' in line and not self.ends_open(b'"' + line):
                return len(parts) if self._is_whole(b"".join(parts), width) else 1
        return 1 if last else None


def _with_doubled_quotes(line: bytes) -> bytes:
    """As the standard writes what this line escapes with backslashes."""
    return type(line)(ESCAPED.sub(lambda found: b'""' if found[1] == b'"' else found[1], line))


def _is_row(start: bytes, cells: list[bytes], width: int) -> bool:
    """It may have one cell more than the header: a name before it, or an empty one after."""
    if len(cells) == width + 1 and (ROW_NAME.match(start) or not cells[-1]):
        return True
    return width in (ANY_WIDTH, len(cells))
