"""What the river classifiers share: settings, copies and explanations over the compiled core."""

import copy
import inspect
from collections.abc import Mapping
from typing import Any, Self

from river import base

from stream_perceptron._core.learning.layout import Design
from stream_perceptron._core.learning.model import Model, class_keys
from stream_perceptron._text import printable

from .changes import check_change
from .settings import (
    MUTABLE,
    Settings,
    SharedArguments,
    check_ignored,
    detached,
    overridden,
    read_settings,
)


class _NoPipelines(base.estimator.EstimatorMeta):
    """To river a pipeline is an instance of its last step's class, but it has no compiled core."""

    def __instancecheck__(cls, instance: object) -> bool:
        return type.__instancecheck__(cls, instance)


class LinearModel(Model, SharedArguments, base.MiniBatchClassifier, metaclass=_NoPipelines):
    """What `Perceptron` and `AutoPerceptron` share."""

    _running: Settings

    def _set_up(self, **arguments: Any) -> None:
        arguments = {name: detached(value) for name, value in arguments.items()}
        settings = read_settings(arguments)
        check_ignored(settings)
        self._build(settings, self._choose_members(settings))
        vars(self).update(arguments, _running=settings)

    def _choose_members(self, settings: Settings) -> Design:
        raise NotImplementedError

    def _settings(self) -> dict[str, Any]:
        """The arguments that would make this model, for our own class even in a subclass."""
        names = inspect.signature(own_class(type(self))).parameters
        return {name: detached(vars(self)[name]) for name in names}

    @property
    def _mutable_attributes(self) -> set[str]:
        return set(MUTABLE)

    def mutate(self, new_attrs: dict[str, Any]) -> None:
        """Changes settings, all or none, and keeps what was learned. Assignment does the same.

        These can change: `threshold`, `class_weight`, `classes`, `ignore`, `numeric`, `cross`,
        `datetime`, `max_features`, `max_memory` and `forget_after`; and `text` and `categorical`
        for a field that the model has never seen. Any other raises ValueError. Two `classes` may
        change sides, which makes the other one the positive class.

        Examples
        --------
        >>> from stream_perceptron import Perceptron
        >>> model = Perceptron(init={"amount": 1.0, "age": -5.0})
        >>> model.mutate({"ignore": "age"})
        >>> model.score_one({"amount": 2, "age": 30})
        2.0

        """
        arguments = self._settings()
        ours = {name: detached(new_attrs[name]) for name in new_attrs if name in arguments}
        settings = read_settings(arguments | ours)
        check_change(self._running, settings, self._labels(), self._vectorizer.has_field)
        super().mutate({name: new_attrs[name] for name in new_attrs if name not in ours})
        if self._changes_sides(settings):
            from .merging import turned  # numpy's import would add to every start

            self._restore(turned(self, blank=self.clone()))
        if self._running.differences(settings):
            self._apply(settings)
        vars(self).update(ours, _running=settings)

    def _changes_sides(self, settings: Settings) -> bool:
        """Whether these settings make the positive class the negative one, or the reverse."""
        labels = self._labels()
        if len(labels) != 2 or len(settings.classes or ()) != 2:
            return False
        keys = class_keys(settings.classes or ())
        own = class_keys(labels)
        return any(labels[side] is not None and own[side] == keys[1 - side] for side in (0, 1))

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

    def _terms(self, x: Mapping[Any, Any]) -> list[tuple[Any, float, float]]:
        return [(term.name, term.value, term.weight) for term in self._explain(x)]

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
        """Learns each row of a data frame or a matrix in turn, just as `learn_one` would."""
        from . import frames  # numpy's import would add to every start

        frames.learn(self, X, y, w)

    def predict_many(self, X: Any) -> Any:
        """The label for each row: a series for a data frame, else an array."""
        from . import frames

        return frames.predict(self, X)

    def predict_proba_many(self, X: Any) -> Any:
        """A column for each of `labels`: a data frame for a data frame, else an array."""
        from . import frames

        return frames.predict_proba(self, X)

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """A fresh model with the same settings; with `include_attributes`, what it learned too."""
        if include_attributes and not new_params:
            return copy.deepcopy(self)
        names = inspect.signature(type(self)).parameters
        own = self._settings()
        arguments = {
            name: own[name] if name in own else copy.deepcopy(getattr(self, name))
            for name, parameter in names.items()
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        }
        if any(parameter.kind == parameter.VAR_KEYWORD for parameter in names.values()):
            arguments = own | arguments  # a subclass that hands the rest on to us
        twin = type(self).__new__(type(self))
        initialise(twin, type(self), arguments | (new_params or {}))
        if not new_params:
            twin.mutate({name: own[name] for name in MUTABLE})  # those that its __init__ fixes
        if include_attributes:
            twin._restore(self._dump())
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        settings = self._settings()
        others = {k: v for k, v in vars(self).items() if k not in settings and k != "_running"}
        return _unpickle, (type(self), settings, _without_views(self._dump())), others

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        # Pickles of format 1 hold the settings a second time, and two attributes that are gone.
        left_out = {*self._settings(), "_members", "_starts_at_zero"}
        vars(self).update({k: v for k, v in attributes.items() if k not in left_out})

    @property
    def _raw_memory_usage(self) -> int:
        return len(repr(self._settings())) + _size(self._dump())


def own_class(kind: type[LinearModel]) -> type[LinearModel]:
    """`Perceptron` or `AutoPerceptron`: the one that the class is, or extends."""
    return next(parent for parent in kind.__mro__ if LinearModel in parent.__bases__)


def initialise(model: LinearModel, kind: type[LinearModel], arguments: dict[str, Any]) -> None:
    """Runs the class's `__init__`, also on arguments that only a change could have given."""
    if overridden(arguments):
        kind.__init__(model, **(arguments | {"ignore": None}))
        model.ignore = arguments["ignore"]
    else:
        kind.__init__(model, **arguments)


def _unpickle(kind: type[LinearModel], settings: dict[str, Any], saved: Any) -> LinearModel:
    """As for any object, a subclass's own `__init__` does not run again."""
    model = kind.__new__(kind)
    initialise(model, own_class(kind), settings)
    model._restore(saved)
    return model


def _rebuild(kind: type[LinearModel], settings: dict[str, Any], saved: Any) -> LinearModel:
    """What pickles of format 1 call, with the arguments of the class itself."""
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
