"""The user's own function from features to features."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from stream_perceptron._errors import BadEvent
from stream_perceptron._text import option

Features = dict[str, Any]
Function = Callable[[Features], Mapping[str, Any] | None]


@dataclass(frozen=True)
class Transform:
    """A state holds only the name, and nothing ever imports the name that a state holds."""

    name: str
    function: Function

    @classmethod
    def of(cls, given: str | Function) -> "Transform":
        """From the function, or from "MODULE:FUNCTION"."""
        if isinstance(given, str):
            return cls(given, _imported(given))
        if not callable(given):
            raise TypeError(f"{option('transform')} takes a function, not {given!r:.60}")
        named: Any = given if hasattr(given, "__qualname__") else type(given)
        return cls(f"{named.__module__}:{named.__qualname__}", given)

    def apply(self, features: Features) -> Features | None:
        """None if the event is to be skipped. Raises BadEvent."""
        try:
            result = self.function(features)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise BadEvent(f"the transform {self.name} raised {cause:.300}") from None
        if result is None or type(result) is dict:
            return result
        if isinstance(result, Mapping):
            return dict(result)
        kind = type(result).__name__
        raise BadEvent(f"the transform {self.name} gave a {kind}, not a dict or None")


def name_of(transform: Transform | None) -> str | None:
    return None if transform is None else transform.name


def _imported(name: str) -> Function:
    module, _, attribute = name.partition(":")
    if not module or not attribute or module.endswith(".py"):
        raise ValueError(f"{option('transform')} is MODULE:FUNCTION, with no .py, not {name!r}")
    try:
        function: Function = pkgutil.resolve_name(name)
    except Exception as error:  # the module's own code runs here
        cause = f"{type(error).__name__}: {error}"
        raise ValueError(f"cannot import {option('transform', name)}: {cause}") from None
    if not callable(function):
        raise ValueError(f"{option('transform', name)} is not a function")
    return function
