"""Moved to `text`."""

from .text import label_value

__all__ = ["label_value"]
