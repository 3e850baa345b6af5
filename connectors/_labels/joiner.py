"""Joins late labels to the events that wait for them."""

import logging
import math
import time
from collections import OrderedDict
from copy import copy
from typing import Any

import msgspec

from stream_perceptron._core.scoring.trainer import Trainer, is_missing_label
from stream_perceptron._errors import BadEvent
from stream_perceptron._events.event import Event
from stream_perceptron._state.waiting import SavedWaiting, Waiting
from stream_perceptron.connectors._batch import EventBatch

from .settings import LateLabels

log = logging.getLogger("stream_perceptron")

MAX_WAITING_BYTES = 256 * 2**20
MAX_ID = 1000
FUTURE = 86400  # seconds; one record dated later would otherwise stop the clock for good
UNDATED = 1e300  # the time of a label that has none, and so cannot be told to be stale


class Joiner:
    """Time is the latest record's, and runs with the wall clock only while nothing comes.

    Until a record carries a time, it is how long the joiner has run, so downtime does not count.
    """

    def __init__(self, trainer: Trainer, settings: LateLabels, label_field: str | None) -> None:
        self.trainer, self.settings, self.label_field = trainer, settings, label_field
        self.shards = 1  # in a group the limits are for each, or a takeover would evict events
        self.in_order = settings.default is not None
        trainer.check(settings.default, None)
        self.warned: set[str] = set()
        self.clear()

    def clear(self) -> None:
        self.events: OrderedDict[str, Waiting] = OrderedDict()
        self.labels: OrderedDict[str, Waiting] = OrderedDict()  # those that came first
        self.joined: OrderedDict[str, Waiting] = OrderedDict()  # to know a duplicate by
        self.size = 0
        self.now, self.dated, self.ticked = 0.0, False, time.monotonic()
        self.interrupted = True  # whether the budget may have cut the last release short

    def take(self, batch: EventBatch, start: int, stop: int) -> tuple[int, BadEvent | None]:
        """As `Trainer.take`, which it stands in for."""
        trainer, events, times = self.trainer, batch.events, batch.times
        for index in range(start, stop):
            stamp = times[index] if times else None
            # First, since the events that time out may spend the budget.
            if not trainer.halted:
                self._advance(stamp)
            if trainer.halted:
                return index, None
            event = events[index]
            if not isinstance(event, Event):
                return index, event
            try:
                self._take_record(event, stamp, batch)
            except BadEvent as error:
                return index, error
        return stop, None

    def _advance(self, stamp: float | None) -> None:
        if stamp is not None and (stamp > self.now or not self.dated):
            self._follow(stamp)
        elif not self.interrupted:
            return
        self._release(self.now - self.settings.timeout)

    def _follow(self, stamp: float) -> None:
        if stamp > time.time() + FUTURE:
            self._warn_once("a record is dated over a day ahead; such times are not followed")
            return
        if not self.dated:
            for entry in (*self.events.values(), *self.joined.values()):
                entry.since = stamp
            for entry in self.labels.values():
                entry.since = UNDATED
        self.now, self.dated = stamp, True

    def _take_record(self, event: Event, stamp: float | None, batch: EventBatch) -> None:
        id_, x, w, partition = event.id, event.features, event.weight, batch.records.partition
        y = None if is_missing_label(event.label) else event.label
        # 7, 7.0 and "7" are one id.
        key = id_.strip() if type(id_) is str else str(id_).removesuffix(".0")
        if len(key) > MAX_ID:
            raise BadEvent(f"the id is longer than {MAX_ID:,} characters", "limit")
        waiting = self.events.get(key)
        is_known = waiting is not None or key in self.joined
        if batch.holds_labels or (y is not None and (is_known or not x)):
            if y is None:
                raise BadEvent(f"the record has no {self.label_field!r}", "label")
            self.trainer.check(y, None)
            undated = self.dated and batch.holds_labels and stamp is None
            self._take_label(key, y, UNDATED if undated else self.now, partition)
        elif y is not None and not self.in_order:
            self.trainer.step(id_, x, y, w)
            return
        elif is_known:
            self.trainer.serve(id_, x, None)
            self._count("duplicate")
            message = "the id %.60r came again with no %r; such records are not learned"
            self._warn_once(message, id_, self.label_field)
        else:
            self._take_event(key, id_, x, y, w, partition)
        if self.in_order or self._is_full():
            self._release(self.now - self.settings.timeout)

    def _take_event(self, key: str, id_: Any, x: Any, y: Any, w: Any, partition: int) -> None:
        self.trainer.check(y, w)
        try:
            event = bytes(memoryview(msgspec.json.encode(x)))  # a copy, without the spare room
        except RecursionError:
            raise BadEvent("the event is nested too deep", "limit") from None
        answer, probabilities = self.trainer.serve(id_, x, y)
        self.events[key] = entry = Waiting(self.now, partition, event, w, answer, probabilities, y)
        self.size += entry.size
        if (early := self.labels.pop(key, None)) is not None:
            self._take_label(key, early.label, early.since, early.partition)

    def _take_label(self, key: str, label: Any, since: float, partition: int) -> None:
        waiting = self.events.get(key)
        if waiting is not None and waiting.label is None:
            waiting.label = label
            self._count("joined")
            self._remember(self.joined, key, Waiting(self.now, waiting.partition))
            if not self.in_order:
                self._settle(key)
        elif waiting is not None or key in self.joined or key in self.labels:
            self._count("duplicate")
        else:
            self._remember(self.labels, key, Waiting(since, partition, label=label))

    def _remember(self, table: OrderedDict[str, Waiting], key: str, entry: Waiting) -> None:
        table[key] = entry
        while len(table) > self.settings.max_waiting * self.shards:
            self._forget_oldest(table)

    def _forget_oldest(self, table: OrderedDict[str, Waiting]) -> None:
        table.popitem(last=False)
        if table is self.labels:
            self._count("unmatched")

    def tick(self, idle: bool) -> None:
        now = time.monotonic()
        if idle or not self.dated:
            self.now += now - self.ticked
            self._release(self.now - self.settings.timeout)
        self.ticked = now

    def finish(self) -> None:
        """No label can come any more."""
        self._release(math.inf)

    def _is_full(self) -> bool:
        events, size = len(self.events) / self.shards, self.size / self.shards
        return events > self.settings.max_waiting or size > MAX_WAITING_BYTES

    def _release(self, cutoff: float) -> None:
        while self.events and not self.trainer.halted:
            key = next(iter(self.events))
            oldest = self.events[key]
            if oldest.label is None:
                if oldest.since < cutoff:
                    self._count("expired")
                elif self._is_full():
                    self._count("evicted")
                    self._warn_once("too many events wait for labels: the oldest time out early")
                else:
                    break
            self._settle(key)
        self.interrupted = self.trainer.halted
        for table in (self.labels, self.joined):
            while table and next(iter(table.values())).since < cutoff:
                self._forget_oldest(table)

    def _settle(self, key: str) -> None:
        waiting = self.events.pop(key)
        self.size -= waiting.size
        label = self.settings.default if waiting.label is None else waiting.label
        if label is None:
            return
        try:
            x = msgspec.json.decode(waiting.event)
            self.trainer.settle(x, label, waiting.weight, waiting.answer, waiting.probabilities)
        except (BadEvent, msgspec.DecodeError, UnicodeError, RecursionError) as error:
            # Mostly, the classes filled up while it waited.
            reason = error.reason if isinstance(error, BadEvent) else "malformed"
            self.trainer.tally.others[f"rejected/{reason}"] += 1
            self._warn_once("rejected the label of %.60r: %s", key, error)

    def _count(self, outcome: str) -> None:
        self.trainer.tally.others[f"late/{outcome}"] += 1

    def _warn_once(self, message: str, *arguments: Any) -> None:
        if message not in self.warned:
            self.warned.add(message)
            log.warning(message, *arguments)

    def dump(self) -> SavedWaiting:
        tables = (list(table.items()) for table in (self.events, self.labels, self.joined))
        return SavedWaiting(self.now, self.dated, *tables)

    def restore(self, parts: list[SavedWaiting], shards: int = 1) -> None:
        """Takes what `dump` gave, for the whole or for each of several partitions."""
        self.clear()
        self.shards = shards
        self.dated = any(part.dated for part in parts)
        self.now = min((part.now for part in parts if part.dated == self.dated), default=0.0)
        for name in ("events", "labels", "joined"):
            entries = [(key, copy(entry)) for part in parts for key, entry in getattr(part, name)]
            if len(parts) > 1:
                entries.sort(key=lambda item: item[1].since)
            getattr(self, name).update(entries)
        self.size = sum(waiting.size for waiting in self.events.values())
