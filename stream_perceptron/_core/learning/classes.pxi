# Labels, and the index of each class.

cimport cython

import logging
import re
from collections import Counter
from collections.abc import Hashable

from stream_perceptron._errors import BadEvent
from stream_perceptron._text import option

log = logging.getLogger("stream_perceptron")

cdef object NUMBER = re.compile(r"[+-]?(0|[1-9][0-9]{0,30})(\.[0-9]*)?([eE][+-]?[0-9]{1,2})?")
cdef dict TRUTH = {"true": True, "false": False}
cdef Py_ssize_t MAX_LABEL = 1000  # characters
cdef Py_ssize_t MOST_SPELLINGS = 4 * MAX_CLASSES  # that are cached

MOST_CLASSES = <int>MAX_CLASSES  # for Python


def class_key(label):
    """Equal for all spellings of one class: 1, 1.0, True, "1", " 1", "'1'" and "true"."""
    if not isinstance(label, str):
        return label
    text = label.strip()
    if len(text) > 2 and text[0] == text[-1] == "'":
        text = text[1:-1]
    number = NUMBER.fullmatch(text)
    if number:
        return float(text) if number[2] or number[3] else int(text)
    return TRUTH.get(text.lower(), text)


def class_keys(labels):
    """A key for each of a model's labels, in which declared look-alikes stay apart."""
    by_text = keys_told_by_text(labels)
    return [key_among(label, by_text) for label in labels]


cdef set keys_told_by_text(labels):
    """The numbers that several text labels spell, as "250.1" and "250.10" do."""
    counts = Counter([class_key(label) for label in labels if isinstance(label, str)])
    return {key for key, count in counts.items() if count > 1 and type(key) in (int, float)}


cdef object key_among(label, set by_text):
    key = class_key(label)
    return str(label).strip() if key in by_text else key


cdef list checked_labels(declared):
    if isinstance(declared, (set, frozenset)):
        raise ValueError("classes is a tuple or a list: a set has no positive side")
    labels = list(declared)
    if isinstance(declared, str) or not 2 <= len(labels) <= MAX_CLASSES:
        raise ValueError(f"classes takes 2 to {<int>MAX_CLASSES} labels, not {declared!r}")
    for label in labels:
        if is_missing(label):
            raise ValueError(f"{label!r} cannot be a class")
    return labels


cdef int warn_if_codes(Classes classes, label, int index) except -1:
    """Warns of "250.1" and "250.10", which may well be two codes, but not of "1" and "1.0"."""
    first = classes.labels[index]
    if not (isinstance(label, str) and isinstance(first, str)) or index in classes.warned:
        return 0
    if "." in label and "." in first and label.strip().strip("'") != first.strip("'"):
        classes.warned.add(index)
        log.warning(
            "the labels %.60r and %.60r are one number, and so one class: to keep them apart, "
            "declare both with %s", first, label, option("classes"),
        )
    return 0


@cython.final
cdef class Classes:
    """Index 0 is the negative side and 1 the positive. A side not yet taken holds None."""

    def __init__(self, declared=None):
        self.warned = set()
        self.restore([None, None])
        self.declare(declared)

    cdef object key(self, object label):
        """Equal for all spellings of one of these classes."""
        return key_among(label, self.by_text)

    cdef int declare(self, object declared) except -1:
        """Accepts only these labels and those known already, which keep their index; None: any."""
        if declared is not None:
            wanted = checked_labels(declared)
            by_text = keys_told_by_text(wanted)
            have = {key_among(label, by_text) for label in self.labels}
            new = [label for label in wanted if key_among(label, by_text) not in have]
            labels = [new.pop(0) if y is None and new else y for y in self.labels]
            self.restore(labels + new)
        self.declared = declared is not None
        return 0

    cdef int find(self, object label) except -2:
        """The label's class, or NO_CLASS if `add` may make it one. Changes no class."""
        # Small ints and booleans are always the same objects, which spares the look-up.
        cdef bint is_negative = label is self.labels[0], is_positive = label is self.labels[1]
        if (is_negative | is_positive) and label is not None:
            return is_positive
        try:
            index = self.by_spelling.get(label)
        except TypeError:
            raise BadEvent(f"a {type(label).__name__} cannot be a label", "label") from None
        if index is not None:
            return index
        if is_missing(label) or type(label).__name__ in ("NAType", "NaTType") or label != label:
            raise BadEvent("the label is missing", "label")
        index = self.by_key.get(self.key(label))
        if index is not None:
            warn_if_codes(self, label, index)
            if len(self.by_spelling) < MOST_SPELLINGS and len(str(label)) <= MAX_LABEL:
                self.by_spelling[label] = index
            return index
        if self.declared:
            raise BadEvent(f"label {label!r:.60} is not one of {self.labels!r:.200}", "label")
        if class_key(label) in (float("inf"), float("-inf")):
            raise BadEvent("the label is infinite", "label")
        if isinstance(label, str) and len(label) > MAX_LABEL:
            raise BadEvent(f"the label is longer than {MAX_LABEL:,} characters", "limit")
        # A saved state could not hold it.
        if isinstance(label, int) and label.bit_length() > 63:
            raise BadEvent("the label is a whole number of more than 63 bits", "limit")
        if self.seen == MAX_CLASSES:
            raise BadEvent(
                f"label {label!r:.60} is past the limit of {<int>MAX_CLASSES:,} classes: "
                "the label looks like an id or a number",
                "limit",
            )
        return NO_CLASS

    cdef int add(self, object label) except -1:
        """Adds a label for which `find` gave NO_CLASS."""
        cdef int index
        key = self.key(label)
        if isinstance(key, str):
            folded = key.casefold()
            for other in list(self.by_key):
                if isinstance(other, str) and other.casefold() == folded:
                    log.warning("the classes %.60r and %.60r differ only in case", other, key)
                    break
        if self.seen >= 2:
            index = self.seen
            self.labels.append(None)
        elif self.seen == 1:
            index = self.labels[1] is None
        else:
            index = bool(key == 1)
        self.labels[index] = label.strip() if type(label) is str else label
        self.by_key[key] = self.by_spelling[label] = index
        self.seen += 1
        return index

    cdef int size(self) noexcept:
        return max(self.seen, 2)

    cdef int restore(self, list labels) except -1:
        if not all([isinstance(label, Hashable) for label in labels]):
            raise ValueError(f"{labels!r:.200} has a label that is not hashable")
        by_text = keys_told_by_text(labels)
        taken = {key_among(y, by_text): i for i, y in enumerate(labels) if y is not None}
        vacant = sum([label is None for label in labels])
        if len(taken) + vacant != len(labels):
            raise ValueError(f"{labels!r:.200} names one class twice")
        if not 2 <= len(labels) <= MAX_CLASSES or (vacant and len(labels) > 2):
            raise ValueError("the classes are not a valid list")
        self.labels, self.by_key, self.by_spelling, self.seen = list(labels), taken, {}, len(taken)
        self.by_text = by_text
        return 0
