"""What only the first rows of a CSV file can tell: row names, and what kind its labels are.

Every run frames a file from its start, so a restart comes to the same conclusions.
"""

from .labels import Labels
from .quoting import Quoting
from .text import label_value

Row = tuple[int, bytes]  # after the number of its first line

ROWS_FOR_NAMES = 5
ROWS_FOR_LABELS = 1000


class Survey:
    """Holds rows back only while their meaning hangs on those that follow."""

    def __init__(
        self, quoting: Quoting, header: bytes, width: int, label_at: int | None, labels: Labels
    ) -> None:
        self._labels = labels
        self._quoting, self._header, self._width, self._label_at = quoting, header, width, label_at
        self.has_row_names: bool | None = None if header else False
        self.has_extra_cells = False
        self.is_done = False
        self._held: list[Row] = []
        self._passed = 0

    def pass_on(self, rows: list[Row], last: bool) -> list[Row]:
        if self.is_done:
            return rows
        self._held += rows
        if self.has_row_names is None:
            self.has_row_names = self._finds_row_names(last)
        if self.has_row_names is None or self._waits_for_label(last):
            return []
        rows, self._held = self._held, []
        self._passed += len(rows)
        return rows

    def _texts(self, row: bytes) -> list[str]:
        return self._quoting.texts(self._quoting.standard(row, self._width))

    def _finds_row_names(self, last: bool) -> bool | None:
        """R and pandas can start each row with its name or number, under no heading."""
        rows = [row for _, row in self._held[:ROWS_FOR_NAMES]]
        cells = [self._texts(row) for row in rows]
        if not all(len(row) == self._width + 1 for row in cells):
            return False
        if rows and not cells[0][-1]:  # only a delimiter that ends the row
            return False
        if not rows or (len(rows) < ROWS_FOR_NAMES and not last):
            return None
        self.has_extra_cells = True
        names = [row[0] for row in cells]
        if all(row.startswith(b'"') for row in [self._header, *rows]):
            return len(set(names)) == len(names)
        counts = [[str(start + number) for number in range(len(names))] for start in (0, 1)]
        return len(names) > 1 and names in counts

    def _waits_for_label(self, last: bool) -> bool:
        """`NA` is a class among words and a gap among numbers, so it waits for another label."""
        if self._label_at is None:
            self.is_done = True
            return False
        label_at = self._label_at + 1 if self.has_row_names else self._label_at
        has_gap = False
        for _, row in self._held[: ROWS_FOR_LABELS - self._passed]:
            cells = self._texts(row)
            text = cells[label_at] if label_at < len(cells) and row != self._header else ""
            if text.lower() in self._labels.gaps:
                has_gap = True
            elif text not in ("", "?") and (label := label_value(text)) is not None:
                self._labels.are_words, self.is_done = isinstance(label, str), True
                return False
        self.is_done = self._passed + len(self._held) >= ROWS_FOR_LABELS
        return has_gap and not (last or self.is_done)
