"""What a checkpoint says of the waiting events that are on disk, in the store beside the state."""

from typing import NamedTuple

import msgspec

from .positions import Count


class Span(NamedTuple):
    """Consecutive places of a table that one process wrote."""

    id: Count  # random, so that another state's store cannot pass for this one
    start: Count
    stop: Count


class TableMark(msgspec.Struct, frozen=True):
    count: Count
    spans: list[Span]  # oldest first; the first starts at the oldest entry
    changes: dict[Count, bytes | None]  # not yet written: by place, the new entry or its removal


class StoreMark(msgspec.Struct, frozen=True):
    tables: dict[str, TableMark]

    @property
    def counts(self) -> dict[str, int]:
        return {name: table.count for name, table in self.tables.items()}

    @property
    def total(self) -> int:
        return sum(self.counts.values())
