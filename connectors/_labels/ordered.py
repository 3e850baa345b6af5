"""Merges lanes by time, so that replaying a backlog joins labels as the live run did."""

import datetime
import math
import time
from collections import deque
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from stream_perceptron._errors import BadEvent
from stream_perceptron.connectors._sources.source import Batch, Plan, Positions, Source

from .joiner import FUTURE

LABELS = "labels:"  # starts the lanes of the label source
BUFFERED = 8  # batches of one lane, past which it is held


class Ordered(Source):
    """The events and, if there is one, the label source. It also reads each record's time."""

    def __init__(self, events: Source, labels: Source | None, slack: float) -> None:
        self.events, self.labels = events, labels
        self.sources = {"": events} | ({LABELS: labels} if labels else {})
        self.name, self.fields, self.can_rewind = events.name, events.fields, events.can_rewind
        self.layout, self.kafka, self.slack = events.layout, events.kafka, slack
        self.forget()

    def forget(self) -> None:
        """Drops what was read ahead."""
        self.queues: dict[str, deque[tuple[Batch, list[float]]]] = {}
        self.complete = False  # whether every lane that is behind has a batch here
        self.ended = False

    def open(self, plan: Plan) -> bool:
        if self.labels is not None:
            own = {
                lane.removeprefix(LABELS): cursor
                for lane, cursor in plan.positions.items()
                if lane.startswith(LABELS)
            }
            self.labels.open(replace(plan, positions=own, needs_label=True))
            plan.positions.update({LABELS + lane: cursor for lane, cursor in own.items()})
        return self.events.open(plan)

    def rewind(self, positions: Positions, pass_number: int) -> None:
        self.events.rewind(positions, pass_number)
        self.forget()

    def read(self, timeout: float) -> Batch | None:
        if not (self.queues and self.complete):
            self._fetch(0.005 if self.queues else timeout)
            self.complete = all(lane in self.queues for lane in self.behind())
            if not (self.queues and self.complete):
                self.ended = not self.queues and all(s.ended for s in self.sources.values())
                return None
        # At equal times events go first.
        firsts = {lane: queue[0] for lane, queue in self.queues.items()}
        heads = sorted((keys[b.start], b.holds_labels, lane) for lane, (b, keys) in firsts.items())
        lane = heads[0][2]
        limit = heads[1][0] + self.slack if len(heads) > 1 else math.inf
        batch, keys = self.queues[lane][0]
        stop = min(batch.start + 1, batch.stop)
        while stop < batch.stop and keys[stop] < limit:
            stop += 1
        run = replace(batch)
        run.stop, batch.start = stop, stop
        if stop == batch.stop:
            self.queues[lane].popleft()
            if not self.queues[lane]:
                del self.queues[lane]
                self.complete = False
        return run

    def _fetch(self, timeout: float) -> None:
        for prefix, source in self.sources.items():
            lanes = source.lanes()
            full = [lane for lane in lanes if len(self.queues.get(prefix + lane, ())) >= BUFFERED]
            if (source.ended and self.labels) or (full and len(full) == len(lanes)):
                continue
            source.hold(full)
            # Two live sources share the wait, and neither delays what the other has brought.
            batch = source.read(min(timeout, 0.01) if self.labels else timeout)
            if batch is not None:
                batch.lane = prefix + batch.lane
                batch.holds_labels |= bool(prefix)
                self.queues.setdefault(batch.lane, deque()).append((batch, self._keys(batch)))
                timeout = 0

    def _keys(self, batch: Batch) -> list[float]:
        """What orders each record; with no times at all, its number. One more ends the list."""
        field = self.fields.time
        if field is not None:
            events = batch.events
            assert isinstance(events, list)  # records with times are decoded all at once
            times = list(batch.times or [None] * len(events))
            for i, event in enumerate(events):
                if type(event) is dict and event.get(field) is not None:
                    try:
                        times[i] = _seconds(event[field])
                    except (ValueError, TypeError, OverflowError):
                        events[i] = BadEvent(f"{field!r} is {event[field]!r:.40}, not a time")
            batch.times = times
        if batch.times is not None:
            # A record from the far future would hold up its lane until all others had ended.
            latest = time.time() + FUTURE
            return [-math.inf if t is None or t > latest else t for t in batch.times] + [-math.inf]
        numbers = map(batch.id, range(len(batch.records)))
        return [n if isinstance(n, int) else 0 for n in numbers] + [-math.inf]

    def behind(self) -> Collection[str]:
        return [prefix + lane for prefix, s in self.sources.items() for lane in s.behind()]

    def close(self) -> None:
        for source in self.sources.values():
            source.close()

    def ready(self) -> bool:
        return all(source.ready() for source in self.sources.values())

    def progress(self) -> float | None:
        return self.events.progress()

    def lag(self) -> dict[tuple[str, int], int]:
        return {key: n for source in self.sources.values() for key, n in source.lag().items()}

    def skipped(self) -> int:
        return sum(source.skipped() for source in self.sources.values())


def _seconds(value: Any) -> float:
    """From ISO 8601, or from seconds, milliseconds, microseconds or nanoseconds since 1970."""
    try:
        seconds = float(value)
    except ValueError:
        moment = datetime.datetime.fromisoformat(value)
        return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()
    if not abs(seconds) < 1e20:
        raise ValueError(value)
    while seconds > 1e11:
        seconds /= 1000
    return seconds
