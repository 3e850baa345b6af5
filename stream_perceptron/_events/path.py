"""The former home of Path."""

from .event import Path

__all__ = ["Path"]
