"""Which settings a model that has already learned can take on."""

from collections.abc import Callable
from typing import Any

from stream_perceptron._core.learning.model import class_key, class_keys
from stream_perceptron._text import option

from .settings import MUTABLE, Settings

# Under another of these roles, a field's features would mean something else.
FIXED_ONCE_SEEN = ("text", "categorical", "vector")


def check_change(
    old: Settings,
    new: Settings,
    labels: list[Any],
    has_field: Callable[[str], bool] = lambda field: True,
) -> None:
    """Raises ValueError, naming the setting. `labels` are the model's, by index."""
    differences = old.differences(new)
    for name in differences:
        conflict = (
            f"{option(name)} cannot change: {describe(new, name)} conflicts with the "
            f"{describe(old, name)} that the model was made with"
        )
        if name not in MUTABLE:
            raise ValueError(conflict)
        if name == "vector" and new.rule is None:
            raise ValueError(f"{conflict}, since each vector has members of its own")
        if name in FIXED_ONCE_SEEN:
            for field in filter(has_field, sorted({*getattr(old, name)} ^ {*getattr(new, name)})):
                raise ValueError(f"{conflict}, and it has learned from {field!r:.60}")
    if "classes" in differences and new.classes is not None:
        _check_classes(new.classes, labels)
    if "threshold" in differences and new.threshold is not None and len(labels) > 2:
        raise ValueError(
            f"{option('threshold')} applies to two classes only, and the model has {len(labels)}"
        )


def describe(settings: Settings, name: str) -> str:
    value = getattr(settings, name)
    if value is None or value == ():
        return "none"
    return f"{list(value) if isinstance(value, tuple) else value!r:.200}"


def _check_classes(wanted: tuple[Any, ...], labels: list[Any]) -> None:
    keys = class_keys(wanted)
    for label in labels:
        if label is None:
            continue
        key = str(label).strip() if str(label).strip() in keys else class_key(label)
        if key not in keys:
            raise ValueError(
                f"{option('classes')} conflicts with the model, which cannot lose its class "
                f"{label!r:.60}"
            )
