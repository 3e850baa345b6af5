"""The members' numbers by feature and class: counts add up, and weights are averaged."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from stream_perceptron._core.learning.declared import ADD, ByFeature
from stream_perceptron._core.learning.members import Member
from stream_perceptron._core.learning.tables import Cells

from .parts import Floats, Merging, Part, Rows

CELLS_AT_ONCE = 2**16
BIAS_ROW = 0


def merge_cells(members: list[Member], merging: Merging) -> None:
    """Fills the merged members' cells, which are blank."""
    fillers: list[Callable[[slice], None]] = []
    for index, member in enumerate(members):
        if member.cells is None:
            continue
        own = [part.model._members[index] for part in merging.parts]
        if member.state["cells"] == ByFeature(ADD):
            fillers.append(partial(_add_counts, member.cells, [one.cells for one in own], merging))
        else:
            sources = [Source(part, one) for part, one in zip(merging.parts, own, strict=True)]
            fillers.append(partial(_average_weights, member, sources, merging.shared_past))
    # Rows come before members, so that at the budget every member keeps the same, oldest rows.
    for span in spans(len(merging.parts[0].placement.sources), merging.classes):
        for fill in fillers:
            fill(span)


@dataclass
class Values:
    """What some rows hold, in a form that can be averaged."""

    weights: Floats  # by row, column, and then: the weight, and how far it is from its average
    precisions: Floats  # by row and column; 1 for a rule with no variances


class Source:
    """Reads one model's weights as the united model would have them."""

    def __init__(self, part: Part, member: Member) -> None:
        self.part, self.placement = part, part.placement
        self.cells, self.steps = member.cells, _steps(member)
        rows, columns, _ = self.cells.shape
        self.origins = np.arange(rows, dtype=np.int32)
        self.stretch = np.ones(rows)
        self.bias_shift = np.zeros((columns, 2 if self.cells.has_lags else 1))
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
        columns, factors = map(np.array, zip(*self.part.column_sources(classes), strict=True))
        weights = values.weights.take(columns, 1) * factors[:, None]
        return Values(weights, values.precisions.take(columns, 1)), knows_rows * (factors != 0)

    def _rescaled(self, rows: Rows) -> Values:
        values = self._read(self.origins[rows])
        if self.placement.rescaling is None:
            return values
        stretch = self.stretch[rows, None]
        values.weights *= stretch[:, :, None]
        values.weights[rows == BIAS_ROW] += self.bias_shift
        if self.cells.has_variances:
            values.precisions = np.maximum(values.precisions / np.maximum(stretch**2, 1e-50), 1)
        return values

    def _read(self, rows: Rows) -> Values:
        cells = np.empty((len(rows), *self.cells.shape[1:]))
        self.cells.read_rows(rows, cells)
        weights = cells[:, :, :1]
        if self.cells.has_lags:
            weights = np.concatenate([weights, cells[:, :, -1:] / max(self.steps, 1)], axis=2)
        if self.cells.has_variances:
            return Values(weights.copy(), 1 / np.maximum(cells[:, :, 1], 1e-250))
        return Values(weights, np.ones(cells.shape[:2]))


def spans(rows: int, columns: int) -> Iterator[slice]:
    """A table is merged in pieces, since all its cells at once might not fit in memory."""
    step = CELLS_AT_ONCE // columns
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def _steps(member: Member) -> int:
    """The events over which an averaged rule's weights are averaged."""
    return getattr(member, "steps", 0)


def _average_weights(member: Member, sources: list[Source], shared_past: bool, span: slice) -> None:
    """The mean over the models that know the feature and the class; the surer counts for more."""
    result = member.cells
    size, columns = span.stop - span.start, result.shape[1]
    weighted = np.zeros((size, columns, 2 if result.has_lags else 1))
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
    if result.has_lags:
        lanes.append(weighted[:, :, 1] * _steps(member))
    rows = np.arange(span.start, span.stop, dtype=np.int32)
    result.write_rows(rows, np.stack(lanes, axis=2))


def _add_counts(result: Cells, counts: list[Cells], merging: Merging, span: slice) -> None:
    placed = []
    for part, cells in zip(merging.parts, counts, strict=True):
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
        placed.append(part.by_united_class(united.T, merging.classes).T)
    total = np.ascontiguousarray(merging.total(placed))
    result.write_rows(np.arange(span.start, span.stop, dtype=np.int32), total[:, :, None])
