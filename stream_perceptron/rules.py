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
    """The textbook rule: w += η (y − ŷ) x̂, from zeros.

    Parameters
    ----------
    learning_rate
        η. From zeros it only scales the weights, and changes no prediction.

    Examples
    --------
    >>> from stream_perceptron import Perceptron, rules
    >>> model = Perceptron(rules.Rosenblatt(learning_rate=0.5), classes=(-1, 1))
    >>> model.learn_one({"a": 2, "b": 3}, -1)
    >>> model.weights, model.bias
    ({'a': -2.0, 'b': -3.0}, -1.0)

    References
    ----------
    Rosenblatt, F. (1958). The perceptron: a probabilistic model for information storage and
    organization in the brain. Psychological Review 65(6).

    """

    learning_rate: float = 1.0

    def __post_init__(self) -> None:
        _check("learning_rate", self.learning_rate)


@dataclass(frozen=True)
class Reflection:
    """On a mistake, w −= λ (w·x̂)/(x̂·x̂) x̂, from uniform weights.

    Parameters
    ----------
    relaxation
        λ, at most 2. At 2 the weights are mirrored in the event's plane; at 1 they are projected
        onto it.

    Examples
    --------
    >>> from stream_perceptron import Perceptron, rules
    >>> start = {"a": 2, "b": 3}
    >>> model = Perceptron(rules.Reflection(), classes=(-1, 1), init=start, init_bias=4)
    >>> model.learn_one({"a": 1, "b": 1}, -1)
    >>> model.weights, model.bias
    ({'a': -4.0, 'b': -3.0}, -2.0)

    References
    ----------
    Motzkin, T. S. and Schoenberg, I. J. (1954). The relaxation method for linear inequalities.
    Canadian Journal of Mathematics 6.

    """

    relaxation: float = 2.0

    def __post_init__(self) -> None:
        _check("relaxation", self.relaxation, most=2)


@dataclass(frozen=True)
class PassiveAggressive:
    """PA-I: when yz < 1, w += min(C, (1 − yz) / (x̂·x̂)) y x̂, from zeros.

    That is the smallest step that gives the event a margin of 1, up to a cap.

    Parameters
    ----------
    C
        The cap. A smaller one bears more label noise, and follows a change more slowly.

    Examples
    --------
    >>> from stream_perceptron import Perceptron, rules
    >>> model = Perceptron(rules.PassiveAggressive(), classes=(-1, 1))
    >>> model.learn_one({"a": 1}, 1)
    >>> model.score_one({"a": 1})
    1.0

    References
    ----------
    Crammer, K., Dekel, O., Keshet, J., Shalev-Shwartz, S. and Singer, Y. (2006). Online
    passive-aggressive algorithms. Journal of Machine Learning Research 7.

    """

    C: float = 1.0

    def __post_init__(self) -> None:
        _check("C", self.C)


@dataclass(frozen=True)
class AROW:
    """Diagonal AROW, in which rarely seen features move most.

    When yz < 1, with β = 1 / (x̂ᵀΣx̂ + r): w += (1 − yz) β y Σx̂, and Σᵢ −= β (Σᵢx̂ᵢ)². The weights
    start from zeros, and the variances Σᵢ from 1.

    Parameters
    ----------
    r
        A larger one takes smaller steps, and so bears more label noise.

    Examples
    --------
    >>> from stream_perceptron import Perceptron, rules
    >>> model = Perceptron(rules.AROW(r=1), classes=(-1, 1), fit_bias=False)
    >>> model.learn_one({"a": 1}, 1)
    >>> model.weights
    {'a': 0.5}

    References
    ----------
    Crammer, K., Kulesza, A. and Dredze, M. (2009). Adaptive regularization of weight vectors.
    Advances in Neural Information Processing Systems 22.

    """

    r: float = 10.0

    def __post_init__(self) -> None:
        _check("r", self.r)


Rule = Rosenblatt | Reflection | PassiveAggressive | AROW
