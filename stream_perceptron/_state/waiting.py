"""The events and labels that wait for each other, as a state holds them."""

from typing import Any

import msgspec


class Waiting(msgspec.Struct, array_like=True, gc=False):
    since: float
    partition: int
    event: bytes = b""  # as JSON, a fifth of the size of a dict
    weight: Any = None
    answer: Any = None
    probabilities: dict[str, float] = {}
    label: Any = None

    @property
    def size(self) -> int:
        """Roughly, in bytes."""
        return len(self.event) + 50 * len(self.probabilities)


Entries = list[tuple[str, Waiting]]  # with their ids, oldest first


class SavedWaiting(msgspec.Struct, frozen=True):
    now: float = msgspec.field(name="clock")
    dated: bool  # whether `now` follows the records' times
    events: Entries
    labels: Entries
    joined: Entries

    def of_partition(self, partition: int) -> "SavedWaiting":
        def share(entries: Entries) -> Entries:
            return [(key, entry) for key, entry in entries if entry.partition == partition]

        tables = share(self.events), share(self.labels), share(self.joined)
        return SavedWaiting(self.now, self.dated, *tables)
