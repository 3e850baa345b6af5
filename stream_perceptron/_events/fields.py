"""Which fields of a record are not features."""

from dataclasses import dataclass

ROLES = ("label", "id", "weight", "time")


@dataclass(frozen=True)
class Fields:
    label: str | None = None
    id: str | None = None
    weight: str | None = None
    time: str | None = None
