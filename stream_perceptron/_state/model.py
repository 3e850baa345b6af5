"""A model, as a state holds it."""

import logging
from typing import Any

import msgspec

from stream_perceptron._errors import StateError
from stream_perceptron._model import LinearModel, internals

from .envelope import refusing_damage
from .settings import build_model, dump_settings

log = logging.getLogger("stream_perceptron")


class SavedModel(msgspec.Struct, frozen=True):
    settings: dict[str, Any]
    learned: dict[str, Any]  # each part of the model checks its own share as it loads
    subclass: str | None = None  # the name of its class, if that had methods of its own

    @property
    def is_legacy(self) -> bool:
        """Whether the model reads values and files as the releases before format 3 did."""
        return bool(self.learned["features"].get("is_legacy", True))


def dump_model(model: LinearModel, with_local: bool = True) -> SavedModel:
    """The result shares the model's memory, so pack it before the model takes another event.

    Without `with_local` it lacks what a group's workers keep to themselves, such as recent events.
    """
    settings = dump_settings(model)
    for label in model.labels:
        # MessagePack would write a tuple or a date, and give back something else.
        if type(label.item() if hasattr(label, "item") else label) not in (str, int, float, bool):
            raise StateError(f"cannot save the label {label!r}: use text, numbers or booleans")
    learned = model._dump(with_local)
    # A larger key is still the same feature, and is only shown as text.
    features = learned["features"]
    features["integer_keys"] = [key for key in features["integer_keys"] if -(2**63) <= key < 2**64]
    return SavedModel(settings, learned, internals.overriding_subclass(model))


def blank_model(saved: SavedModel, name: str) -> LinearModel:
    """A model with the saved settings that has learned nothing. `name` is for messages."""
    with refusing_damage(name):
        return build_model(saved.settings)


def restore_model(saved: SavedModel, name: str, heir: LinearModel | None = None) -> LinearModel:
    """One of our own classes. `heir` is the model that will take over from it, if one will."""
    if saved.subclass and (heir is None or not internals.overriding_subclass(heir)):
        log.warning(
            "%s was saved from %.200r, a subclass with methods of its own, and may answer "
            "otherwise without them: pickle such a model, or give feed a new one with this state",
            *(name, saved.subclass),
        )
    model = blank_model(saved, name)
    with refusing_damage(name):
        model._restore(saved.learned)
    return model


def overwrite_model(model: LinearModel, saved: SavedModel) -> None:
    """For a model with the same settings, and a `saved` that `restore_model` has accepted."""
    model._restore(saved.learned)
