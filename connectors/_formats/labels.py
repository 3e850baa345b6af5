"""Labels that are written as text, with no type of their own."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from stream_perceptron._core.features.values import MISSING_MARKS
from stream_perceptron._text import option

from .text import label_value

log = logging.getLogger("stream_perceptron")

# The marks of a missing label for a model from state format 1 or 2.
LEGACY_GAPS = frozenset(["na", "n/a", "#n/a", "<na>", "null", "none", "\\n"])
MOST_REMEMBERED, LONGEST_REMEMBERED = 4096, 100  # texts, and their characters


def label_values(texts: Sequence[str]) -> list[Any]:
    """Declared classes. Decimals that spell one number, as 250.1 and 250.10 do, stay text."""
    values = [label_value(text) for text in texts]
    spellings = Counter(label_value(text) for text in set(texts) if "." in text)
    return [
        text if spellings[value] > 1 else value for text, value in zip(texts, values, strict=True)
    ]


class Labels(dict[str, Any]):
    """The label that each text stands for, worked out when it is first looked up."""

    def __init__(self, name: str, classes: Collection[Any] = (), is_legacy: bool = False) -> None:
        # Among words, each of these may also be a class. The three left out are always missing.
        self.gaps = LEGACY_GAPS if is_legacy else MISSING_MARKS - {"", "?", "nan"}
        self.are_words = False  # and not numbers or booleans; set before a gap is looked up
        self._name, self._warned = name, set[str]()
        self._spellings: dict[float, str] = {}
        self._declared = [label for label in classes if isinstance(label, str)]
        self._look_alikes = {text for text in label_values(self._declared) if type(text) is str}

    def __missing__(self, text: str) -> Any:
        value = text if text in self._look_alikes else self._value(text)
        if len(self) < MOST_REMEMBERED and len(text) <= LONGEST_REMEMBERED:
            self[text] = value
        return value

    def _value(self, text: str) -> Any:
        if text.lower() in self.gaps:
            return self._gap(text)
        value = label_value(text)
        if type(value) is float and "." in text and len(self._spellings) < MOST_REMEMBERED:
            first = self._spellings.setdefault(value, text)
            if first != text and not value.is_integer():
                self._warn(
                    "spelling",
                    f"the labels {first!r:.60} and {text!r:.60} are one number, and so one class: "
                    f"to keep them apart, declare both with {option('classes')}",
                )
        return value

    def _gap(self, text: str) -> str | None:
        if not self.are_words:
            self._warn("gap", f"the label {text!r} is taken as missing, since no label is a word")
            return None
        if text != "-":  # the usual partner of +
            self._warn(
                "gap",
                f"the label {text!r} is taken as a class, like the other words: "
                "where a label is missing, leave it empty",
            )
        return text

    def _warn(self, topic: str, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            log.warning("%s: %s", self._name, message)
