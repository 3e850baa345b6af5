"""Predict, score and learn, with the counts that this leaves."""

from .quality import (
    COMPARED,
    AtConfidence,
    Moment,
    Quality,
    compared_quality,
    estimated_counts,
    final_counts,
    lifetime_quality,
    part_of,
    share,
    threshold_table,
)
from .scored import Scored
from .selection import id_as_text, marks_of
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
    "COMPARED",
    "AtConfidence",
    "FieldHealth",
    "Moment",
    "Quality",
    "Ranking",
    "Scored",
    "Tally",
    "Trainer",
    "class_name",
    "compared_quality",
    "estimated_counts",
    "final_counts",
    "id_as_text",
    "is_missing_label",
    "lifetime_quality",
    "marks_of",
    "part_of",
    "share",
    "sum_rankings",
    "threshold_table",
]
