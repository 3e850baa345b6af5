"""`LateLabels`, the settings of a join."""

import logging
from dataclasses import dataclass, fields, replace
from datetime import timedelta
from typing import Any

import msgspec

from stream_perceptron._errors import LABEL_OUTCOMES
from stream_perceptron._option import read_duration
from stream_perceptron._state.input import InputSettings
from stream_perceptron._text import option
from stream_perceptron.connectors._kafka.settings import is_kafka
from stream_perceptron.connectors._open import Input

log = logging.getLogger("stream_perceptron")

# For each partition of a group, whose waiting events are in memory and in every commit.
GROUP_EVENTS, GROUP_BYTES = 200_000, 256 * 2**20
DAY = 86400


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
        How many events may wait, or None for any number. Past this, the oldest times out early.
    max_waiting_bytes
        In a group, how much the waiting events of a partition may take. By default 256 MiB.
    assume_after
        Seconds after which an event is learned as `default`. It still waits until `timeout`, and
        a label that comes in between corrects it.
    relabel
        Whether a second label for an id, within the timeout, replaces the first.
    blocks
        An event that is predicted as this label is acted on. Its outcome is then unknown, so it
        gets no default label.
    let_through
        The share of those that is not blocked. Their predictions have `"let_through": true`.
    ask
        About this share of the predictions has `"ask": true`, the least sure more often.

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
    max_waiting: int | None = 200_000
    max_waiting_bytes: int | None = None
    assume_after: float | None = None
    relabel: bool = False
    blocks: Any = None
    let_through: float | None = None
    ask: float | None = None

    def __post_init__(self) -> None:
        for name in ("timeout", "assume_after"):
            if isinstance(value := getattr(self, name), timedelta | str):
                raise TypeError(f"{name} is a number of seconds, not {value!r}")
        for name in ("timeout", "max_waiting", "max_waiting_bytes", "assume_after"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise ValueError(f"{name} must be above 0")
        for name in ("let_through", "ask"):
            if (value := getattr(self, name)) is not None and not 0 < value <= 1:
                raise ValueError(f"{option(name)} is a share above 0 and up to 1, not {value}")
        if self.assume_after is not None and self.default is None:
            raise ValueError(f"{option('assume_after')} needs a default label to assume")
        if self.assume_after is not None and self.assume_after >= self.timeout:
            raise ValueError(
                f"{option('assume_after')} must be shorter than the label timeout of "
                f"{self.timeout:g} seconds, or no label could correct an event"
            )
        if self.let_through is not None and self.blocks is None:
            raise ValueError(f"{option('let_through')} needs {option('blocks')}")
        if self.blocks is not None and self.blocks == self.default:
            raise ValueError(f"{option('blocks')} is the label acted on, and cannot be the default")
        if self.source is None and self.value is not None:
            raise ValueError("a value is the label of every record of a source, so give the source")
        if self.source is not None and self.source.settings.id is None:
            raise ValueError(f"the label source needs {option('id')}")
        if self.source is not None and self.source.settings.label is None and self.value is None:
            raise ValueError(f"the label source needs {option('label')}, or else a value")

    @property
    def patience(self) -> float:
        """The most seconds that an event waits before it is learned."""
        return self.assume_after or self.timeout


# The arguments of `LateLabels`, by the name that each has as an option and in a state.
RENAMED = {"timeout": "label_timeout", "default": "default_label", "value": "label_value"}
ARGUMENTS = {RENAMED.get(f.name, f.name): f.name for f in fields(LateLabels) if f.name != "source"}


def delay_of(given: int | str | timedelta | None) -> int | float | None:
    """`label_delay` as a state holds it: events as an int, or seconds as a float."""
    if given is None:
        return None
    if isinstance(given, str):
        given = int(given) if given.isdecimal() else timedelta(seconds=read_duration(given))
    if isinstance(given, timedelta) and given > timedelta(0):
        return given.total_seconds()
    if type(given) is int and given >= 0:
        return given
    raise ValueError(
        f"{option('label_delay')} is a number of events, or a time such as '7d', not {given!r}"
    )


def late_labels_for(
    given: LateLabels | None,
    events: InputSettings,
    delay: int | float | None,
    learns: bool,
    in_group: bool,
) -> LateLabels | None:
    """How a run joins labels, or None if it joins none. Refuses what does not go together."""
    if given is not None and events.id is None and (delay is None or given.source is not None):
        raise ValueError(f"late labels need {option('id')}")
    if given is None and delay is None and not (events.id and learns):
        return None
    late = given or LateLabels(max_waiting=None)
    if learns and late.default is not None and late.timeout > DAY and not late.assume_after:
        log.warning(
            "with %s the model trails the events by the whole timeout, %.3g days: see %s",
            *(option("default_label"), late.timeout / DAY, option("assume_after")),
        )
    if delay is not None:
        _check_delay(delay, late, events, in_group)
    if in_group:
        return replace(
            late,
            max_waiting=late.max_waiting or GROUP_EVENTS,
            max_waiting_bytes=late.max_waiting_bytes or GROUP_BYTES,
        )
    if late.max_waiting_bytes is not None:
        raise ValueError(f"{option('max_waiting_bytes')} is for a group: other events wait on disk")
    return late


def _check_delay(delay: float, late: LateLabels, events: InputSettings, in_group: bool) -> None:
    name = option("label_delay")
    if in_group:
        raise ValueError(f"{name} is for a backtest, which needs no {option('group')}")
    if isinstance(delay, int):
        return
    if events.time is None and not is_kafka(events.source):
        raise ValueError(f"a {name} in time needs {option('time')}, or the timestamps of Kafka")
    if late.default is not None and delay >= late.timeout:
        raise ValueError(f"{name} is not shorter than the label timeout: every label would be lost")


def outcome_names(late: LateLabels | InputSettings) -> tuple[str, ...]:
    """What becomes of records, with the outcomes that only some options bring."""
    assumes = late.assume_after is not None
    is_on = {
        "assumed": assumes,
        "corrected": assumes or late.relabel,
        "blocked": late.blocks is not None,
    }
    return (*LABEL_OUTCOMES, *(name for name in is_on if is_on[name]))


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
