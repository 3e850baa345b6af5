"""Saved forests and windows, moved to another model's fields and classes, and merged."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Saved = dict[str, Any]
Floats = NDArray[np.float32]
Indexes = list[int | None]  # for each of a model's classes, its index in the other model

# As in members/tree_forest.pxi and members/tree_window.pxi.
NODE = np.dtype(
    [("low", "f"), ("high", "f"), ("slope", "f"), ("field", "B"), ("other", "B"), ("step", "h")]
)
NODES = 255
LATER_CLASS = -12

GOLDEN_RATIO = 0.618034


def as_bytes(array: NDArray[Any]) -> memoryview:
    return memoryview(array.tobytes())


def moved_scores(saved: memoryview, indexes: Indexes, classes: int, behind: float = 0) -> Floats:
    """By row and column. See `with_more_classes` for two classes, and for `behind`."""
    scores = np.frombuffer(saved, "f").reshape(-1, 1 if len(indexes) == 2 else len(indexes))
    if len(indexes) == 2:
        scores = np.hstack([-scores / 2, scores / 2])
    moved = np.zeros((len(scores), classes), "f")
    if behind:
        moved += scores.max(axis=1, keepdims=True) + behind
    for own, index in enumerate(indexes):
        if index is not None:
            moved[:, index] = scores[:, own]
    return moved[:, 1:] - moved[:, :1] if classes == 2 else moved


def moved_nodes(saved: memoryview, places: list[int]) -> NDArray[Any]:
    """A test of a field whose new place is −1 always fails, as if the field were missing."""
    nodes = np.frombuffer(saved, NODE).copy()
    for key in ("field", "other"):
        moved = np.array(places, int)[nodes[key]]
        nodes[key] = np.maximum(moved, 0)
        for bound, never in (("low", np.inf), ("high", -np.inf), ("slope", 0)):
            nodes[bound][moved < 0] = never
    return nodes


def merge_forests(forests: list[Saved], places: list[list[int]], merging: Any) -> Saved:
    """Each model gives its share of its trees, which comes near the mean of the forests."""
    # The order in which the models were given is to make no difference.
    order = sorted(
        range(len(forests)),
        key=lambda i: (merging.parts[i].share, bytes(forests[i]["scores"])),
    )
    bounds = np.cumsum([merging.parts[i].share for i in order])
    trees = {}
    for turn, i in enumerate(order):
        nodes = moved_nodes(forests[i]["nodes"], places[i])
        scores = moved_scores(forests[i]["scores"], merging.parts[i].classes, merging.classes)
        for tree, first in enumerate(range(0, len(nodes), NODES)):
            # Multiples of the golden ratio spread a model's turns evenly over old and new trees.
            if np.searchsorted(bounds / bounds[-1], tree * GOLDEN_RATIO % 1, "right") == turn:
                trees[tree] = nodes[first : first + NODES], scores[first : first + NODES]
    in_order = [trees[tree] for tree in sorted(trees)]
    return {
        "nodes": memoryview(b"".join(nodes.tobytes() for nodes, _ in in_order)),
        "scores": memoryview(b"".join(scores.tobytes() for _, scores in in_order)),
        "oldest": forests[order[-1]]["oldest"],
        "newest": 0,
        "stage": 0,  # no tree is under way
    }


def moved_events(
    window: Saved, places: list[int], n_fields: int, indexes: Indexes, classes: int
) -> dict[str, NDArray[Any]]:
    """The window's arrays, each by event, and the oldest event first."""
    labels = np.frombuffer(window["labels"], "B")
    values = np.full((len(labels), n_fields), np.nan, "f")
    for field, place in zip(window["values"], places, strict=True):
        if place >= 0:
            values[:, place] = np.frombuffer(field, "f")
    arrays = {
        "values": values,
        "base_scores": moved_scores(window["base_scores"], indexes, classes, LATER_CLASS),
        # A class with no index has had no event.
        "labels": np.array([index or 0 for index in indexes], "B")[labels],
        "weights": np.frombuffer(window["weights"], "f"),
    }
    return {key: np.roll(array, -window["next"], axis=0) for key, array in arrays.items()}


def saved_window(arrays: dict[str, NDArray[Any]], capacity: int) -> Saved:
    """The last of the events, which lack their forest's scores."""
    newest = {key: array[-capacity:] for key, array in arrays.items()}
    fields = [as_bytes(field) for field in newest.pop("values").T]
    rest = {"values": fields, "forest_scores": None, "next": len(newest["labels"]) % capacity}
    return {key: as_bytes(array) for key, array in newest.items()} | rest


def merge_windows(
    windows: list[Saved], places: list[list[int]], merging: Any, n_fields: int, capacity: int
) -> Saved:
    """The newest events of all the models, and more from a model with a greater share."""
    events, ages = [], []
    for window, own_places, part in zip(windows, places, merging.parts, strict=True):
        events.append(moved_events(window, own_places, n_fields, part.classes, merging.classes))
        ages.append(np.arange(len(window["labels"]), 0, -1) / part.share)
    order = np.argsort(-np.concatenate(ages), kind="stable")
    arrays = {key: np.concatenate([own[key] for own in events])[order] for key in events[0]}
    return saved_window(arrays, capacity)


def with_classes_moved(saved: Saved, indexes: Indexes, classes: int, capacity: int) -> Saved:
    """What the member `trees` would have saved, had its classes had these indexes."""
    places = list(range(len(saved["window"]["values"])))
    events = moved_events(saved["window"], places, len(places), indexes, classes)
    scores = as_bytes(moved_scores(saved["forest"]["scores"], indexes, classes))
    forest = saved["forest"] | {"scores": scores}
    return saved | {"forest": forest, "window": saved_window(events, capacity)}
