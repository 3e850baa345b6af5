"""Sources, sinks, and `feed`, the loop that applies the budget."""

from ._feed import feed
from ._joiner import LateLabels
from ._kafka.settings import Group
from ._open import open_source
from ._report import Report

__all__ = ["Group", "LateLabels", "Report", "feed", "open_source"]
