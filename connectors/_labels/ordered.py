"""Merges streams by time, so that replaying a backlog joins labels as the live run did."""

import math
import time
from collections import deque
from collections.abc import Collection
from dataclasses import replace
from itertools import islice

from stream_perceptron._state.positions import Positions
from stream_perceptron.connectors._batch import EventBatch
from stream_perceptron.connectors._sources.source import Plan, Source

from .joiner import FUTURE

LABELS = "labels:"  # starts the streams of the label source
BUFFERED = 8  # batches of one stream, past which it is held
FOLLOWING = BUFFERED - 1  # records by which the time of the one before them is judged

Queue = deque[tuple[EventBatch, list[float]]]  # batches, with what orders each of their records


class Ordered(Source):
    """The events and, if there is one, the label source."""

    def __init__(self, events: Source, labels: Source | None, slack: float) -> None:
        self.events, self.labels = events, labels
        self.sources = {"": events} | ({LABELS: labels} if labels else {})
        self.name, self.can_rewind, self.slack = events.name, events.can_rewind, slack
        self.drop_read_ahead()

    def drop_read_ahead(self) -> None:
        self.queues: dict[str, Queue] = {}
        self.complete = False  # whether every stream that is behind has enough records here
        self.ended = False

    def open(self, plan: Plan) -> bool:
        if self.labels is not None:
            own = {
                stream.removeprefix(LABELS): position
                for stream, position in plan.positions.items()
                if stream.startswith(LABELS)
            }
            self.labels.open(replace(plan, positions=own, needs_label=True))
            plan.positions.update({LABELS + stream: position for stream, position in own.items()})
        return self.events.open(plan)

    def rewind(self, positions: Positions, pass_number: int) -> None:
        self.events.rewind(positions, pass_number)
        self.drop_read_ahead()

    def read(self, timeout: float) -> EventBatch | None:
        if not (self.queues and self.complete):
            self._fetch(0.005 if self.queues else timeout)
            behind = self.behind()
            needed = 1 + FOLLOWING if len({*behind, *self.queues}) > 1 else 1
            self.complete = all(_has(self.queues.get(stream), needed) for stream in behind)
            if not (self.queues and self.complete):
                self.ended = not self.queues and all(s.ended for s in self.sources.values())
                return None
        # At equal times events go first.
        heads = sorted(
            (_key_of_first(queue), queue[0][0].holds_labels, stream)
            for stream, queue in self.queues.items()
        )
        stream = heads[0][2]
        limit = heads[1][0] + self.slack if len(heads) > 1 else math.inf
        batch, keys = self.queues[stream][0]
        stop = batch.stop if len(heads) == 1 else min(batch.start + 1, batch.stop)
        while stop < batch.stop and keys[stop] < limit:
            stop += 1
        taken = replace(batch, stop=stop)
        batch.start = stop
        if stop == batch.stop:
            self.queues[stream].popleft()
            if not self.queues[stream]:
                del self.queues[stream]
        if batch.stop - stop <= FOLLOWING:
            self.complete = False
        return taken

    def _fetch(self, timeout: float) -> None:
        for prefix, source in self.sources.items():
            streams = source.streams()
            full = [
                stream
                for stream in streams
                if len(self.queues.get(prefix + stream, ())) >= BUFFERED
            ]
            if (source.ended and self.labels) or (full and len(full) == len(streams)):
                continue
            source.hold(full)
            # Two live sources share the wait, and neither delays what the other has brought.
            batch = source.read(min(timeout, 0.01) if self.labels else timeout)
            if batch is not None:
                stream = prefix + batch.records.stream
                batch.records = replace(batch.records, stream=stream)
                batch.holds_labels |= bool(prefix)
                self.queues.setdefault(stream, deque()).append((batch, self._keys(batch)))
                timeout = 0

    def _keys(self, batch: EventBatch) -> list[float]:
        """What orders each record; with no times at all, its number. One more ends the list."""
        if batch.times is not None:
            # A record from the far future would hold up its stream until all others had ended.
            latest = time.time() + FUTURE
            return [-math.inf if t is None or t > latest else t for t in batch.times] + [-math.inf]
        numbers = map(batch.records.id, range(len(batch.records.values)))
        return [n if isinstance(n, int) else 0 for n in numbers] + [-math.inf]

    def behind(self) -> Collection[str]:
        return [prefix + stream for prefix, s in self.sources.items() for stream in s.behind()]

    def close(self) -> None:
        for source in self.sources.values():
            source.close()

    def ready(self) -> bool:
        return all(source.ready() for source in self.sources.values())

    def share_read(self) -> float | None:
        return self.events.share_read()

    def lag(self) -> dict[tuple[str, int], int]:
        return {key: n for source in self.sources.values() for key, n in source.lag().items()}

    def skipped(self) -> int:
        return sum(source.skipped() for source in self.sources.values())


def _has(queue: Queue | None, records: int) -> bool:
    """A batch with no records counts as one, since it too has to be handed on."""
    return sum(max(batch.stop - batch.start, 1) for batch, _ in queue or ()) >= records


def _key_of_first(queue: Queue) -> float:
    """A record that is dated far ahead of those after it goes at once, lest it hold them up."""
    batch, keys = queue[0]
    key = keys[batch.start]
    if batch.start + 1 < batch.stop and keys[batch.start + 1] >= key:
        return key
    upcoming = (k for b, keys in queue for k in keys[b.start : min(b.stop, b.start + BUFFERED)])
    following = [k for k in islice(upcoming, 1, 1 + FOLLOWING) if k > -math.inf]
    if not following:
        return key
    ahead, span = key - max(following), max(following) - min(following)
    is_stray = ahead > max(60, 20 * span) or ahead > max(900, span)
    return -math.inf if is_stray else key
