"""An online perceptron for river, with the loop, the state and the metrics around it."""

from . import rules
from ._errors import BadEvent, ConnectorError, StateError
from ._model import AutoPerceptron, Perceptron

__all__ = ["AutoPerceptron", "BadEvent", "ConnectorError", "Perceptron", "StateError", "rules"]
