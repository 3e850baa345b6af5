"""What states, the loop and the monitor need of a model, and users are not promised."""

from typing import Any, NamedTuple

from .linear import LinearModel


class Facts(NamedTuple):
    events: int  # learned
    named_features: int
    hashed_features: int


def facts(model: LinearModel) -> Facts:
    known = model._facts()
    return Facts(known["events"], known["named"], known["hashed"])


def settings(model: LinearModel) -> dict[str, Any]:
    """The constructor's arguments."""
    return model._settings()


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
    return list(model._columns()[0][0])


def weight_norm(model: LinearModel) -> float:
    return model._norm()
