"""The update rules and their settings.

Labels are y = ±1, x̂ is the event with a constant 1 for the bias, z = w·x̂, and the prediction ŷ
is +1 when z ≥ 0. With more than two classes each rule moves the true class against its best
rival.
"""

from dataclasses import dataclass
from numbers import Real

__all__ = ["AROW", "PassiveAggressive", "Reflection", "Rosenblatt", "Rule"]


def _check(name: str, value: float, most: float = 1e12) -> None:
    if not isinstance(value, Real) or not 0 < value <= most:
        raise ValueError(f"{name} must be above 0 and at most {most:g}, not {value!r}")


@dataclass(frozen=True)
class Rosenblatt:
    """w += η (y − ŷ) x̂, from zeros (Rosenblatt 1958)."""

    learning_rate: float = 1.0

    def __post_init__(self) -> None:
        _check("learning_rate", self.learning_rate)


@dataclass(frozen=True)
class Reflection:
    """On a mistake, w −= λ (w·x̂)/(x̂·x̂) x̂, from uniform weights (Motzkin and Schoenberg 1954).

    A relaxation λ of 2 mirrors the weights in the event's plane; 1 projects them onto it.
    """

    relaxation: float = 2.0

    def __post_init__(self) -> None:
        _check("relaxation", self.relaxation, most=2)


@dataclass(frozen=True)
class PassiveAggressive:
    """PA-I: the smallest step that gives a margin of 1, capped at C (Crammer et al. 2006)."""

    C: float = 1.0

    def __post_init__(self) -> None:
        _check("C", self.C)


@dataclass(frozen=True)
class AROW:
    """Diagonal AROW: rarely seen features move most (Crammer, Kulesza and Dredze 2009).

    A larger r takes smaller steps, and so bears more label noise.
    """

    r: float = 10.0

    def __post_init__(self) -> None:
        _check("r", self.r)


Rule = Rosenblatt | Reflection | PassiveAggressive | AROW
