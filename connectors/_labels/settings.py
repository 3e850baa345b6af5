"""`LateLabels`, the settings of a join."""

from dataclasses import dataclass
from typing import Any

from stream_perceptron.connectors._open import Input


@dataclass(frozen=True, kw_only=True)
class LateLabels:
    r"""How labels that come after their events are joined, by the source's `id` field.

    Parameters
    ----------
    source
        Where they come from, besides records in the same stream that hold just an id and a label.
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
    timeout: float = 600.0
    default: Any = None
    max_waiting: int = 200_000

    def __post_init__(self) -> None:
        if not self.timeout > 0 or self.max_waiting < 1:
            raise ValueError("timeout and max_waiting must be above 0")
