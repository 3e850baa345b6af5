"""What states, the loop and the monitor need of a model, and users are not promised."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from stream_perceptron._text import option

from .changes import describe
from .linear import LinearModel, initialise, own_class

# A subclass that overrides one of these may see other features, or give other answers.
ANSWERING_METHODS = (
    *("learn_one", "predict_one", "predict_proba_one", "score_one"),
    *("learn_many", "predict_many", "predict_proba_many"),
)


class Facts(NamedTuple):
    events: int  # learned
    named_features: int
    hashed_features: int
    memory: int  # bytes, as they count against the limit
    max_memory: int
    short_events: int  # learned events for which something new found no room
    members: list[str]


class Contribution(NamedTuple):
    field: str | None  # a path, or several joined by " × "; None for what comes from no field
    value: Any  # as given; a list for a field of several values, or for several fields
    effect: float


def facts(model: LinearModel) -> Facts:
    known = model._facts()
    names = ("events", "named", "hashed", "memory", "max_memory", "short_events", "members")
    return Facts(*(known[name] for name in names))


def settings(model: LinearModel) -> dict[str, Any]:
    """The arguments of `Perceptron` or `AutoPerceptron` that the model runs by."""
    return model._settings()


def build(kind: type[LinearModel], arguments: dict[str, Any]) -> LinearModel:
    """A fresh model, from what `settings` gave."""
    model = kind.__new__(kind)
    initialise(model, kind, arguments)
    return model


def change_settings(model: LinearModel, wanted: Mapping[str, Any]) -> list[str]:
    """Gives the model these arguments, and returns a line to log for each that changes.

    Raises ValueError, naming it, if one cannot change. The model is then as it was.
    """
    if foreign := sorted(wanted.keys() - model._settings().keys()):
        raise ValueError(f"{option(foreign[0])} does not apply to {type(model).__name__}")
    old = model._running
    model.mutate(dict(wanted))
    new = model._running
    return [
        f"{option(name)} changes from {describe(old, name)} to {describe(new, name)}"
        for name in old.differences(new)
    ]


def take_over(model: LinearModel, other: LinearModel) -> None:
    """Gives the model all that another, with the same settings, has learned."""
    model._restore(other._dump())


def overriding_subclass(model: LinearModel) -> str | None:
    """The name of the model's class, if our own class would not answer as it does."""
    kind = type(model)
    if all(getattr(kind, name) is getattr(own_class(kind), name) for name in ANSWERING_METHODS):
        return None
    return f"{kind.__module__}.{kind.__qualname__}"


def dump(model: LinearModel) -> dict[str, Any]:
    """All that was learned. It shows the model's own memory: copy it before the next event."""
    return model._dump()


def restore(model: LinearModel, learned: dict[str, Any]) -> None:
    """Takes what `dump` gave for the same settings. The model is unusable if this fails."""
    model._restore(learned)


def labels_by_index(model: LinearModel) -> list[Any]:
    """The negative, the positive, then the rest; None for a side not yet taken."""
    return model._labels()


def feature_names(model: LinearModel) -> list[Any]:
    return model._names()


def strongest(model: LinearModel, top: int) -> list[dict[Any, float]]:
    """The greatest weights by name: one dict for two classes, and otherwise one for each."""
    return model._strongest(top)


def weight_norm(model: LinearModel) -> float:
    return model._norm()


def has_field(model: LinearModel, path: str) -> bool:
    """Whether the model has learned from this field, or from one inside it."""
    return model._vectorizer.has_field(path)


def unseen_fields(model: LinearModel, x: Mapping[Any, Any]) -> list[str]:
    """The paths of the event's values that count for nothing, as the model never met their field.

    Ignored fields and nulls are not among them, nor is a new category of a known field.
    """
    return model._vectorizer.unseen_fields(x)


def effects_by_field(model: LinearModel, x: Mapping[Any, Any]) -> list[Contribution]:
    """What each field adds to the score, the strongest first. The effects add up to the score.

    With two classes a positive effect is towards the positive one, else towards the likeliest.
    """
    described = model._vectorizer.describe(x)
    values = dict(described.values())
    effects: defaultdict[tuple[str, ...], float] = defaultdict(float)
    for hashes, effect in model._effects(x):
        effects[tuple(sorted({described[field][0] for field in hashes}))] += effect
    found = []
    for paths, effect in effects.items():
        if len(paths) == 1:
            found.append(Contribution(paths[0], values[paths[0]], effect))
        elif paths:
            found.append(Contribution(" × ".join(paths), [values[path] for path in paths], effect))
        else:
            found.append(Contribution(None, None, effect))
    return sorted(found, key=lambda contribution: -abs(contribution.effect))
