"""How a run's input was read, as a state holds it."""

from typing import Any

import msgspec

from stream_perceptron._events.fields import Fields

from .positions import Count

Label = str | int | float | bool


class InputSettings(msgspec.Struct, frozen=True, kw_only=True):
    source: str | list[str] | None = None  # in a group, its topics
    label: str | None = None
    id: str | None = None
    weight: str | None = None
    time: str | None = None
    format: str | None = None
    columns: list[str] | None = None
    decimal_comma: bool = False
    shuffle: int | None = None  # the seed
    label_timeout: float | None = None
    default_label: Label | None = None
    max_waiting: Count | None = None

    # The workers of a group must also agree on its name and on these topics.
    group: str | None = None
    label_source: list[str] | None = None
    predictions: str | None = msgspec.field(default=None, name="--predictions")
    dead_letters: str | None = msgspec.field(default=None, name="--dead-letters")

    @property
    def fields(self) -> Fields:
        return Fields(self.label, self.id, self.weight, self.time)

    def as_dict(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)
