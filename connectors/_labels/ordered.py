"""Merges streams by time, so that replaying a backlog joins labels as the live run did."""

import math
import time
from collections import deque
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from itertools import islice

from stream_perceptron._state.positions import Positions
from stream_perceptron.connectors._batch import EventBatch
from stream_perceptron.connectors._sources.source import Plan, Source

from .joiner import FUTURE

LABELS = "labels:"  # starts the streams of the label source
BUFFERED = 8  # batches of one stream, past which it is held
FOLLOWING = BUFFERED - 1  # records by which the time of the one before them is judged

# A record is a stray if it is ahead of all those by both so many seconds and so many times their
# span. Either pair will do.
STRAY_LEADS = ((60, 20), (900, 1))
SHORT_WAIT = 0.005  # seconds, for more records while some are here
SHARED_WAIT = 0.01  # for each of two sources, so that neither delays what the other has brought
AT_ONCE = -math.inf  # the key of a record that waits for no other stream


class Buffered:
    def __init__(self, batch: EventBatch) -> None:
        self.batch = batch

    @cached_property
    def keys(self) -> list[float]:
        """What orders each record; with no times at all, its number. One more ends the list."""
        records, times = self.batch.records, self.batch.times
        if times is None:
            numbers = map(records.id, range(len(records.values)))
            return [number if isinstance(number, int) else 0 for number in numbers] + [AT_ONCE]
        # A record from the far future would hold up its stream until all others had ended.
        latest = time.time() + FUTURE
        return [AT_ONCE if t is None or t > latest else t for t in times] + [AT_ONCE]


Queue = deque[Buffered]


class Ordered(Source):
    """The events and, if there is one, the label source."""

    def __init__(self, events: Source, labels: Source | None, slack: float) -> None:
        self.events, self.labels = events, labels
        self.sources = {"": events} | ({LABELS: labels} if labels else {})
        self.name, self.can_rewind, self.slack = events.name, events.can_rewind, slack
        self.drop_read_ahead()

    def drop_read_ahead(self) -> None:
        self.queues: dict[str, Queue] = {}
        self.can_order = False  # whether every stream that is behind has enough records here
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
        if not (self.queues and self.can_order):
            self._fetch(SHORT_WAIT if self.queues else timeout)
            behind = self.behind()
            needed = 1 + FOLLOWING if len({*behind, *self.queues}) > 1 else 1
            self.can_order = all(_has(self.queues.get(stream), needed) for stream in behind)
            if not (self.queues and self.can_order):
                self.ended = not self.queues and all(s.ended for s in self.sources.values())
                return None
        stream, stop = self._next_slice()
        batch = self.queues[stream][0].batch
        taken = replace(batch, stop=stop)
        batch.start = stop
        if stop == batch.stop:
            self.queues[stream].popleft()
            if not self.queues[stream]:
                del self.queues[stream]
        if batch.stop - stop <= FOLLOWING:
            self.can_order = False
        return taken

    def _next_slice(self) -> tuple[str, int]:
        """The stream that is furthest behind, and where in its first batch another overtakes it."""
        if len(self.queues) == 1:
            [(stream, queue)] = self.queues.items()
            return stream, queue[0].batch.stop
        (_, _, stream), (next_key, _, _), *_ = sorted(  # at equal times, events go first
            (_key_of_first(queue), queue[0].batch.holds_labels, stream)
            for stream, queue in self.queues.items()
        )
        batch, keys = self.queues[stream][0].batch, self.queues[stream][0].keys
        stop, limit = min(batch.start + 1, batch.stop), next_key + self.slack
        while stop < batch.stop and keys[stop] < limit:
            stop += 1
        return stream, stop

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
            batch = source.read(min(timeout, SHARED_WAIT) if self.labels else timeout)
            if batch is not None:
                stream = prefix + batch.records.stream
                batch.records = replace(batch.records, stream=stream)
                batch.holds_labels |= bool(prefix)
                self.queues.setdefault(stream, deque()).append(Buffered(batch))
                timeout = 0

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
    return sum(max(one.batch.stop - one.batch.start, 1) for one in queue or ()) >= records


def _key_of_first(queue: Queue) -> float:
    """A record that is dated far ahead of those after it goes at once, lest it hold them up."""
    batch, keys = queue[0].batch, queue[0].keys
    key = keys[batch.start]
    if batch.start + 1 < batch.stop and keys[batch.start + 1] >= key:
        return key
    upcoming = (one.keys[i] for one in queue for i in range(one.batch.start, one.batch.stop))
    following = [later for later in islice(upcoming, 1, 1 + FOLLOWING) if later != AT_ONCE]
    if not following:
        return key
    lead, span = key - max(following), max(following) - min(following)
    is_stray = any(lead > max(seconds, spans * span) for seconds, spans in STRAY_LEADS)
    return AT_ONCE if is_stray else key
