"""An online perceptron for river, with the loop, the state and the metrics around it."""

from typing import TYPE_CHECKING, Any

from . import rules
from ._budget import Budget
from ._errors import BadEvent, ConnectorError, StateError
from ._model import AutoPerceptron, Perceptron
from ._monitor.monitor import Monitor
from ._saving import load, save

if TYPE_CHECKING:
    from ._model.merge import merge

__all__ = [
    "AutoPerceptron",
    "BadEvent",
    "Budget",
    "ConnectorError",
    "Monitor",
    "Perceptron",
    "StateError",
    "load",
    "merge",
    "rules",
    "save",
]


def __getattr__(name: str) -> Any:
    # merge alone needs numpy, whose import would add to every start.
    if name == "merge":
        from ._model.merge import merge

        return merge
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
