"""A model's settings, each declared once: its check, its flag, and whether it may change."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from types import SimpleNamespace
from typing import Any, Generic, Literal, TypeVar

from stream_perceptron import rules
from stream_perceptron._core.features.judge import ROLES as ROLES
from stream_perceptron._core.learning.model import Classes, class_keys
from stream_perceptron._errors import BadEvent
from stream_perceptron._events.times import Datetimes, patterns_of
from stream_perceptron._option import (
    COUNT,
    FIELDS,
    NUMBER,
    SWITCH,
    Form,
    Option,
    choice,
    read_names,
    size,
)

T = TypeVar("T")
Fields = str | Collection[Hashable] | None
Crosses = Collection[Sequence[Hashable]] | None
ClassWeight = Literal["balanced"] | Mapping[Any, float] | None
Init = Literal["zeros", "uniform"] | Mapping[Any, float] | None

DEFAULT_MAX_FEATURES = 2**20
DEFAULT_MAX_MEMORY = 2**30
LEAST_MEMORY = 2**20
MOST_CROSSED = 8  # fields in one cross
MOST_VECTORS = 3


class Argument(Generic[T]):
    """A constructor's argument, and the attribute that always shows what the model runs by.

    `check` gives the one spelling of a value, or raises. `absent` is the setting in a class that
    lacks the argument.
    """

    def __init__(
        self, check: Callable[[Any], Any], option: Option | None = None, absent: Any = None
    ) -> None:
        self.check, self.option, self.absent = check, option, absent

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, model: Any, owner: type | None = None) -> T:
        if model is None or self.name not in vars(model):
            raise AttributeError(self.name)
        value: T = detached(vars(model)[self.name])
        return value

    def __set__(self, model: Any, value: T) -> None:
        if "_running" not in vars(model):  # a subclass may store it before it calls __init__
            vars(model)[self.name] = detached(value)
        else:
            model.mutate({self.name: value})


def _rule(rule: Any) -> rules.Rule:
    if rule is None:
        return rules.Rosenblatt()
    if not isinstance(rule, rules.Rule):
        raise TypeError(f"rule must be like rules.Rosenblatt() or rules.AROW(), not {rule!r}")
    return rule


def _init(init: Any) -> Any:
    if isinstance(init, Mapping):
        if None in init.values():
            raise ValueError("a starting weight is a number within ±1e100, not None")
        return {name: _starting_weight(weight) for name, weight in init.items()}
    if init not in (None, "zeros", "uniform"):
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


def _whole(name: str, least: int, most: int, is_optional: bool = False) -> Callable[[Any], Any]:
    def check(value: Any) -> int | None:
        if value is None and is_optional:
            return None
        if not isinstance(value, Integral) or not least <= int(value) <= most:
            raise ValueError(f"{name} is a whole number from {least:,} to {most:,}, not {value!r}")
        return int(value)

    return check


def _sorted_fields(given: Fields) -> tuple[str, ...]:
    return tuple(sorted(set(field_names(given))))


def _datetimes(given: Datetimes) -> tuple[str, ...]:
    patterns = patterns_of(given)
    if any("=" in field for field in patterns):
        raise ValueError("datetime cannot name a field that has = in its name")
    return tuple(sorted(f"{field}={one}" if one else field for field, one in patterns.items()))


def _read_datetime(text: str) -> list[str]:
    """A pattern may hold commas, so only fields without one can be listed."""
    return [text] if "=" in text else read_names(text)


def _vectors(given: Fields) -> tuple[str, ...]:
    if len(fields := _sorted_fields(given)) > MOST_VECTORS:
        raise ValueError(f"vector takes up to {MOST_VECTORS} fields, not {len(fields)}")
    return fields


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


def _read_cross(text: str) -> list[tuple[str, ...]]:
    if not text:
        return []  # how a restart says that it wants no cross
    fields = tuple(read_names(text))
    if not (all(fields) and 2 <= len(fields) <= MOST_CROSSED):
        raise ValueError(f"{text!r} is not 2 to {MOST_CROSSED} fields, such as city,plan")
    return [fields]


def _role(help: str, check: Callable[[Any], Any] = _sorted_fields) -> Argument[Fields]:
    """`check_change` says for which fields a role may change."""
    return Argument(check, Option(f"{help} Repeatable.", FIELDS, may_change=True), absent=())


class SharedArguments:
    classes = Argument[Sequence[Any] | None](
        _classes, Option("The only labels allowed.", Form("NEG,POS", read_names), may_change=True)
    )
    class_weight = Argument[ClassWeight](
        _class_weight, Option("Weights by class.", Form("balanced|LABEL=W,…"), may_change=True)
    )
    threshold = Argument[float | None](
        _threshold, Option("The probability from which POS is predicted.", NUMBER, may_change=True)
    )
    text = _role("A field to split into words.")
    categorical = _role("A field whose numbers are categories.")
    numeric = _role("A field whose text, such as $1,200, is a number.")
    datetime = Argument[Datetimes](
        _datetimes,
        Option(
            "A field that holds times, with a strptime pattern or s, ms, us, ns or excel if it "
            "needs one. Repeatable.",
            Form("FIELD[=PATTERN]", _read_datetime, repeats_with=";"),
            may_change=True,
        ),
        absent=(),
    )
    vector = _role("A field whose list of numbers is one thing, such as an embedding.", _vectors)
    ignore = _role("A field to leave out.")
    cross = Argument[Crosses](
        _crosses,
        Option(
            "Fields whose product gives features. Repeatable.",
            Form("A,B", _read_cross, repeats_with=";"),
            may_change=True,
        ),
    )
    max_features = Argument[int](
        _whole("max_features", 1, 10**9),
        Option("How many features get a name. Default: 1048576.", COUNT, may_change=True),
    )
    max_memory = Argument[int](
        _whole("max_memory", LEAST_MEMORY, 2**50),
        Option(
            "The most that the model's tables take. Default: 1GiB.",
            size(LEAST_MEMORY),
            may_change=True,
        ),
    )
    forget_after = Argument[int | None](
        _whole("forget_after", 1, 10**15, is_optional=True),
        Option("Forget a feature not seen in N learned events.", COUNT, may_change=True),
    )


class PerceptronArguments:
    rule = Argument[rules.Rule | None](_rule)
    fit_bias = Argument[bool](
        bool, Option("Leave out the bias.", SWITCH, flag="--no-bias"), absent=True
    )
    scale = Argument[bool](bool, Option("Scale numbers online.", SWITCH), absent=True)
    averaged = Argument[bool](
        bool, Option("Predict with the average of all weights so far.", SWITCH), absent=False
    )
    init = Argument[Init](_init, Option("The starting weights.", choice("zeros", "uniform")))
    init_bias = Argument[float | None](_starting_weight)
    seed = Argument[int | None](lambda seed: int(seed or 0), absent=0)


class AutoArguments:
    linear = Argument[bool](
        bool,
        Option("For auto: only its linear members, which is faster and smaller.", SWITCH),
        absent=True,
    )


ARGUMENTS: dict[str, Argument[Any]] = {
    name: argument
    for kind in (AutoArguments, PerceptronArguments, SharedArguments)
    for name, argument in vars(kind).items()
    if isinstance(argument, Argument)
}
OPTIONS = {name: argument.option for name, argument in ARGUMENTS.items() if argument.option}
# What a model that has already learned can take on.
MUTABLE = frozenset(name for name, option in OPTIONS.items() if option.may_change)


class Settings(SimpleNamespace):
    """What the compiled core runs by: each of ARGUMENTS, checked. `rule` is None for auto."""

    @property
    def uniform(self) -> bool:
        return bool(self.init == "uniform")

    @property
    def infers(self) -> bool:
        """Whether a new model looks for codes, times and heavy tails by itself."""
        return self.rule is None

    def differences(self, other: "Settings") -> list[str]:
        """The arguments that mean something else in `other`."""
        return [name for name in ARGUMENTS if self.meaning(name) != other.meaning(name)]

    def meaning(self, name: str) -> Any:
        """A setting, equal for all spellings of the labels in it."""
        value = getattr(self, name)
        if name == "classes" and value is not None:
            return class_keys(value)
        if name == "class_weight" and isinstance(value, dict):
            return dict(zip(class_keys(list(value)), value.values(), strict=True))
        return value


def read_settings(given: Mapping[str, Any]) -> Settings:
    """Checks the arguments of a `Perceptron` or of an `AutoPerceptron`."""
    settings = Settings()
    for name, argument in ARGUMENTS.items():
        setattr(settings, name, argument.check(given[name]) if name in given else argument.absent)
    if settings.init is None:
        settings.init = "uniform" if isinstance(settings.rule, rules.Reflection) else "zeros"
    _check_together(settings)
    return settings


def arguments_among(variables: Mapping[str, Any]) -> dict[str, Any]:
    """A constructor's arguments, out of its `locals()`."""
    return {name: value for name, value in variables.items() if name in ARGUMENTS}


def check_ignored(settings: Settings) -> None:
    """In a new model this is a slip. Only a later change may ignore a field that has a role."""
    for name in overridden(vars(settings)):
        raise ValueError(f"{name!r} is in more than one of {', '.join(ROLES)}")


def overridden(arguments: Mapping[str, Any]) -> list[str]:
    """The ignored fields that have another role, to which they return if no longer ignored."""
    roles = [fields_with(role, arguments) for role in ROLES if role != "ignore"]
    return [name for name in field_names(arguments.get("ignore")) if any(name in r for r in roles)]


def fields_with(role: str, arguments: Mapping[str, Any]) -> list[str]:
    given = arguments.get(role)
    return list(patterns_of(given)) if role == "datetime" else field_names(given)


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
    read = [
        name for role in ROLES if role != "ignore" for name in fields_with(role, vars(settings))
    ]
    if len(set(read)) < len(read):
        twice = next(name for name in read if read.count(name) > 1)
        raise ValueError(f"{twice!r} is in more than one of {', '.join(ROLES)}")
