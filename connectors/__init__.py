"""Sources, sinks, and `feed`, the loop that applies the budget."""

from ._kafka.settings import Group
from ._labels.settings import LateLabels
from ._loop.feed import feed
from ._loop.report import Report
from ._open import open_source

__all__ = ["Group", "LateLabels", "Report", "feed", "open_source"]
