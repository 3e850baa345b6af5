"""Joins late labels to the events that wait for them."""

cimport cython
from libc.math cimport INFINITY

from stream_perceptron._core.learning.model cimport is_missing
from stream_perceptron._events.event cimport Event, ScannedEvent

import logging
import sys
import time
from collections import OrderedDict
from copy import copy

from stream_perceptron._errors import BadEvent
from stream_perceptron._state.waiting import SavedWaiting, Waiting, pack_features, unpack_features
from stream_perceptron._text import option

from .shapes import Shapes

log = logging.getLogger("stream_perceptron")

MAX_WAITING_BYTES = 256 * 2**20
FUTURE = 86400  # seconds; one record dated later would otherwise stop the clock for good
cdef Py_ssize_t MAX_ID = 1000
cdef double UNDATED = 1e300  # the time of a label that has none, and so cannot be told to be stale


cdef str key_of(id_):
    """7, 7.0 and "7" are one id."""
    cdef str key = id_.strip() if type(id_) is str else str(id_).removesuffix(".0")
    if len(key) > MAX_ID:
        raise BadEvent(f"the id is longer than {MAX_ID:,} characters", "limit")
    return key


cdef inline Py_ssize_t size_of(waiting) except -1:
    """Roughly, in bytes."""
    return len(waiting.event) + len(waiting.served or b"") + 50 * len(waiting.probabilities)


cdef inline object as_dict(features):
    return (<ScannedEvent>features).as_dict() if type(features) is ScannedEvent else features


cdef inline object oldest_in(table):
    return table[next(iter(table))]


