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
from stream_perceptron._events.times import TimeRange, is_within
from stream_perceptron._events.transform import Transform
from stream_perceptron._state.waiting import SavedWaiting, Waiting, pack_features, unpack_features
from stream_perceptron._text import option
from stream_perceptron.connectors._batch import EventBatch, Skipped

from .settings import LateLabels
from .shapes import Shapes

log = logging.getLogger("stream_perceptron")

MAX_WAITING_BYTES = 256 * 2**20
MAX_ID = 1000
FUTURE = 86400  # seconds; one record dated later would otherwise stop the clock for good
UNDATED = 1e300  # the time of a label that has none, and so cannot be told to be stale


class Joiner:
    """Time is the latest record's, and runs with the wall clock only while nothing comes.

    Until a record carries a time, it is how long the joiner has run, so downtime does not count.
    """

    def __init__(
        self,
        trainer: Trainer,
        settings: LateLabels,
        transform: Transform | None,
    ) -> None:
        self.trainer, self.settings, self.transform = trainer, settings, transform
        self.skip: list[TimeRange] = []
        self.has_met_a_label = False  # in this process
        self.shards = 1  # in a group the limits are for each, or a takeover would evict events
        self.in_order = settings.default is not None
        trainer.check(settings.default, None)
        trainer.check(settings.value, None)
        self.warned: set[str] = set()
        self.clear()

    def clear(self) -> None:
        self.events: OrderedDict[str, Waiting] = OrderedDict()
        self.labels: OrderedDict[str, Waiting] = OrderedDict()  # those that came first
        self.joined: OrderedDict[str, Waiting] = OrderedDict()  # to know a duplicate by
        self.size, self.shapes = 0, Shapes([])
        self.now, self.dated, self.ticked = 0.0, False, time.monotonic()
        self.interrupted = True  # whether more may be due: after a restart, or a spent budget

    def take(
        self, batch: EventBatch, start: int, stop: int
    ) -> tuple[int, BadEvent | Skipped | None]:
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
        id_, x, partition = event.id, event.features, batch.records.partition
        y = None if is_missing_label(event.label) else event.label
        if batch.holds_labels and self.settings.value is not None:
            y = self.settings.value
        # 7, 7.0 and "7" are one id.
        key = id_.strip() if type(id_) is str else str(id_).removesuffix(".0")
        if len(key) > MAX_ID:
            raise BadEvent(f"the id is longer than {MAX_ID:,} characters", "limit")
        is_known = key in self.events or key in self.joined
        if y is not None:
            self.has_met_a_label = True
        if batch.holds_labels or (y is not None and (is_known or not x or self.shapes.is_label(x))):
            if y is None:
                field = self.settings.source and self.settings.source.settings.label
                raise BadEvent(f"the record has no {field!r}", "label")
            self.trainer.check(y, None)
            undated = self.dated and batch.holds_labels and stamp is None
            self._take_label(key, y, UNDATED if undated else self.now, partition)
        else:
            self._take_event(key, event, y, stamp, partition, is_known)
        if self.in_order or self._is_full():
            self._release(self.now - self.settings.timeout)

    def _take_event(
        self, key: str, event: Event, y: Any, stamp: float | None, partition: int, is_known: bool
    ) -> None:
        is_skipped = bool(self.skip) and is_within(stamp, self.skip)
        if y is None and not is_skipped:
            self.shapes.note_event(event.features)
        x = event.features if self.transform is None else self.transform.apply(event.features)
        if x is None or is_skipped:
            if x is not None:
                self.trainer.pass_over(event.id, x, y)
            self.trainer.tally.others["skipped"] += 1
            if y is None and not is_known:
                self._remember(self.joined, key, Waiting(self.now, partition, is_skipped=True))
                self._take_early_label(key)
        elif y is not None and not self.in_order:
            self.trainer.step(event.id, x, y, event.weight)
        elif is_known:
            self.trainer.serve(event.id, x, None)
            self._count("duplicate")
            message = "the id %.60r came again with no label; such records are not learned"
            self._warn_once(message, event.id)
        else:
            self.events[key] = entry = self._served(event, x, y, stamp, partition)
            self.size += entry.size
            self._take_early_label(key)

    def _served(self, event: Event, x: Any, y: Any, stamp: float | None, partition: int) -> Waiting:
        self.trainer.check(y, event.weight)
        try:
            packed = pack_features(x)
        except RecursionError:
            raise BadEvent("the event is nested too deep", "limit") from None
        except (TypeError, ValueError) as error:
            raise BadEvent(f"the event cannot be kept for its label: {error}") from None
        answer, probabilities = self.trainer.serve(event.id, x, y)
        served = self.trainer.served()
        return Waiting(
            self.now, partition, packed, event.weight, answer, probabilities, y, served, stamp
        )

    def _take_early_label(self, key: str) -> None:
        if (early := self.labels.pop(key, None)) is not None:
            self._take_label(key, early.label, early.since, early.partition)

    def _take_label(self, key: str, label: Any, since: float, partition: int) -> None:
        waiting = self.events.get(key)
        if (joined := self.joined.get(key)) is not None and joined.is_skipped:
            joined.is_skipped = False  # a second label is a duplicate
            self._count("joined")
        elif waiting is not None and waiting.label is None:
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
        elif self.interrupted:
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
                    self._warn_once(
                        "too many events wait for labels, so the oldest time out early: raise %s",
                        option("max_waiting"),
                    )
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
        if self.skip and is_within(waiting.time, self.skip):  # it came before the range was given
            self.trainer.tally.others["skipped"] += 1
            return
        if label is None:
            return
        try:
            x, served = unpack_features(waiting.event), waiting.served
            self.trainer.settle(
                x, label, waiting.weight, waiting.answer, waiting.probabilities, served
            )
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
        events, labels, joined = (list(t.items()) for t in (self.events, self.labels, self.joined))
        return SavedWaiting(self.now, self.dated, events, labels, joined, self.shapes.dump())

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
        self.shapes = Shapes([part.shapes for part in parts])
