"""Accuracy beside river and Vowpal Wabbit. See docs/accuracy.md."""

from .encoding import encode
from .parts import run
from .scores import percent
from .tables import print_table

__all__ = ["encode", "percent", "print_table", "run"]
