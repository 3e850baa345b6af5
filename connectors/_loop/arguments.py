"""What `feed` accepts, and the arguments that it refuses together."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from stream_perceptron._state.input import InputSettings
from stream_perceptron._text import option
from stream_perceptron.connectors._inbox.source import INBOX_TIMEOUT, Inbox
from stream_perceptron.connectors._kafka.settings import KafkaOptions, is_kafka
from stream_perceptron.connectors._labels.settings import LateLabels
from stream_perceptron.connectors._open import Input
from stream_perceptron.connectors._sources.samples import Samples
from stream_perceptron.connectors._stores.file import Keeping


def as_input(source: Input | Iterable[Any], needs_label: bool) -> Input:
    if isinstance(source, str | os.PathLike):
        raise TypeError("pass open_source(location, label=…), not the location itself")
    if hasattr(source, "columns") or _is_matrix(source):
        raise TypeError(
            "feed takes (x, y) pairs, not a table: pass river.stream.iter_pandas(X, y) or "
            "iter_array(X, y), or call model.learn_many(X, y)"
        )
    if not isinstance(source, Input):
        return Input(Samples(source), InputSettings(source=Samples.name), KafkaOptions())
    if needs_label and source.settings.label is None:
        raise ValueError("the source needs a label field: open_source(…, label=…)")
    return source


def _is_matrix(source: Any) -> bool:
    """An array of objects may well hold (x, y) pairs."""
    return hasattr(source, "ndim") and getattr(source, "dtype", None) != "object"


def keeping_of(keep: int | None, every: float, writes_a_file: bool) -> Keeping | None:
    if keep is None:
        return None
    if not writes_a_file:
        raise ValueError(f"{option('keep')} needs a single trainer with a {option('state')}")
    if keep < 1 or not every > 0:
        raise ValueError("keep and keep_every must be above 0")
    return Keeping(keep, every)


def check_inbox(writes_a_file: bool, **refused: object) -> None:
    """`refused` has the options that would hold back or reorder what a sender waits for."""
    if not writes_a_file:
        raise ValueError(f"the inbox needs a single trainer with a {option('state')}")
    for name, is_given in refused.items():
        if is_given:
            raise ValueError(f"the inbox answers each request as it comes: drop {option(name)}")


def late_labels_for_inbox(given: LateLabels | None) -> LateLabels:
    """With `relabel`, the join remembers each event's answer, which a retry needs too."""
    return replace(given or LateLabels(timeout=INBOX_TIMEOUT, max_waiting=None), relabel=True)


def check_entities(inputs: InputSettings) -> None:
    if inputs.entity_spans is not None and inputs.entities is None:
        raise ValueError(f"{option('entity_spans')} needs {option('entities')}")
    for role, field in inputs.fields.by_role().items():
        # Such a field is taken out of the event. A key or a header can serve twice.
        if field in (inputs.entities or ()) and not field.startswith("@"):
            raise ValueError(f"{option('entities', field)} names the field of {option(role)}")


def check_times(inputs: InputSettings, name: str) -> None:
    """Refuses the option `name`, if it is given and the events have no time."""
    has_times = inputs.time is not None or is_kafka(inputs.source) or inputs.source == Inbox.name
    if getattr(inputs, name) and not has_times:
        raise ValueError(f"{option(name)} needs {option('time')}, or the timestamps of Kafka")
