"""What states and the monitor do with a model, beyond calling its private methods."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from stream_perceptron._core.learning.layout import Term
from stream_perceptron._text import option

from .changes import describe
from .linear import LinearModel, initialise, own_class

# A subclass that overrides one of these may see other features, or give other answers.
ANSWERING_METHODS = (
    *("learn_one", "predict_one", "predict_proba_one", "score_one"),
    *("learn_many", "predict_many", "predict_proba_many"),
)


class Contribution(NamedTuple):
    field: str | None  # a path, or several joined by " × "; None for what comes from no field
    value: Any  # as given; a list for a field of several values, or for several fields
    effect: float
    words: list[tuple[str, float]]  # a text's tokens and their effects, the strongest first


def build(kind: type[LinearModel], arguments: dict[str, Any]) -> LinearModel:
    """A fresh model, from what `_settings` gave."""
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


def overriding_subclass(model: LinearModel) -> str | None:
    """The name of the model's class, if our own class would not answer as it does."""
    kind = type(model)
    if all(getattr(kind, name) is getattr(own_class(kind), name) for name in ANSWERING_METHODS):
        return None
    return f"{kind.__module__}.{kind.__qualname__}"


def effects_by_field(
    model: LinearModel, x: Mapping[Any, Any], towards: int | None = None
) -> list[Contribution]:
    """What each field adds to the score, the strongest first. The effects add up to the score.

    With two classes a positive effect is towards the positive one. With more it is towards the
    class with the index `towards`, by default the likeliest.
    """
    described = model._vectorizer.describe(x)
    values = dict(described.values())
    by_path: defaultdict[str | None, list[Term]] = defaultdict(list)
    for term in model._explain(x, towards):
        by_path[None if term.field is None else described[term.field][0]].append(term)
    found = []
    for path, terms in by_path.items():
        effect = sum(term.value * term.weight for term in terms)
        value = None if path is None else values[path]
        found.append(Contribution(path, value, effect, _words(path, terms)))
    return sorted(found, key=lambda contribution: -abs(contribution.effect))


def _words(path: str | None, terms: list[Term]) -> list[tuple[str, float]]:
    """A token that was hashed has lost its name, and is left out."""
    words = [
        (term.name.removeprefix(f"{path}:"), term.value * term.weight)
        for term in terms
        if term.is_token and str(term.name).startswith(f"{path}:")
    ]
    return sorted(words, key=lambda word: -abs(word[1]))
