"""A model's settings, as one value."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Literal

from stream_perceptron import rules
from stream_perceptron._core.learning.classes import Classes, class_keys
from stream_perceptron._errors import BadEvent

Fields = str | Collection[Hashable] | None
Crosses = Collection[Sequence[Hashable]] | None
ClassWeight = Literal["balanced"] | Mapping[Any, float] | None

DEFAULT_MAX_FEATURES = 2**20
DEFAULT_MAX_MEMORY = 2**30
LEAST_MEMORY = 2**20
MOST_CROSSED = 8  # fields in one cross

# What a model that has already learned can take on.
MUTABLE = frozenset(
    [
        "class_weight",
        "classes",
        "cross",
        "forget_after",
        "ignore",
        "max_features",
        "max_memory",
        "numeric",
        "threshold",
    ]
)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What the compiled core runs by: checked, and with one spelling for each meaning."""

    rule: rules.Rule | None  # None for the model with nothing to tune
    linear: bool
    averaged: bool
    fit_bias: bool
    scale: bool
    init: Literal["zeros", "uniform"] | dict[Any, float]
    init_bias: float | None
    seed: int
    classes: tuple[Any, ...] | None
    class_weight: Literal["balanced"] | dict[Any, float] | None
    threshold: float | None
    max_features: int
    max_memory: int
    forget_after: int | None
    text: tuple[str, ...]
    categorical: tuple[str, ...]
    numeric: tuple[str, ...]
    ignore: tuple[str, ...]
    cross: tuple[tuple[str, ...], ...]

    @property
    def uniform(self) -> bool:
        return self.init == "uniform"

    @property
    def infers(self) -> bool:
        """Whether a new model looks for codes, times and heavy tails by itself."""
        return self.rule is None

    def differences(self, other: "Settings") -> list[str]:
        """The arguments that mean something else in `other`."""
        return [f.name for f in fields(self) if self.meaning(f.name) != other.meaning(f.name)]

    def meaning(self, name: str) -> Any:
        """A setting, equal for all spellings of the labels in it."""
        value = getattr(self, name)
        if name == "classes" and value is not None:
            return class_keys(value)
        if name == "class_weight" and isinstance(value, dict):
            return dict(zip(class_keys(list(value)), value.values(), strict=True))
        return value


def read_settings(arguments: Mapping[str, Any]) -> Settings:
    """Checks the arguments of a `Perceptron` or, if there is no `rule`, of an `AutoPerceptron`."""
    rule = _rule(arguments["rule"]) if "rule" in arguments else None
    forget_after = arguments["forget_after"]
    if forget_after is not None:
        forget_after = _whole("forget_after", forget_after, 1, 10**15)
    settings = Settings(
        rule=rule,
        linear=bool(arguments.get("linear", True)),
        averaged=bool(arguments.get("averaged", False)),
        fit_bias=bool(arguments.get("fit_bias", True)),
        scale=bool(arguments.get("scale", True)),
        init=_init(arguments.get("init"), rule),
        init_bias=_starting_weight(arguments.get("init_bias")),
        seed=int(arguments.get("seed") or 0),
        classes=_classes(arguments["classes"]),
        class_weight=_class_weight(arguments["class_weight"]),
        threshold=_threshold(arguments["threshold"]),
        max_features=_whole("max_features", arguments["max_features"], 1, 10**9),
        max_memory=_whole("max_memory", arguments["max_memory"], LEAST_MEMORY, 2**50),
        forget_after=forget_after,
        text=_sorted_fields(arguments["text"]),
        categorical=_sorted_fields(arguments["categorical"]),
        numeric=_sorted_fields(arguments["numeric"]),
        ignore=_sorted_fields(arguments["ignore"]),
        cross=_crosses(arguments["cross"]),
    )
    _check_together(settings)
    return settings


def check_ignored(settings: Settings) -> None:
    """In a new model this is a slip. Only a later change may ignore a field that has a role."""
    for name in overridden(vars(settings)):
        raise ValueError(f"{name!r} is in more than one of text, categorical, numeric, ignore")


