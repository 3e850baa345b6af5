"""Joins late labels to the events that wait for them."""

import logging
import math
import time
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

import msgspec

from stream_perceptron._core.trainer import Trainer
from stream_perceptron._errors import BadEvent

from ._source import Batch, Source

log = logging.getLogger("stream_perceptron")

MAX_WAITING_BYTES = 256 * 2**20
MAX_ID = 1000
FUTURE = 86400  # seconds; one record dated later would otherwise stop the clock for good


@dataclass(frozen=True, kw_only=True)
class LateLabels:
    """How labels that come after their events are joined, by the source's `id` field.

    Parameters
    ----------
    source
        Where they come from, besides records in the same stream that hold just an id and a label.
    timeout
        Seconds that an event waits.
    default
        The label of an event that timed out; None drops it. With one, events are learned in order.
    max_waiting
        How many events may wait. Past this, the oldest times out early.

    """

    source: Source | None = None
    timeout: float = 600.0
    default: Any = None
    max_waiting: int = 200_000

    def __post_init__(self) -> None:
        if not self.timeout > 0 or self.max_waiting < 1:
            raise ValueError("timeout and max_waiting must be above 0")

    @property
    def _slack(self) -> float:
        """How far one lane may run ahead in time. Without a label source, longer batches win."""
        return 0 if self.source else self.timeout / 100


class Waiting(msgspec.Struct, array_like=True, gc=False):
    since: float
    partition: int
    event: bytes = b""  # as JSON, a fifth of the size of a dict
    weight: Any = None
    answer: Any = None
    probabilities: dict[str, float] = {}
    label: Any = None

    @property
    def size(self) -> int:
        """Roughly, in bytes."""
        return len(self.event) + 50 * len(self.probabilities)


class Joiner:
    """Time is the latest record's, and runs with the wall clock only while nothing comes."""

    def __init__(self, trainer: Trainer, settings: LateLabels) -> None:
        self.trainer, self.settings = trainer, settings
        self.in_order = settings.default is not None
        trainer.check(settings.default, None)
        self.batch: Batch | None = None
        self.ticked = time.monotonic()
        self.warned = False
        self.clear()

    def clear(self) -> None:
        self.events: OrderedDict[str, Waiting] = OrderedDict()
        self.labels: OrderedDict[str, Waiting] = OrderedDict()  # those that came first
        self.joined: OrderedDict[str, Waiting] = OrderedDict()  # to know a duplicate by
        self.clock: float | None = None
        self.size = 0

    def take(self, id_: Any, x: dict[str, Any], y: Any, w: Any, index: int) -> None:
        """Takes the record at that index of `batch`."""
        # 7, 7.0 and "7" are one id.
        batch, key = self.batch, id_.strip() if type(id_) is str else str(id_).removesuffix(".0")
        assert batch is not None
        if len(key) > MAX_ID:
            raise BadEvent(f"the id is longer than {MAX_ID:,} characters", "limit")
        self.trainer.check(y, w)
        stamp = batch.times[index] if batch.times else time.time()
        now = self._advance(stamp)
        waiting = self.events.get(key)
        awaited = waiting is not None and waiting.label is None
        if batch.holds_labels or (y is not None and (not x or awaited)):
            if y is None:
                raise BadEvent(f"the record has no {self.trainer.label_field!r}", "label")
            # A label with no time of its own cannot be told to be stale.
            self._take_label(key, y, Waiting(math.inf if stamp is None else now, batch.partition))
        elif y is not None and not (self.in_order and waiting is None):
            self.trainer.step(id_, x, y, w)
        else:
            answer, probabilities = self.trainer.serve(id_, x, y)
            if waiting is not None or (y is None and key in self.joined):
                self._count("duplicate")
                return
            event = bytes(memoryview(msgspec.json.encode(x)))  # a copy, without the spare room
            self.events[key] = Waiting(now, batch.partition, event, w, answer, probabilities, y)
            self.size += self.events[key].size
            if (early := self.labels.pop(key, None)) is not None:
                self._take_label(key, early.label, early)
        self._release(now - self.settings.timeout)

    def _take_label(self, key: str, label: Any, entry: Waiting) -> None:
        waiting = self.events.get(key)
        if waiting is not None and waiting.label is None:
            waiting.label = label
            self._count("joined")
            if not self.in_order and not self.trainer.halted:
                self._settle(key)
        elif waiting is not None or key in self.joined or key in self.labels:
            self._count("duplicate")
        else:
            entry.label = label
            self.labels[key] = entry

    def _advance(self, stamp: float | None) -> float:
        if stamp is not None and stamp > time.time() + FUTURE:
            if not self.warned:
                self.warned = True
                log.warning("a record is dated over a day ahead; such times are not followed")
        elif stamp is not None and (self.clock is None or stamp > self.clock):
            self.clock = stamp
            self._release(stamp - self.settings.timeout)
        return self.clock or 0.0

    def tick(self, idle: bool) -> None:
        now = time.monotonic()
        if idle and self.clock is not None:
            self._advance(self.clock + now - self.ticked)
        self.ticked = now

    def finish(self) -> None:
        """No label can come any more."""
        self._release(math.inf)

    def _release(self, cutoff: float) -> None:
        most = self.settings.max_waiting
        while self.events and not self.trainer.halted:
            key = next(iter(self.events))
            oldest = self.events[key]
            if oldest.label is None:
                if oldest.since < cutoff:
                    self._count("expired")
                elif len(self.events) > most or self.size > MAX_WAITING_BYTES:
                    self._count("evicted")
                else:
                    break
            self._settle(key)
        for entries in (self.labels, self.joined):
            while entries and (
                len(entries) > most
                or next(iter(entries.values())).since < cutoff
                or cutoff == math.inf
            ):
                entries.popitem(last=False)
                if entries is self.labels:
                    self._count("unmatched")

    def _settle(self, key: str) -> None:
        waiting = self.events.pop(key)
        self.size -= waiting.size
        if waiting.label is not None:
            self.joined[key] = Waiting(self.clock or 0.0, waiting.partition)
        label = self.settings.default if waiting.label is None else waiting.label
        if label is None:
            return
        x = msgspec.json.decode(waiting.event)
        try:
            self.trainer.settle(x, label, waiting.weight, waiting.answer, waiting.probabilities)
        except BadEvent as error:  # the classes filled up while it waited
            self.trainer.tally.others[f"rejected/{error.reason}"] += 1
            log.warning("rejected the label of %.60r: %s", key, error)

    def _count(self, outcome: str) -> None:
        self.trainer.tally.others[f"late/{outcome}"] += 1

    def dump(self, partition: int | None = None) -> dict[str, Any]:
        tables = {"events": self.events, "labels": self.labels, "joined": self.joined}
        return {"clock": self.clock} | {
            name: [item for item in table.items() if partition in (None, item[1].partition)]
            for name, table in tables.items()
        }

    def restore(self, parts: list[dict[str, Any]]) -> None:
        """Takes what `dump` gave, for the whole or for each of several partitions."""
        self.clear()
        clocks = [float(part["clock"]) for part in parts if part["clock"] is not None]
        self.clock = min(clocks, default=None)
        for name in ("events", "labels", "joined"):
            items = [item for part in parts for item in part[name]]
            entries = msgspec.convert(items, list[tuple[str, Waiting]])
            if len(parts) > 1:
                entries.sort(key=lambda item: item[1].since)
            getattr(self, name).update(entries)
        self.size = sum(waiting.size for waiting in self.events.values())
