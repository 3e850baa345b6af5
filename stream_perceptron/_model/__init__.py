"""The river classifiers, and what the rest of the package may do with them."""

from .auto import AutoPerceptron
from .linear import LinearModel, _rebuild, field_names
from .perceptron import Perceptron

# Released pickles name `_rebuild` and the two classes by this module.
__all__ = ["AutoPerceptron", "LinearModel", "Perceptron", "_rebuild", "field_names"]
