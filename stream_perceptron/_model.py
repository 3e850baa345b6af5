"""The river classifiers: settings, checks and explanations over the compiled core."""

import copy
import inspect
from collections.abc import Collection, Hashable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Literal, Self

from river import base

from . import rules
from ._core.model import Model

Fields = str | Collection[Hashable] | None
ClassWeight = Literal["balanced"] | Mapping[Any, float] | None
Member = tuple[rules.Rule, bool, bool]  # the rule, whether it is averaged, whether it sees bands

DEFAULT_MAX_FEATURES = 2**20


class _NoPipelines(base.estimator.EstimatorMeta):
    """To river a pipeline is an instance of its last step's class, but it has no compiled core."""

    def __instancecheck__(cls, instance: object) -> bool:
        return type.__instancecheck__(cls, instance)


class LinearModel(Model, base.MiniBatchClassifier, metaclass=_NoPipelines):
    """What `Perceptron` and `AutoPerceptron` share."""

    classes: Sequence[Any] | None
    class_weight: ClassWeight
    threshold: float | None
    max_features: int
    text: Fields
    categorical: Fields
    ignore: Fields
    _members: tuple[Member, ...]

    def _set_up(self, members: Sequence[Member], **options: Any) -> None:
        weights = self.class_weight
        if not (weights is None or weights == "balanced" or isinstance(weights, Mapping)):
            raise ValueError(f'class_weight is "balanced" or a dict by label, not {weights!r}')
        if self.threshold is not None:
            if not isinstance(self.threshold, Real) or not 0 < self.threshold < 1:
                raise ValueError(f"threshold is a probability in (0, 1), not {self.threshold!r}")
            if self.classes is not None and len(self.classes) > 2:
                raise ValueError("threshold applies to two classes only")
        if not isinstance(self.max_features, Integral) or not 1 <= self.max_features <= 10**9:
            raise ValueError(f"max_features is from 1 to 1e9, not {self.max_features!r}")
        self._members = tuple(members)
        self._build(
            members=members,
            classes=self.classes,
            class_weight=dict(weights) if isinstance(weights, Mapping) else weights,
            threshold=self.threshold,
            max_features=self.max_features,
            text=field_names(self.text),
            categorical=field_names(self.categorical),
            ignore=field_names(self.ignore),
            **options,
        )

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def labels(self) -> list[Any]:
        """The labels declared or seen so far. Of two, the negative comes first."""
        return [label for label in self._labels() if label is not None]

    @property
    def weights(self) -> dict[Any, Any]:
        """The weights that predictions use now, by feature; by class first, past two classes."""
        by_class: dict[Any, Any] = self._by_class([weights for weights, _ in self._columns()])
        return by_class

    @property
    def bias(self) -> Any:
        """The bias that predictions use now; a dict by class, past two classes."""
        return self._by_class(self._biases())

    @property
    def margin_at_most(self) -> float | None:
        """A bound on the margin of any separator of the data, where Novikoff's proof holds."""
        return None

    def _by_class(self, columns: list[Any]) -> Any:
        return columns[0] if len(columns) == 1 else dict(zip(self._labels(), columns, strict=True))

    def debug_one(self, x: Mapping[Any, Any], decimals: int = 5) -> str:
        """A table of the features behind the prediction, the strongest first."""
        terms = sorted(self._terms(x), key=lambda term: -abs(term[1] * term[2]))
        rows = [("Name", "Value", "Weight", "Contribution")] + [
            (printable(str(name)), *(f"{n:.{decimals}f}" for n in (value, weight, value * weight)))
            for name, value, weight in terms
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
            for row in rows
        ]
        score = sum(value * weight for _, value, weight in terms)
        return "\n".join([*lines, f"Score {score:.{decimals}f}: predicts {self.predict_one(x)!r}"])

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """Learns each row of a data frame or a 2-D array in turn, just as `learn_one` would."""
        from . import _frames

        _frames.learn(self, X, y, w)

    def predict_many(self, X: Any) -> Any:
        """The label for each row: a series for a data frame, else an array."""
        from . import _frames

        return _frames.predict(self, X)

    def predict_proba_many(self, X: Any) -> Any:
        """A column for each of `labels`: a data frame for a data frame, else an array."""
        from . import _frames

        return _frames.predict_proba(self, X)

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """A fresh model with the same settings; with `include_attributes`, what it learned too."""
        twin = type(self)(**(copy.deepcopy(self._settings()) | (new_params or {})))
        if include_attributes:
            twin._restore(self._dump())
        return twin

    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (type(self), self._settings(), _without_views(self._dump())), vars(self)

    @property
    def _raw_memory_usage(self) -> int:
        return len(repr(self._settings())) + _size(self._dump())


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
            [(rules.Rosenblatt() if rule is None else rule, averaged, False)],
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
        rule, facts = self._members[0][0], self._facts()
        if (
            not isinstance(rule, rules.Rosenblatt)
            or not (self._starts_at_zero and facts["textbook"] and self.n_updates)
            or (self.scale or self.averaged or facts["hashed"] or len(self._labels()) > 2)
        ):
            return None
        return self._norm() / (2 * rule.learning_rate * self.n_updates)


class AutoPerceptron(LinearModel):
    """A perceptron with nothing to tune.

    It scales each event once, shows it to several members that follow different rules, and
    answers with the one whose recent error is lowest. The parameters are those of `Perceptron`.

    Examples
    --------
    >>> model = AutoPerceptron(text="body")
    >>> model.learn_one({"body": "Win $$$ now", "links": 4}, "spam")
    >>> model.learn_one({"body": "Lunch at noon?", "links": 0}, "ham")
    >>> model.predict_one({"body": "win a prize now", "links": 3})
    'spam'

    """

    def __init__(
        self,
        *,
        classes: Sequence[Any] | None = None,
        class_weight: ClassWeight = None,
        threshold: float | None = None,
        max_features: int = DEFAULT_MAX_FEATURES,
        text: Fields = None,
        categorical: Fields = None,
        ignore: Fields = None,
    ) -> None:
        self.classes = classes
        self.class_weight = class_weight
        self.threshold = threshold
        self.max_features = max_features
        self.text = text
        self.categorical = categorical
        self.ignore = ignore
        self._set_up(list(MEMBERS.values()), fit_bias=True, uniform=False, seed=0, scale=True)

    @property
    def leader(self) -> str:
        """The name of the member that answers now."""
        return list(MEMBERS)[int(self._facts()["leading"])]


MEMBERS: dict[str, Member] = {
    "arow": (rules.AROW(r=20), False, False),
    "arow_bands": (rules.AROW(r=5), False, True),
    "slow_pa": (rules.PassiveAggressive(C=0.01), False, False),
    "fast_pa": (rules.PassiveAggressive(C=0.5), False, False),
}


def field_names(fields: Fields) -> list[str]:
    return [fields] if isinstance(fields, str) else [str(field) for field in fields or ()]


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that no terminal obeys them."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _rebuild(kind: type[LinearModel], settings: dict[str, Any], saved: Any) -> LinearModel:
    model = kind(**settings)
    model._restore(saved)
    return model


def _without_views(saved: Any) -> Any:
    if isinstance(saved, dict):
        return {key: _without_views(value) for key, value in saved.items()}
    if isinstance(saved, list):
        return [_without_views(value) for value in saved]
    return bytes(saved) if isinstance(saved, memoryview) else saved


def _size(saved: Any) -> int:
    if isinstance(saved, dict | list):
        return sum(map(_size, saved.values() if isinstance(saved, dict) else saved))
    return saved.nbytes if isinstance(saved, memoryview) else 8
