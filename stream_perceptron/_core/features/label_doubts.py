"""The table of doubts about a label, each with the option that settles it."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from stream_perceptron._text import option

from . import values
from .doubts import LEAST_VARIED, Finding, shown, two_spellings

LEAST_UNLABELLED = 10  # records, and a tenth of the labelled ones; fewer are stray gaps
MANY_CLASSES = 200
MANY_UNIQUE_CLASSES = 100  # if they hardly repeat
MANY_NUMBERED_CLASSES = 50  # if they are whole numbers, and no numbering
WIDEST_NUMBERING = 4  # times the number of classes seen, since a sample misses the rare ones
FEW_CLASSES = 4  # among so few, even single letters such as y and Y are likely to be one


def _one_class(labels: Counter[Any], unlabelled: int) -> Finding:
    are_many_unlabelled = unlabelled >= max(LEAST_UNLABELLED, labels.total() // 10)
    if len(labels) != 1 or labels.total() < 2 or not are_many_unlabelled:
        return None
    return (
        f"is only ever {next(iter(labels))!r:.40}, and {unlabelled:,} records lack it and teach "
        f"nothing: if they are the other class, write it in them, or give {option('id')} and",
        option("default_label"),
    )


def _is_quantity(labels: Counter[Any]) -> bool:
    """Classes are seldom fractions, and whole numbers for them start from 0 or 1, with few gaps."""
    numbers = [label for label in labels if type(label) in (int, float)]
    if len(numbers) < LEAST_VARIED:
        return False
    if 2 * sum(number % 1 > 0 for number in numbers) > len(numbers):
        return True
    if min(numbers) <= 1 and max(numbers) < WIDEST_NUMBERING * len(numbers):
        return False
    return len(numbers) >= MANY_NUMBERED_CLASSES or _hardly_repeat(labels)


def _hardly_repeat(labels: Counter[Any]) -> bool:
    return 2 * len(labels) > labels.total()


def _many_classes(labels: Counter[Any], unlabelled: int) -> Finding:
    is_unique = len(labels) >= MANY_UNIQUE_CLASSES and _hardly_repeat(labels)
    if not (_is_quantity(labels) or is_unique or len(labels) >= MANY_CLASSES):
        return None
    return (
        f"has {len(labels):,} different values in {labels.total():,} records, and each is a class "
        "of its own. This is a classifier: put a quantity into a few ranges first, or name "
        "another field in",
        option("label"),
    )


def _class_spelling(labels: Counter[Any], unlabelled: int) -> Finding:
    words = [label.strip() for label in labels if type(label) is str]
    if twins := two_spellings(word for word in words if len(word) > 1 or len(words) <= FEW_CLASSES):
        seen = f"has both {shown(*twins)}, which count as two classes"
    elif marks := [word for word in words if word.lower() in values.SURE_MARKS]:
        seen = f"has {marks[0]!r}, which counts as a class and not as a missing label"
    else:
        return None
    return f"{seen}: to reject all but the true classes, name them in", option("classes")


# `unlabelled` is 0 where labels may yet come.
LABEL_DOUBTS: dict[str, Callable[[Counter[Any], int], Finding]] = {
    "one_class": _one_class,
    "many_classes": _many_classes,
    "class_spelling": _class_spelling,
}
