"""Tells a label that has fields of its own from an event that brings its label."""

from typing import Any

from stream_perceptron._state.waiting import SavedShapes

MOST_EVENT_SHAPES = 32
MOST_LABEL_SHAPES = 8
MOST_FIELDS = 500
FEW_FIELDS = 3

Shape = frozenset[str]


class Shapes:
    """A shape is the set of a record's top-level fields, without its id, label, weight and time."""

    def __init__(self, saved: list[SavedShapes]) -> None:
        self._events = list({frozenset(names): None for part in saved for names in part.events})
        self._labels = list({frozenset(names): None for part in saved for names in part.labels})
        self._has_repeated = any(part.has_repeated for part in saved)
        self._latest: Shape | None = None
        self.knows_events = bool(self._events)  # until then, nothing can be told

    def note_event(self, features: dict[Any, Any]) -> None:
        """Takes one that came without a label."""
        if features.keys() == self._latest or not 0 < len(features) <= MOST_FIELDS:
            return
        shape, self.knows_events = frozenset(map(str, features)), True
        if shape in self._events:
            self._has_repeated, self._latest = True, shape
        else:
            self._events = [*self._events[1 - MOST_EVENT_SHAPES :], shape]

    def is_label(self, features: dict[Any, Any]) -> bool:
        """It has a field that no event has, and at most half of those of any."""
        names = features.keys()
        if any(2 * len(names & shape) > len(shape) for shape in self._events):
            return False
        shape = frozenset(map(str, names))
        if shape <= frozenset().union(*self._events):
            return False
        # Events that are all unlike, as bags of words are, must not be taken for labels.
        if not self._has_repeated and len(shape) > FEW_FIELDS:
            return False
        if shape not in self._labels and len(self._labels) <= MOST_LABEL_SHAPES:
            self._labels.append(shape)
        return len(self._labels) <= MOST_LABEL_SHAPES

    def dump(self) -> SavedShapes:
        events, labels = list(map(sorted, self._events)), list(map(sorted, self._labels))
        return SavedShapes(events, labels, self._has_repeated)
