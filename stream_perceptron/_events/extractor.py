"""The former home of Extractor."""

from .event import Extractor

__all__ = ["Extractor"]
