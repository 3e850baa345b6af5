"""How a run's input is read: the options that say so, and what a state holds of them."""

from functools import partial
from typing import Any, Literal, get_args

import msgspec

from stream_perceptron._errors import StateError
from stream_perceptron._events.event import Extractor
from stream_perceptron._events.fields import Fields
from stream_perceptron._events.times import Datetimes, TimeRange, patterns_of
from stream_perceptron._events.transform import Transform
from stream_perceptron._option import (
    COUNT,
    DURATION,
    FIELD,
    FIELDS,
    LABEL,
    SHARE,
    SWITCH,
    Form,
    Option,
    choice,
    read_duration,
    read_names,
    size,
)
from stream_perceptron._text import option

from .positions import Count

Label = str | int | float | bool
FormatName = Literal["jsonl", "csv", "libsvm", "arff", "parquet", "avro"]

FIELD_SECTION = (
    "Fields that are not features (a name, a.path, @key, @key.id, @header.NAME or @value.id)"
)
READING_SECTION = "Reading"
LATE_SECTION = "Late labels, with --id"

role: Any = partial(Option, section=FIELD_SECTION, remembered="any source")
reading: Any = partial(Option, section=READING_SECTION, remembered="same source")
late: Any = partial(Option, section=LATE_SECTION, remembered="any source", needs="id")
of_label_source: Any = partial(late, needs="label_source")


class Declaring(msgspec.StructMeta):
    """Moves each field's `Option` into `options`, and leaves None or False as its default."""

    options: dict[str, Option]

    def __new__(cls, name: str, bases: Any, body: dict[str, Any], **config: Any) -> Any:
        options = {key: value for key, value in body.items() if isinstance(value, Option)}
        defaults = {key: False if options[key].form is SWITCH else None for key in options}
        return super().__new__(cls, name, bases, body | defaults | {"options": options}, **config)


