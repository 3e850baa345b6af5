"""Tells a label that has fields of its own from an event that brings its label.

In one stream, {"id": 7, "y": "fraud", "reason": "stolen"} may be either. Only its fields can tell:
they are compared with those of the events that came without a label.
"""

from typing import Any

from stream_perceptron._state.waiting import SavedShapes

MOST_EVENT_SHAPES = 32
MOST_LABEL_SHAPES = 8
MOST_FIELDS = 500
FEW_FIELDS = 3

Shape = frozenset[str]  # a record's top-level fields, without its id, label, weight and time


class Shapes:
    def __init__(self, saved: list[SavedShapes]) -> None:
        self._events = _distinct([names for part in saved for names in part.events])
        self._labels = _distinct([names for part in saved for names in part.labels])
        self._has_repeated = any(part.has_repeated for part in saved)
        self._last_repeated: Shape | None = None
        self.knows_events = bool(self._events)  # `is_label` has nothing to go by until then

    def note_event(self, features: dict[Any, Any]) -> bool:
        """Takes an event that came without a label. Returns whether it told nothing new."""
        if features.keys() == self._last_repeated or not 0 < len(features) <= MOST_FIELDS:
            return True
        shape, self.knows_events = frozenset(map(str, features)), True
        if shape in self._events:
            self._has_repeated, self._last_repeated = True, shape
            return True
        self._events = [*self._events, shape][-MOST_EVENT_SHAPES:]
        return False

    def is_label(self, features: dict[Any, Any]) -> bool:
        """Whether a record with a label and these other fields is a label, and not an event."""
        names = features.keys()
        has_most_fields_of_an_event = any(
            len(names & event) > len(event) / 2 for event in self._events
        )
        if has_most_fields_of_an_event:
            return False
        shape = frozenset(map(str, names))
        has_a_field_that_no_event_has = bool(shape.difference(*self._events))
        if not has_a_field_that_no_event_has:
            return False
        # Where events are bags of words, each is unlike the others. They must not pass for labels,
        # so a label has few fields there, and labels come in only a few shapes anywhere.
        if not self._has_repeated and len(shape) > FEW_FIELDS:
            return False
        if shape not in self._labels and len(self._labels) <= MOST_LABEL_SHAPES:
            self._labels.append(shape)
        return len(self._labels) <= MOST_LABEL_SHAPES

    def dump(self) -> SavedShapes:
        events, labels = list(map(sorted, self._events)), list(map(sorted, self._labels))
        return SavedShapes(events, labels, self._has_repeated)


def _distinct(shapes: list[list[str]]) -> list[Shape]:
    return list(dict.fromkeys(map(frozenset, shapes)))
