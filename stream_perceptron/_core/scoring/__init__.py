"""Predict, score and learn, with the counts that this leaves."""

from .quality import Moment, Quality, lifetime_quality, share, threshold_table
from .trainer import (
    FieldHealth,
    Ranking,
    Tally,
    Trainer,
    class_name,
    is_missing_label,
    sum_rankings,
)

__all__ = [
    "FieldHealth",
    "Moment",
    "Quality",
    "Ranking",
    "Tally",
    "Trainer",
    "class_name",
    "is_missing_label",
    "lifetime_quality",
    "share",
    "sum_rankings",
    "threshold_table",
]
