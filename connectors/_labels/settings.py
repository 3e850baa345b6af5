"""`LateLabels`, the settings of a join."""

from dataclasses import dataclass, fields
from typing import Any

import msgspec

from stream_perceptron._state.input import InputSettings
from stream_perceptron._text import option
from stream_perceptron.connectors._open import Input


@dataclass(frozen=True, kw_only=True)
class LateLabels:
    r"""How labels that come after their events are joined, by the source's `id` field.

    Parameters
    ----------
    source
        Where they come from, besides records in the same stream that hold an id and a label.
        It has its own names for the label, the id and the time.
    value
        The label that every record of `source` means, for a source such as chargebacks.
    timeout
        Seconds that an event waits.
    default
        The label of an event that timed out; None drops it. With one, events are learned in order.
    max_waiting
        How many events may wait. Past this, the oldest times out early.

    Examples
    --------
    >>> from pathlib import Path
    >>> from stream_perceptron import Perceptron
    >>> from stream_perceptron.connectors import feed, open_source
    >>> _ = Path("views.jsonl").write_text('{"id": 1, "slot": "top"}\n{"id": 2, "slot": "side"}\n')
    >>> _ = Path("clicks.jsonl").write_text('{"id": 1, "click": 1}\n')
    >>> views = open_source("views.jsonl", label="click", id="id")
    >>> late = LateLabels(source=open_source("clicks.jsonl", label="click", id="id"), default=0)
    >>> outcomes = feed(Perceptron(), views, late_labels=late).late_labels
    >>> outcomes["joined"], outcomes["expired"]
    (1, 1)

    """

    source: Input | None = None
    value: Any = None
    timeout: float = 600.0
    default: Any = None
    max_waiting: int = 200_000

    def __post_init__(self) -> None:
        if not self.timeout > 0 or self.max_waiting < 1:
            raise ValueError("timeout and max_waiting must be above 0")
        if self.source is None and self.value is not None:
            raise ValueError("a value is the label of every record of a source, so give the source")
        if self.source is not None and self.source.settings.id is None:
            raise ValueError(f"the label source needs {option('id')}")
        if self.source is not None and self.source.settings.label is None and self.value is None:
            raise ValueError(f"the label source needs {option('label')}, or else a value")


# The arguments of `LateLabels`, by the name that each has as an option and in a state.
RENAMED = {"timeout": "label_timeout", "default": "default_label", "value": "label_value"}
ARGUMENTS = {RENAMED.get(f.name, f.name): f.name for f in fields(LateLabels) if f.name != "source"}


def with_late_labels(events: InputSettings, late: LateLabels) -> InputSettings:
    """The settings of the events, and those of their join."""
    values = {setting: getattr(late, name) for setting, name in ARGUMENTS.items()}
    settings = msgspec.structs.replace(events, **values)
    if late.source is None:
        return settings
    own = late.source.settings
    return msgspec.structs.replace(
        settings,
        label_field=_unless(own.label, events.label),
        label_id=_unless(own.id, events.id),
        label_time=_unless(own.time, events.time),
        label_unwrap=_unless(own.unwrap, where_present(events.unwrap)),
    )


def where_present(unwrap: str | None) -> str | None:
    """The same path, for records that may have no envelope."""
    return unwrap if unwrap is None or unwrap.endswith("?") else f"{unwrap}?"


def _unless(name: str | None, usual: str | None) -> str | None:
    return None if name == usual else name
