"""The entities as a state holds them, and as a group splits them by partition."""

from typing import Annotated, Any, Literal

import msgspec

Count = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
ColumnName = tuple[Literal["number", "category", "class"], str]  # a class column has no field

# A row is made of 8-byte cells. These are the cells of its header, as table.pxi declares it.
KEY, TIME, PARTITION, HEADER_WIDTH = 0, 1, 2, 4


class SavedEntities(msgspec.Struct, frozen=True, kw_only=True):
    span_count: Count
    rows: Any = b""  # one for each entity: a header, its counts of events and labels, the columns
    columns: list[ColumnName] = []
    classes: list[tuple[str | int | float | bool, Count]] = []  # each label, and how many came
    time: float = 0.0  # of the last event
    evicted: Count = 0

    def layout(self) -> tuple[list[int], int]:
        """The cell at which each column starts, and the width of a row."""
        starts, width = [], HEADER_WIDTH + 2 * self.span_count
        for kind, _ in self.columns:
            starts.append(width)
            width += column_width(kind, self.span_count)
        return starts, width

    def of_partition(self, partition: int) -> "SavedEntities":
        cells = self._cells()
        rows = cells[cells[:, PARTITION] == partition].tobytes()
        return msgspec.structs.replace(self, rows=rows)

    def _cells(self) -> Any:
        import numpy as np

        return np.frombuffer(self.rows, np.float64).reshape(-1, self.layout()[1])


def column_width(kind: str, span_count: int) -> int:
    """In cells, as summaries.pxi declares them."""
    return {"number": 5, "category": 2, "class": 3 + span_count}[kind]


def unite(parts: list[SavedEntities]) -> SavedEntities | None:
    """The entities of several partitions. Their workers may have met fields in any order."""
    import numpy as np

    if not parts:
        return None
    class_counts: dict[Any, int] = {}
    for part in parts:
        for label, count in part.classes:
            # Not the sum, because each part has the counts of its worker's partitions together.
            class_counts[label] = max(count, class_counts.get(label, 0))
    columns = list(dict.fromkeys(column for part in parts for column in _numbered_columns(part)))
    whole = SavedEntities(
        span_count=parts[0].span_count,
        columns=[name for name, _ in columns],
        classes=list(class_counts.items()),
        time=max(part.time for part in parts),
    )
    starts, width = whole.layout()
    new_starts = dict(zip(columns, starts, strict=True))
    blocks = []
    for part in parts:
        old, first_column = part._cells(), HEADER_WIDTH + 2 * whole.span_count
        new = np.zeros((len(old), width))
        new[:, :first_column] = old[:, :first_column]
        for column, start in zip(_numbered_columns(part), part.layout()[0], strict=True):
            (kind, _), _ = column
            to, size = new_starts[column], column_width(kind, whole.span_count)
            new[:, to : to + size] = old[:, start : start + size]
        blocks.append(new)
    cells = np.concatenate(blocks)
    # When a topic gains partitions, an entity can move. Its latest row is the one to keep.
    latest_first = cells[np.argsort(-cells[:, TIME], kind="stable")]
    _, firsts = np.unique(latest_first.view(np.uint64)[:, KEY], return_index=True)
    return msgspec.structs.replace(whole, rows=latest_first[firsts].tobytes())


def _numbered_columns(part: SavedEntities) -> list[tuple[ColumnName, int]]:
    """The class columns share one name, so each column comes with its number among equals."""
    return [(name, part.columns[:at].count(name)) for at, name in enumerate(part.columns)]
