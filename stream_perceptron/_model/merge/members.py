"""Each kind of member, merged in its own way."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from stream_perceptron._core.learning.cells import Cells
from stream_perceptron._model.linear import LinearModel

from .associations import mix_associations
from .classes import by_united_class
from .neighbours import mix_neighbours
from .parts import Part, mean, tally
from .weights import Source, Weights, mix_span, spans


def mix_member(
    spec: dict[str, Any], index: int, parts: list[Part], classes: int, shared_past: bool
) -> dict[str, Any]:
    """What the merged member would save, with blank cells: `mix_cells` fills those."""
    saved = [part.saved["ensemble"]["members"][index] for part in parts]

    def by_class(key: str) -> list[Any]:
        return [by_united_class(p, one[key], classes) for p, one in zip(parts, saved, strict=True)]

    match spec["kind"]:
        case "linear":
            steps = tally(parts, (one["steps"] for one in saved), shared_past)
            return {"cells": None, "steps": round(steps)}
        case "logistic":
            return {"cells": None}
        case "bayes":
            return {
                "cells": None,
                "totals": tally(parts, by_class("totals"), shared_past).tolist(),
                "usual_present": mean(parts, (one["usual_present"] for one in saved)),
            }
        case "recent":
            return {"shares": mean(parts, by_class("shares")).tolist()}
        case "associations":
            return mix_associations(spec, parts, saved, classes, shared_past)
        case "neighbours":
            return mix_neighbours(spec, parts, saved)
    raise AssertionError(f"no way to merge a member of kind {spec['kind']!r}")


def mix_cells(result: LinearModel, parts: list[Part], shared_past: bool) -> None:
    """Fills the tables that have a row for each feature."""
    fillers: list[Callable[[slice], None]] = []
    for index, spec in enumerate(result._design["members"]):
        member = result._ensemble.members[index]
        own = [part.model._ensemble.members[index] for part in parts]
        if spec["kind"] == "bayes":
            counts = [one.cells for one in own]
            fillers.append(partial(_add_counts, member.cells, parts, counts, shared_past))
        elif spec["kind"] in ("linear", "logistic"):
            sources = [Source(p, _weights(spec, one)) for p, one in zip(parts, own, strict=True)]
            fillers.append(partial(mix_span, _weights(spec, member), sources, shared_past))
    # Rows come before members, so that at the budget every member keeps the same, oldest rows.
    for span in spans(len(parts[0].placement.sources), len(result._labels())):
        for fill in fillers:
            fill(span)


def _weights(spec: dict[str, Any], member: Any) -> Weights:
    if spec["kind"] == "logistic":
        return Weights(member.cells, has_variances=True)
    own = member.weights
    return Weights(own.cells, spec["rule"] == "arow", spec["averaged"], own.steps)


def _add_counts(
    result: Cells, parts: list[Part], counts: list[Cells], shared_past: bool, span: slice
) -> None:
    classes = result.shape[1]
    placed = []
    for part, cells in zip(parts, counts, strict=True):
        sources, targets = part.placement.sources[span], part.placement.targets
        extras = part.placement.extras
        extras = extras[(targets[extras] >= span.start) & (targets[extras] < span.stop)]
        # A slot that only stands in for a feature keeps its counts to itself.
        rows = sources[(sources >= 0) & (targets[sources] == np.arange(span.start, span.stop))]
        own = np.empty((len(rows) + len(extras), cells.shape[1], 1))
        cells.read_rows(np.concatenate([rows, extras]), own)
        united = np.zeros((span.stop - span.start, cells.shape[1]))
        united[targets[rows] - span.start] = own[: len(rows), :, 0]
        np.add.at(united, targets[extras] - span.start, own[len(rows) :, :, 0])
        placed.append(by_united_class(part, united.T, classes).T)
    total = np.ascontiguousarray(tally(parts, placed, shared_past))
    result.write_rows(np.arange(span.start, span.stop, dtype=np.int32), total[:, :, None])
