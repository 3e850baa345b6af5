"""Labels, and the index of each class."""

cimport cython

import logging
import re

from stream_perceptron._errors import BadEvent

log = logging.getLogger("stream_perceptron")

cdef object NUMBER = re.compile(r"[+-]?(0|[1-9][0-9]{0,30})(\.[0-9]*)?([eE][+-]?[0-9]{1,2})?")
cdef dict TRUTH = {"true": True, "false": False}
cdef Py_ssize_t MAX_LABEL = 1000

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


@cython.final
cdef class Classes:
    """Index 0 is the negative side and 1 the positive. A side not yet taken holds None."""

    def __init__(self, declared=None):
        self.restore([None, None])
        if declared is not None:
            if isinstance(declared, (set, frozenset)):
                raise ValueError("classes is a tuple or a list: a set has no positive side")
            labels = list(declared)
            if isinstance(declared, str) or not 2 <= len(labels) <= MAX_CLASSES:
                raise ValueError(f"classes takes 2 to {<int>MAX_CLASSES} labels, not {declared!r}")
            for label in labels:
                if is_missing(label):
                    raise ValueError(f"{label!r} cannot be a class")
            self.restore(labels)
            self.declared = True

    cdef int find(self, object label) except -2:
        """The label's class, or NO_CLASS if `add` may make it one. Changes no class."""
        try:
            index = self.by_spelling.get(label)
        except TypeError:
            raise BadEvent(f"a {type(label).__name__} cannot be a label", "label") from None
        if index is not None:
            return index
        if is_missing(label) or type(label).__name__ in ("NAType", "NaTType") or label != label:
            raise BadEvent("the label is missing", "label")
        index = self.by_key.get(class_key(label))
        if index is not None:
            if len(self.by_spelling) < 4 * MAX_CLASSES and len(str(label)) <= MAX_LABEL:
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
        key = class_key(label)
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
        taken = {class_key(label): i for i, label in enumerate(labels) if label is not None}
        vacant = sum([label is None for label in labels])
        if len(taken) + vacant != len(labels):
            raise ValueError(f"{labels!r:.200} names one class twice")
        if not 2 <= len(labels) <= MAX_CLASSES or (vacant and len(labels) > 2):
            raise ValueError("the classes are not a valid list")
        self.labels, self.by_key, self.by_spelling, self.seen = list(labels), taken, {}, len(taken)
        return 0
