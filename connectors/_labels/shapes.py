"""Tells a label that has fields of its own from an event that brings its label."""

from collections.abc import Iterable
from typing import Any

MOST_EVENT_SHAPES = 32
MOST_LABEL_SHAPES = 8
MOST_FIELDS = 500

Shape = frozenset[str]


class Shapes:
    """A shape is the set of a record's top-level fields, without its id, label, weight and time."""

    def __init__(self, events: Iterable[list[str]] = (), labels: Iterable[list[str]] = ()) -> None:
        self._events = list(dict.fromkeys(map(frozenset, events)))  # of those that waited
        self._labels = list(dict.fromkeys(map(frozenset, labels)))
        self._latest: Shape | None = None

    def note_event(self, features: dict[Any, Any]) -> None:
        if features.keys() == self._latest or not 0 < len(features) <= MOST_FIELDS:
            return
        self._latest = shape = frozenset(map(str, features))
        if shape not in self._events:
            self._events = [*self._events[1 - MOST_EVENT_SHAPES :], shape]

    def is_label(self, features: dict[Any, Any]) -> bool:
        """It has a field that no event has, and at most half of the fields of any."""
        names = features.keys()
        if not self._events or names == self._latest:
            return False
        if any(2 * len(names & shape) > len(shape) for shape in self._events):
            return False
        shape = frozenset(map(str, names))
        if shape <= frozenset.union(*self._events):
            return False
        # Labels have few shapes. Events that are all unlike, as bags of words are, have many.
        if shape not in self._labels and len(self._labels) <= MOST_LABEL_SHAPES:
            self._labels.append(shape)
        return len(self._labels) <= MOST_LABEL_SHAPES

    def dump(self) -> tuple[list[list[str]], list[list[str]]]:
        return list(map(sorted, self._events)), list(map(sorted, self._labels))