def overridden(arguments: Mapping[str, Any]) -> list[str]:
    """The ignored fields that have another role, to which they return if no longer ignored."""
    roles = [field_names(arguments.get(role)) for role in ("text", "categorical", "numeric")]
    return [name for name in field_names(arguments.get("ignore")) if any(name in r for r in roles)]


def field_names(given: Fields) -> list[str]:
    if given is None:
        return []
    return [given] if isinstance(given, str) else [str(name) for name in given]


def detached(argument: Any) -> Any:
    """An equal value that shares no list, set or dict with the argument."""
    if isinstance(argument, Mapping):
        return dict(argument)
    if isinstance(argument, list):
        return [list(item) if isinstance(item, list) else item for item in argument]
    if isinstance(argument, set):
        return set(argument)
    if isinstance(argument, str | frozenset) or not isinstance(argument, Iterable):
        return argument
    return tuple(detached(list(argument)))


def _check_together(settings: Settings) -> None:
    if settings.init_bias and not settings.fit_bias:
        raise ValueError("init_bias needs fit_bias=True")
    if settings.threshold is not None and len(settings.classes or ()) > 2:
        raise ValueError("threshold applies to two classes only")
    read = [*settings.text, *settings.categorical, *settings.numeric]
    if len(set(read)) < len(read):
        twice = next(name for name in read if read.count(name) > 1)
        raise ValueError(f"{twice!r} is in more than one of text, categorical, numeric, ignore")


def _rule(rule: Any) -> rules.Rule:
    if rule is None:
        return rules.Rosenblatt()
    if not isinstance(rule, rules.Rule):
        raise TypeError(f"rule must be like rules.Rosenblatt() or rules.AROW(), not {rule!r}")
    return rule


def _init(init: Any, rule: rules.Rule | None) -> Any:
    if isinstance(init, Mapping):
        if None in init.values():
            raise ValueError("a starting weight is a number within ±1e100, not None")
        return {name: _starting_weight(weight) for name, weight in init.items()}
    if init is None:
        return "uniform" if isinstance(rule, rules.Reflection) else "zeros"
    if init not in ("zeros", "uniform"):
        raise ValueError(f'init is "zeros", "uniform" or a dict of weights, not {init!r}')
    return init


def _starting_weight(weight: Any) -> float | None:
    if weight is None:
        return None
    if not isinstance(weight, Real) or not abs(float(weight)) <= 1e100:
        raise ValueError(f"a starting weight is a number within ±1e100, not {weight!r}")
    return float(weight)


def _classes(classes: Any) -> tuple[Any, ...] | None:
    if classes is None:
        return None
    Classes(classes)  # raises ValueError for a list that no model could take
    return tuple(classes)


def _class_weight(weights: Any) -> Any:
    if weights is None or weights == "balanced":
        return weights
    if not isinstance(weights, Mapping):
        raise ValueError(f'class_weight is "balanced" or a dict by label, not {weights!r}')
    for weight in weights.values():
        if not (hasattr(weight, "__float__") and 0 <= float(weight) <= 1e12):
            raise BadEvent(f"a weight is a number from 0 to 1e12, not {weight!r:.40}", "weight")
    return {label: float(weight) for label, weight in weights.items()}


def _threshold(threshold: Any) -> float | None:
    if threshold is None:
        return None
    if not isinstance(threshold, Real) or not 0 < float(threshold) < 1:
        raise ValueError(f"threshold is a probability in (0, 1), not {threshold!r}")
    return float(threshold)


def _whole(name: str, value: Any, least: int, most: int) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise ValueError(f"{name} is a whole number from {least:,} to {most:,}, not {value!r}")
    return int(value)


def _sorted_fields(given: Fields) -> tuple[str, ...]:
    return tuple(sorted(set(field_names(given))))


def _crosses(given: Any) -> tuple[tuple[str, ...], ...]:
    crosses = set()
    for cross in given or ():
        is_group = isinstance(cross, Collection) and not isinstance(cross, str)
        if not is_group or not 2 <= len(cross) <= MOST_CROSSED:
            raise ValueError(
                f"cross is a list of groups of 2 to {MOST_CROSSED} fields, "
                f'like [("city", "plan")], not {given!r}'
            )
        crosses.add(tuple(sorted(field_names(cross))))
    return tuple(sorted(crosses))
