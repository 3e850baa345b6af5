"""When to stop learning."""

from dataclasses import dataclass
from numbers import Integral
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Limits on passes and mistakes. A perceptron stops by itself only on separable data.

    Parameters
    ----------
    max_passes
        At most this many passes over the input.
    tolerance
        With several passes, stop after one that has at most this many mistakes.
    max_mistakes
        The budget is spent at exactly this mistake, which is still learned from.
    per
        Count those mistakes within this many labelled events, not in total.
    on_budget
        "stop", or "freeze" to go on predicting and scoring with the weights fixed.

    Examples
    --------
    >>> from stream_perceptron import Perceptron
    >>> from stream_perceptron.connectors import feed
    >>> xor = [({"a": a, "b": b}, a ^ b) for a in (0, 1) for b in (0, 1)]
    >>> report = feed(Perceptron(), xor, budget=Budget(max_passes=99, max_mistakes=10))
    >>> report.stopped, report.mistakes
    ('budget', 10)

    """

    max_passes: int = 1
    tolerance: int = 0
    max_mistakes: int | None = None
    per: int | None = None
    on_budget: Literal["stop", "freeze"] = "stop"

    def __post_init__(self) -> None:
        for name, least in (("max_passes", 1), ("tolerance", 0), ("max_mistakes", 1), ("per", 1)):
            value = getattr(self, name)
            if value is None and name in ("max_mistakes", "per"):
                continue
            if not isinstance(value, Integral) or not least <= int(value) < 2**62:
                raise ValueError(f"{name} is a whole number of {least} or more, not {value!r}")
        if self.per is not None:
            if self.max_mistakes is None:
                raise ValueError("per needs max_mistakes")
            if self.per < self.max_mistakes:
                raise ValueError("per is below max_mistakes, so the budget could never be spent")
        if self.on_budget not in ("stop", "freeze"):
            raise ValueError(f'on_budget is "stop" or "freeze", not {self.on_budget!r}')