@cython.final
cdef class Joiner:
    """Time is the latest record's, and runs with the wall clock only while nothing comes.

    Until a record carries a time, it is how long the joiner has run, so downtime does not count.
    """

    cdef object trainer, settings, transform, shapes
    cdef readonly object events, labels  # that wait for each other, oldest first
    cdef object joined  # ids that were joined or skipped lately, to know their labels by
    cdef readonly bint has_met_a_label  # in this process
    cdef set warned
    cdef bint in_order, dated
    cdef bint interrupted  # whether more may be due: after a restart, or a spent budget
    cdef double now, ticked, timeout, latest_to_follow
    cdef Py_ssize_t size, most_entries, most_bytes

    def __cinit__(self, trainer, settings, transform):
        self.trainer, self.settings, self.transform = trainer, settings, transform
        self.in_order, self.timeout = settings.default is not None, settings.timeout
        self.warned = set()
        trainer.check(settings.default, None)
        trainer.check(settings.value, None)
        self.restore([])

    def clear(self):
        self.restore([])

    # Records

    def take(self, batch, Py_ssize_t start, Py_ssize_t stop):
        """As `Trainer.take`, which it stands in for."""
        cdef Py_ssize_t index
        cdef bint holds_labels = batch.holds_labels
        trainer, events, times = self.trainer, batch.events, batch.times
        partition = batch.records.partition
        self.latest_to_follow = time.time() + FUTURE
        for index in range(start, stop):
            stamp = times[index] if times else None
            if trainer.halted:
                return index, None
            self.advance(stamp)
            if self.interrupted:  # the events that timed out have spent the budget
                return index, None
            event = events[index]
            if type(event) is not Event:
                return index, event
            try:
                self.take_record(<Event>event, stamp, partition, holds_labels)
            except BadEvent as error:
                return index, error
        return stop, None

    cdef int take_record(self, Event event, stamp, partition, bint holds_labels) except -1:
        cdef str key = key_of(event.id)
        cdef bint is_known = key in self.events or key in self.joined
        y = None if is_missing(event.label) else event.label
        if holds_labels and self.settings.value is not None:
            y = self.settings.value
        if holds_labels and y is None:
            raise BadEvent(f"the record has no {self.settings.source.settings.label!r}", "label")
        if y is not None:
            self.has_met_a_label = True
        if y is not None and (holds_labels or is_known or self.is_label(event.features)):
            self.trainer.check(y, None)
            is_undated = self.dated and holds_labels and stamp is None
            self.take_label(key, y, UNDATED if is_undated else self.now, partition)
        else:
            self.take_event(key, event, y, stamp, partition, is_known)
        if self.in_order or self.is_full():
            self.release(self.now - self.timeout)
        return 0

    cdef bint is_label(self, features) except -1:
        if not (type(features) is ScannedEvent and (<ScannedEvent>features).size):
            if not as_dict(features):
                return True
        return self.shapes.knows_events and self.shapes.is_label(as_dict(features))

    cdef int take_event(self, str key, Event event, y, stamp, partition, bint is_known) except -1:
        cdef bint is_skipped = self.trainer.skips(stamp)
        x = event.features
        if y is None or self.in_order or self.transform is not None:
            x = as_dict(x)
        if y is None and not is_skipped:
            self.shapes.note_event(x)
        if self.transform is not None:
            x = self.transform.apply(x)
        if x is None or is_skipped:
            if x is None:
                self.count("skipped")
            else:
                self.trainer.pass_over(event.id, x, y)
            if y is None and not is_known:
                self.remember(self.joined, key, Waiting(self.now, partition, is_skipped=True))
                self.take_early_label(key)
        elif y is not None and not self.in_order:
            self.trainer.step(event.id, x, y, event.weight)
        elif is_known:
            self.trainer.serve(event.id, x, None)
            self.count("late/duplicate")
            message = "the id %.60r came again with no label; such records are not learned"
            self.warn_once(message, (event.id,))
        else:
            self.events[key] = waiting = self.serve(event, x, y, stamp, partition)
            self.size += size_of(waiting)
            self.take_early_label(key)
        return 0

    cdef object serve(self, Event event, x, y, stamp, partition):
        """Predicts, and gives what has to wait."""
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

    cdef int take_early_label(self, str key) except -1:
        if key in self.labels:
            early = self.labels.pop(key)
            self.take_label(key, early.label, early.since, early.partition)
        return 0

    cdef int take_label(self, str key, label, double since, partition) except -1:
        waiting, joined = self.events.get(key), self.joined.get(key)
        if joined is not None and joined.is_skipped:
            joined.is_skipped = False  # a second label is a duplicate
            self.count("late/joined")
        elif waiting is not None and waiting.label is None:
            waiting.label = label
            self.count("late/joined")
            self.remember(self.joined, key, Waiting(self.now, waiting.partition))
            if not self.in_order:
                self.settle(key)
        elif waiting is not None or joined is not None or key in self.labels:
            self.count("late/duplicate")
        else:
            self.remember(self.labels, key, Waiting(since, partition, label=label))
        return 0

    cdef int remember(self, table, str key, entry) except -1:
        table[key] = entry
        while len(table) > self.most_entries:
            self.forget_oldest(table)
        return 0

    cdef int forget_oldest(self, table) except -1:
        del table[next(iter(table))]
        if table is self.labels:
            self.count("late/unmatched")
        return 0

    # Time

    cdef int advance(self, stamp) except -1:
        if stamp is not None and (<double>stamp > self.now or not self.dated):
            self.follow(stamp)
        elif not self.interrupted:
            return 0
        return self.release(self.now - self.timeout)

    cdef int follow(self, double stamp) except -1:
        if stamp > self.latest_to_follow:
            self.warn_once("a record is dated over a day ahead; such times are not followed", ())
            return 0
        if not self.dated:
            for entry in (*self.events.values(), *self.joined.values()):
                entry.since = stamp
            for entry in self.labels.values():
                entry.since = UNDATED
        self.now, self.dated = stamp, True
        return 0

    def tick(self, bint idle):
        cdef double ticked = time.monotonic()
        cdef bint follows_the_wall_clock = idle or not self.dated
        if follows_the_wall_clock:
            self.now += ticked - self.ticked
        if follows_the_wall_clock or self.interrupted:
            self.release(self.now - self.timeout)
        self.ticked = ticked

    def finish(self):
        """No label can come any more."""
        self.release(INFINITY)

    cdef bint is_full(self) except -1:
        return len(self.events) > self.most_entries or self.size > self.most_bytes

    cdef int release(self, double cutoff) except -1:
        """Settles the events that are due, oldest first, and forgets what is as old."""
        while self.events and not self.trainer.halted:
            key = next(iter(self.events))
            oldest = self.events[key]
            if oldest.label is None:
                if <double>oldest.since < cutoff:
                    self.count("late/expired")
                elif self.is_full():
                    self.count("late/evicted")
                    self.warn_once(
                        "too many events wait for labels, so the oldest time out early: raise %s",
                        (option("max_waiting"),),
                    )
                else:
                    break
            self.settle(key)
        self.interrupted = self.trainer.halted
        while self.labels and <double>oldest_in(self.labels).since < cutoff:
            self.forget_oldest(self.labels)
        while self.joined and <double>oldest_in(self.joined).since < cutoff:
            self.forget_oldest(self.joined)
        return 0

    cdef int settle(self, str key) except -1:
        waiting = self.events.pop(key)
        self.size -= size_of(waiting)
        if self.trainer.skips(waiting.time):  # it came before the range was given
            return self.count("skipped")
        label = self.settings.default if waiting.label is None else waiting.label
        if label is None:
            return 0
        try:
            x = unpack_features(waiting.event)
            self.trainer.settle(
                x, label, waiting.weight, waiting.answer, waiting.probabilities, waiting.served
            )
        except BadEvent as error:  # mostly, the classes filled up while it waited
            self.count(f"rejected/{error.reason}")
            self.warn_once("rejected the label of %.60r: %s", (key, error))
        return 0

    cdef int count(self, str name) except -1:
        self.trainer.tally.others[name] += 1
        return 0

    cdef int warn_once(self, str message, tuple arguments) except -1:
        if message not in self.warned:
            self.warned.add(message)
            log.warning(message, *arguments)
        return 0

    # Checkpoints

    def dump(self):
        tables = [list(table.items()) for table in (self.events, self.labels, self.joined)]
        return SavedWaiting(self.now, self.dated, *tables, self.shapes.dump())

    def restore(self, list parts not None, shards=1):
        """Takes what `dump` gave, for the whole or for each of several partitions."""
        # In a group the limits are for each partition, or a takeover would evict events.
        self.most_entries = int(min(self.settings.max_waiting * shards, sys.maxsize))
        self.most_bytes = MAX_WAITING_BYTES * shards
        self.dated = any([part.dated for part in parts])
        self.now = min([part.now for part in parts if part.dated == self.dated], default=0.0)
        self.ticked, self.interrupted = time.monotonic(), True
        self.events = merged([part.events for part in parts])
        self.labels = merged([part.labels for part in parts])
        self.joined = merged([part.joined for part in parts])
        self.size = sum([size_of(waiting) for waiting in self.events.values()])
        self.shapes = Shapes([part.shapes for part in parts])


cdef object merged(list tables):
    entries = [(key, copy(entry)) for table in tables for key, entry in table]
    if len(tables) > 1:
        entries.sort(key=lambda item: item[1].since)
    return OrderedDict(entries)
