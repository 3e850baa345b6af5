"""The river classifiers, and what the rest of the package may do with them."""

from .auto import AutoPerceptron
from .linear import LinearModel, _rebuild, _unpickle
from .perceptron import Perceptron
from .settings import field_names

# Pickles name these by this module, so they stay here for ever.
_unpickle.__module__ = __name__

__all__ = ["AutoPerceptron", "LinearModel", "Perceptron", "_rebuild", "_unpickle", "field_names"]
