"""The former home of these."""

from .vectorizer import BAND_MIDDLES, STATISTICS, Union, refresh_scales

__all__ = ["BAND_MIDDLES", "STATISTICS", "Union", "refresh_scales"]