class InputSettings(msgspec.Struct, metaclass=Declaring, frozen=True, kw_only=True):
    source: str | list[str] | None = None  # in a group, its topics

    label: str | None = role("The field that holds the label. libsvm needs none.", FIELD)
    id: str | None = role("The field that names an event, and joins a late label to it.", FIELD)
    weight: str | None = role("The field that holds the sample weight.", FIELD)
    time: str | None = role("The field that holds a record's time.", FIELD)
    compare: str | None = role(
        "The field that holds another model's label or probability, to score beside ours.", FIELD
    )
    entities: list[str] | None = role(
        "A field, such as a card, whose past gives each event features. Repeatable.", FIELDS
    )
    entity_spans: list[float] | None = role(
        "How far back that past goes. The default suits most streams.",
        Form("10m,1d,…", lambda text: [read_duration(span) for span in read_names(text)]),
        needs="entities",
    )
    skip: list[TimeRange] | None = role(
        "Predict, but neither score nor learn, the events of this time. Repeatable.",
        Form("FROM..TO", read_names, repeats_with=","),
        may_change=True,
    )

    format: str | None = reading(
        "Default: by extension, else jsonl.", choice(*get_args(FormatName))
    )
    columns: list[str] | None = reading(
        "The columns of a CSV file with no header.", Form("A,B,…", read_names)
    )
    decimal_comma: bool = reading(
        "Whether CSV numbers are written as 1.234,5.",
        SWITCH,
        flag="--decimal-comma/--no-decimal-comma",
    )
    delimiter: str | None = reading(
        "What separates CSV cells. Default: whichever of , ; | and tab fits.",
        Form("CHAR|space|tab"),
    )
    encoding: str | None = reading(
        "That of files and stdin, such as cp1252. Default: UTF-8.", Form("NAME")
    )
    unwrap: str | None = reading(
        "Where the event is in a record, such as payload.after.", Form("PATH")
    )
    where: list[str] | None = reading(
        "Take only the records in which FIELD has one of these values. Repeatable.",
        Form("FIELD=A,B", lambda text: [text], repeats_with=";"),
        may_change=True,
    )
    # The registry's credentials are never in its URL.
    schema_registry: str | None = reading(
        "For Avro, Protobuf and JSON Schema on a topic.", Form("URL"), may_change=True
    )
    # A state never names the code to run, so a restart has to name the transform again.
    transform: str | None = reading(
        "Your function from features to features. A state needs the one that it was made with.",
        Form("MODULE:FUNCTION"),
        remembered=None,
    )
    shuffle: int | None = None  # the seed

    # The label source's topics are saved only by a group, whose workers must agree on them.
    label_source: list[str] | None = late(
        "Where late labels come from.", Form("SOURCE"), remembered=None
    )
    label_field: str | None = of_label_source("The label's field there. Default: --label.", FIELD)
    label_value: Label | None = of_label_source(
        "Instead, the label that every record there means.", LABEL
    )
    label_id: str | None = of_label_source("The id's field there. Default: --id.", FIELD)
    label_time: str | None = of_label_source("The time's field there. Default: --time.", FIELD)
    label_unwrap: str | None = of_label_source(
        "The envelope there. Default: --unwrap, if present.", Form("PATH")
    )
    label_timeout: float | None = late(
        "How long an event waits for its label. Default: 10m.", DURATION, may_change=True
    )
    default_label: Label | None = late("The label of an event that timed out.", LABEL)
    max_waiting: Count | None = late(
        "How many events may wait. Default: no limit; in a group, 200000.", COUNT, may_change=True
    )
    max_waiting_bytes: Count | None = late(
        "In a group, the room for a partition's waiting events. Default: 256MiB.",
        size(2**20),
        may_change=True,
    )
    assume_after: float | None = late(
        "Learn an event as --default-label after this, and let a later label correct it.",
        DURATION,
        needs="default_label",
        may_change=True,
    )
    relabel: bool = late("Let a second label for an id replace the first.", SWITCH, may_change=True)
    blocks: Label | None = late(
        "Events predicted as this are acted on, so they get no default label.",
        LABEL,
        may_change=True,
    )
    let_through: float | None = late(
        "The share of those that is let through, to see what they were.",
        SHARE,
        needs="blocks",
        may_change=True,
    )
    ask: float | None = late(
        "Mark this share of events, the least sure more often, for labelling.",
        SHARE,
        may_change=True,
    )
    # An int counts events, and a float seconds.
    label_delay: int | float | None = late(
        "For a backtest: each record's label comes this much later. Needs no --id.",
        Form("N|DURATION", lambda text: int(text) if text.isdecimal() else read_duration(text)),
        needs=None,
        remembered="same source",
    )

    # The workers of a group must also agree on its name and on these topics.
    group: str | None = None
    predictions: str | None = msgspec.field(default=None, name="--predictions")
    dead_letters: str | None = msgspec.field(default=None, name="--dead-letters")

    @property
    def fields(self) -> Fields:
        return Fields(self.label, self.id, self.weight, self.time, self.compare)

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

    def extractor(
        self, transform: Transform | None, datetimes: Datetimes = None, is_legacy: bool = False
    ) -> Extractor:
        """For requests to predict, which are taken apart as the records were.

        `datetimes` is the model's setting, which may hold the pattern of the time's field.
        `is_legacy` says that the model keeps the reading of the release that made it.
        """
        patterns = patterns_of(datetimes)
        return Extractor(
            self.fields,
            self.unwrap,
            transform,
            patterns=patterns,
            entities=self.entities,
            is_legacy=is_legacy,
        )


OPTIONS = InputSettings.options
CHANGEABLE = [name for name, declaration in OPTIONS.items() if declaration.may_change]
FOR_ANY_SOURCE = [name for name in OPTIONS if OPTIONS[name].remembered == "any source"]
FOR_THE_SAME_SOURCE = [name for name in OPTIONS if OPTIONS[name].remembered == "same source"]
FOR_THE_SAME_SOURCE.append("shuffle")  # whose flag is a switch, while the state holds the seed
