"""The river classifiers: settings, checks and explanations over the compiled core."""

import copy
import inspect
from collections.abc import Collection, Hashable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Literal, Self

from river import base

from stream_perceptron._core.learning.assembly import Design
from stream_perceptron._core.learning.model import Model
from stream_perceptron._text import printable

from .settings import Settings

Fields = str | Collection[Hashable] | None
ClassWeight = Literal["balanced"] | Mapping[Any, float] | None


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

    def _set_up(self, design: Design, **options: Any) -> None:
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
        settings = Settings(
            classes=self.classes,
            class_weight=dict(weights) if isinstance(weights, Mapping) else weights,
            threshold=self.threshold,
            max_features=self.max_features,
            text=tuple(field_names(self.text)),
            categorical=tuple(field_names(self.categorical)),
            ignore=tuple(field_names(self.ignore)),
            **options,
        )
        self._build(settings, design)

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
        from . import frames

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


def field_names(fields: Fields) -> list[str]:
    return [fields] if isinstance(fields, str) else [str(field) for field in fields or ()]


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
