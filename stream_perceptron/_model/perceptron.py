"""The textbook perceptron, and its relatives with one rule."""

from collections.abc import Sequence
from typing import Any

from stream_perceptron import rules
from stream_perceptron._core.learning.layout import Design
from stream_perceptron._events.times import Datetimes

from . import members
from .linear import LinearModel
from .settings import (
    DEFAULT_MAX_FEATURES,
    DEFAULT_MAX_MEMORY,
    ClassWeight,
    Crosses,
    Fields,
    Init,
    PerceptronArguments,
    Settings,
    arguments_among,
)


class Perceptron(LinearModel, PerceptronArguments):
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
    max_memory
        The most bytes that the model's tables may take.
    forget_after
        A feature not seen in so many learned events gives up its name and its room.
    text, categorical, numeric, ignore
        Fields to split into tokens, to take as categories even if numbers, to take as numbers
        even if strings, and to leave out.
    cross
        Groups of fields whose products become features, such as `[("city", "plan")]`.
    datetime
        Fields that hold times, which give the hour and the weekday. Each is FIELD or
        FIELD=PATTERN, or they are a dict: a pattern is `strptime`'s, or s, ms, us or ns since 1970.
    vector
        Fields whose list of numbers is one thing, such as an embedding.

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
        init: Init = None,
        init_bias: float | None = None,
        seed: int | None = None,
        scale: bool = False,
        averaged: bool = False,
        class_weight: ClassWeight = None,
        threshold: float | None = None,
        max_features: int = DEFAULT_MAX_FEATURES,
        max_memory: int = DEFAULT_MAX_MEMORY,
        forget_after: int | None = None,
        text: Fields = None,
        categorical: Fields = None,
        numeric: Fields = None,
        ignore: Fields = None,
        cross: Crosses = None,
        datetime: Datetimes = None,
        vector: Fields = None,
    ) -> None:
        self._set_up(**arguments_among(locals()))
        self._start_from(self._given_weights(), self._running.init_bias)

    def _choose_members(self, settings: Settings) -> Design:
        assert settings.rule is not None
        return members.single(settings.rule, settings.averaged)

    def _given_weights(self) -> dict[Any, float]:
        return self._running.init if isinstance(self._running.init, dict) else {}

    @property
    def margin_at_most(self) -> float | None:
        """‖w‖ / 2ηM after M updates: no unit separator of the data has a wider margin.

        None where Novikoff's proof does not hold for `weights`.
        """
        settings, facts = self._running, self._facts()
        if not isinstance(settings.rule, rules.Rosenblatt) or settings.scale or settings.averaged:
            return None
        if settings.uniform or settings.init_bias or any(self._given_weights().values()):
            return None
        if not (facts["textbook"] and facts["whole"] and self.n_updates) or len(self.labels) > 2:
            return None
        return self._norm() / (2 * float(settings.rule.learning_rate) * self.n_updates)
