"""How a run's input was read, as a state holds it."""

from typing import Any

import msgspec

from stream_perceptron._errors import StateError
from stream_perceptron._events.extractor import Extractor
from stream_perceptron._events.fields import Fields
from stream_perceptron._events.times import TimeRange
from stream_perceptron._events.transform import Transform
from stream_perceptron._text import option

from .positions import Count

Label = str | int | float | bool

# What a restart takes from the state, unless it is given something else.
FOR_ANY_SOURCE = (
    *("label", "id", "weight", "time", "skip"),
    *("label_timeout", "default_label", "max_waiting"),
    *("label_field", "label_id", "label_time", "label_unwrap", "label_value"),
)
FOR_THE_SAME_SOURCE = (
    *("format", "columns", "decimal_comma", "encoding", "delimiter"),
    *("unwrap", "schema_registry", "shuffle"),
)
CHANGEABLE = ("skip", "label_timeout", "max_waiting", "schema_registry")  # even within a group


class InputSettings(msgspec.Struct, frozen=True, kw_only=True):
    source: str | list[str] | None = None  # in a group, its topics
    label: str | None = None
    id: str | None = None
    weight: str | None = None
    time: str | None = None
    format: str | None = None
    columns: list[str] | None = None
    decimal_comma: bool = False
    encoding: str | None = None
    delimiter: str | None = None
    unwrap: str | None = None
    schema_registry: str | None = None  # its URL, which has no credentials
    transform: str | None = None  # only its name
    skip: list[TimeRange] | None = None
    shuffle: int | None = None  # the seed
    label_timeout: float | None = None
    default_label: Label | None = None
    max_waiting: Count | None = None

    # The label source's own names, where they differ from the events'.
    label_field: str | None = None
    label_id: str | None = None
    label_time: str | None = None
    label_unwrap: str | None = None
    label_value: Label | None = None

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

    def to_agree_on(self) -> dict[str, Any]:
        """What the workers of a group must have in common."""
        return {name: value for name, value in self.as_dict().items() if name not in CHANGEABLE}

    def check_transform(self, given: str | None, name: str) -> None:
        """Refuses to show the model of the state `name` other features than it learned from."""
        if given == self.transform or (self.transform is None and self.source is None):
            return  # a model that was saved alone says nothing of its input
        if self.transform is None:
            raise StateError(f"{name} was made without {option('transform')}")
        instead = "give it again" if given is None else f"it cannot take {given}"
        raise StateError(f"{name} was made with {option('transform', self.transform)}: {instead}")

    def extractor(self, transform: Transform | None) -> Extractor:
        """For questions, which are taken apart as the records were."""
        return Extractor(self.fields, self.unwrap, transform)
