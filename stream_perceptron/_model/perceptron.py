"""The textbook perceptron, and its relatives with one rule."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Literal

from stream_perceptron import rules

from . import members
from .linear import ClassWeight, Fields, LinearModel
from .settings import DEFAULT_MAX_FEATURES


class Perceptron(LinearModel):
    """An online linear classifier. With no arguments it is the textbook perceptron.

    Parameters
    ----------
    rule
        One of `stream_perceptron.rules`; None is `Rosenblatt()`.
    classes
        `(negative, positive)`, or more labels. Any other label is then rejected.
    fit_bias
        Whether to add the constant feature whose weight is the bias.
    init
        "zeros", "uniform" (in [−1, 1]) or weights by name; None is the rule's own start.
    init_bias
        The starting bias; None follows `init`.
    seed
        Decides, with each feature's name, its uniform start. None is 0.
    scale
        Whether to scale numbers online.
    averaged
        Whether to predict with the average of all weights so far.
    class_weight
        A weight by label, or "balanced" to weigh each class by the inverse of its share so far.
    threshold
        With two classes, the probability from which the positive one is predicted.
    max_features
        How many features get a name. Later ones share a quarter as many hashed slots.
    text, categorical, ignore
        Fields to split into tokens, to take as categories even if numbers, and to leave out.

    Examples
    --------
    >>> model = Perceptron(classes=(False, True))
    >>> for _ in range(6):
    ...     for a, b in [(0, 0), (0, 1), (1, 0), (1, 1)]:
    ...         model.learn_one({"a": a, "b": b}, bool(a and b))
    >>> model.weights, model.bias
    ({'a': 4.0, 'b': 2.0}, -6.0)

    """

    def __init__(
        self,
        rule: rules.Rule | None = None,
        *,
        classes: Sequence[Any] | None = None,
        fit_bias: bool = True,
        init: Literal["zeros", "uniform"] | Mapping[Any, float] | None = None,
        init_bias: float | None = None,
        seed: int | None = None,
        scale: bool = False,
        averaged: bool = False,
        class_weight: ClassWeight = None,
        threshold: float | None = None,
        max_features: int = DEFAULT_MAX_FEATURES,
        text: Fields = None,
        categorical: Fields = None,
        ignore: Fields = None,
    ) -> None:
        self.rule = rule
        self.classes = classes
        self.fit_bias = fit_bias
        self.init = init
        self.init_bias = init_bias
        self.seed = seed
        self.scale = scale
        self.averaged = averaged
        self.class_weight = class_weight
        self.threshold = threshold
        self.max_features = max_features
        self.text = text
        self.categorical = categorical
        self.ignore = ignore

        given = dict(init) if isinstance(init, Mapping) else {}
        if not isinstance(init, Mapping) and init not in (None, "zeros", "uniform"):
            raise ValueError(f'init is "zeros", "uniform" or a dict of weights, not {init!r}')
        if init_bias and not fit_bias:
            raise ValueError("init_bias needs fit_bias=True")
        for weight in [*given.values(), init_bias or 0]:
            if not isinstance(weight, Real) or not abs(float(weight)) <= 1e100:
                raise ValueError(f"a starting weight is a number within ±1e100, not {weight!r}")
        uniform = isinstance(rule, rules.Reflection) if init is None else init == "uniform"
        self._starts_at_zero = not (uniform or init_bias or any(given.values()))
        self._set_up(
            members.single(rules.Rosenblatt() if rule is None else rule, averaged),
            fit_bias=fit_bias,
            uniform=uniform,
            seed=int(seed or 0),
            scale=scale,
        )
        self._start_from(given, init_bias)

    @property
    def margin_at_most(self) -> float | None:
        """‖w‖ / 2ηM after M updates: no unit separator of the data has a wider margin.

        None where Novikoff's proof does not hold for `weights`.
        """
        rule, facts = self._design["members"][0], self._facts()
        if (
            rule["rule"] != "rosenblatt"
            or not (self._starts_at_zero and facts["textbook"] and self.n_updates)
            or (self.scale or self.averaged or facts["hashed"] or len(self._labels()) > 2)
        ):
            return None
        return self._norm() / (2 * float(rule["setting"]) * self.n_updates)
