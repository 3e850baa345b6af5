"""One member's weights: a weighted mean over the models that know the feature and the class."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stream_perceptron._core.learning.cells import Cells

from .parts import Floats, Part, Rows

CELLS_AT_ONCE = 2**16
BIAS_ROW = 0


@dataclass
class Weights:
    """A member's cells, and what their lanes hold."""

    cells: Cells
    has_variances: bool
    is_averaged: bool = False
    steps: int = 0


@dataclass
class Values:
    """What some rows hold, in a form that can be averaged."""

    weights: Floats  # by row, column, and then: the weight, and how far it is from its average
    precisions: Floats  # by row and column; 1 for a rule with no variances


class Source:
    """Reads one model's weights as the united model would have them."""

    def __init__(self, part: Part, weights: Weights) -> None:
        self.part, self.own, self.placement = part, weights, part.placement
        rows, columns, _ = weights.cells.shape
        self.origins = np.arange(rows, dtype=np.int32)
        self.stretch = np.ones(rows)
        self.bias_shift = np.zeros((columns, 2 if weights.is_averaged else 1))
        change = part.placement.rescaling
        if change is None:
            return
        self.origins[change.bands] = change.band_sources
        self.stretch[change.rows] = change.stretch
        if getattr(part.model, "fit_bias", True):
            for span in spans(len(change.rows), columns):
                old = self._read(change.rows[span]).weights
                self.bias_shift += (old * change.shift[span, None, None]).sum(axis=0)

    def united(self, span: slice, classes: int) -> tuple[Values, Floats]:
        """The values in a span of united rows, by united class, and 1 wherever it knows them."""
        sources = self.placement.sources[span]
        values = self._rescaled(np.maximum(sources, 0))
        slots = self.placement.targets[self.placement.extras]
        inside = (slots >= span.start) & (slots < span.stop)
        if inside.any():
            # Features that now share a slot add up, as if they always had.
            extra = self._rescaled(self.placement.extras[inside])
            np.add.at(values.weights, slots[inside] - span.start, extra.weights)
            np.add.at(values.precisions, slots[inside] - span.start, extra.precisions - 1)
        knows_rows = (sources >= 0).astype(np.float64)[:, None]
        if classes == 2:
            values.weights *= self.part.sign
            return values, knows_rows
        if len(self.part.classes) == 2:  # the shared column splits, as it does for a third class
            values = Values(values.weights * [[-0.5], [0.5]], values.precisions.repeat(2, axis=1))
        columns, knows_columns = np.zeros(classes, np.intp), np.zeros(classes)
        for own, index in enumerate(self.part.classes):
            if index is not None:
                columns[index], knows_columns[index] = own, 1
        values = Values(values.weights.take(columns, 1), values.precisions.take(columns, 1))
        return values, knows_rows * knows_columns

    def _rescaled(self, rows: Rows) -> Values:
        values = self._read(self.origins[rows])
        if self.placement.rescaling is None:
            return values
        stretch = self.stretch[rows, None]
        values.weights *= stretch[:, :, None]
        values.weights[rows == BIAS_ROW] += self.bias_shift
        if self.own.has_variances:
            values.precisions = np.maximum(values.precisions / np.maximum(stretch**2, 1e-50), 1)
        return values

    def _read(self, rows: Rows) -> Values:
        cells = np.empty((len(rows), *self.own.cells.shape[1:]))
        self.own.cells.read_rows(rows, cells)
        weights = cells[:, :, :1]
        if self.own.is_averaged:
            weights = np.concatenate([weights, cells[:, :, -1:] / max(self.own.steps, 1)], axis=2)
        if self.own.has_variances:
            return Values(weights.copy(), 1 / np.maximum(cells[:, :, 1], 1e-250))
        return Values(weights, np.ones(cells.shape[:2]))


def spans(rows: int, columns: int) -> Iterator[slice]:
    """A table is mixed in pieces, since every cell of it might not fit in memory."""
    step = CELLS_AT_ONCE // columns
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def mix_span(result: Weights, sources: list[Source], shared_past: bool, span: slice) -> None:
    """Writes these rows of `result`, which are blank. With AROW the surer model counts for more."""
    size, columns = span.stop - span.start, result.cells.shape[1]
    weighted = np.zeros((size, columns, 2 if result.is_averaged else 1))
    say, shares, evidence = np.zeros((3, size, columns))
    for source in sources:
        values, knows = source.united(span, max(columns, 2))
        share = source.part.share * knows
        own_say = share * values.precisions
        weighted += values.weights * own_say[:, :, None]
        say += own_say
        if result.has_variances:
            shares += share
            evidence += (values.precisions - 1) * (share if shared_past else knows)
    weighted /= np.maximum(say, 1e-300)[:, :, None]
    lanes = [weighted[:, :, 0]]
    if result.has_variances:
        if shared_past:
            evidence /= np.maximum(shares, 1e-300)
        lanes.append(1 / (1 + evidence))
    if result.is_averaged:
        lanes.append(weighted[:, :, 1] * result.steps)
    rows = np.arange(span.start, span.stop, dtype=np.int32)
    result.cells.write_rows(rows, np.stack(lanes, axis=2))
