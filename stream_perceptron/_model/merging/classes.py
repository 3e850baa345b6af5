"""Classes, matched by label."""

import logging
from typing import Any

from stream_perceptron._core.learning.model import MOST_CLASSES, class_keys

from .parts import Part

log = logging.getLogger("stream_perceptron")


def unite_classes(parts: list[Part], may_drop: bool) -> list[Any]:
    """The labels of all the parts. Sets each part's `classes`."""
    labels: list[Any] = [None, None]
    indices: dict[Any, int] = {}
    # A model that has met both sides decides which is which.
    for part in sorted(parts, key=lambda part: any(y is None for y in part.saved["labels"])):
        own = part.saved["labels"]
        for side, (label, key) in enumerate(zip(own, class_keys(own), strict=True)):
            if label is not None and key not in indices:
                vacant = [i for i in (0, 1) if labels[i] is None]
                index = side if side in vacant else vacant[0] if vacant else len(labels)
                labels[index : index + 1] = [label]
                indices[key] = index
    if len(labels) > MOST_CLASSES:
        message = f"the models have {len(labels):,} classes, past the limit of {MOST_CLASSES:,}"
        if not may_drop:
            raise ValueError(message)
        # Each worker kept to the limit alone, and their work is committed: the group must go on.
        log.warning("%s: leaving out the last", message)
    kept = {key: index for key, index in indices.items() if index < MOST_CLASSES}
    for part in parts:
        part.classes = [kept.get(key) for key in class_keys(part.saved["labels"])]
    return labels[:MOST_CLASSES]
