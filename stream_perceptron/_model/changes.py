"""Which settings a model that has already learned can take on."""

from typing import Any

from stream_perceptron._core.learning.model import class_key, class_keys
from stream_perceptron._text import option

from .settings import MUTABLE, Settings


def check_change(old: Settings, new: Settings, labels: list[Any]) -> None:
    """Raises ValueError, naming the setting. `labels` are the model's, by index."""
    differences = old.differences(new)
    for name in differences:
        if name not in MUTABLE:
            raise ValueError(
                f"{option(name)} cannot change: {describe(new, name)} conflicts with the "
                f"{describe(old, name)} that the model was made with"
            )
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
    for side, label in enumerate(labels):
        if label is None:
            continue
        key = str(label).strip() if str(label).strip() in keys else class_key(label)
        if key not in keys:
            raise ValueError(
                f"{option('classes')} conflicts with the model, which cannot lose its class "
                f"{label!r:.60}"
            )
        if len(keys) == 2 and keys[side] != key:
            raise ValueError(
                f"{option('classes')} conflicts with the model, where {label!r:.60} is the "
                f"{'positive' if side else 'negative'} class"
            )
