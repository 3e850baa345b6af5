"""Joins late labels to the events that wait for them."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from stream_perceptron._core.learning.model cimport is_missing
from stream_perceptron._events.event cimport Event, ScannedEvent, event_at

from .tables cimport Table

import itertools
import logging
import sys
import time
from copy import copy

from stream_perceptron._errors import BadEvent
from stream_perceptron._state.waiting import (
    TABLES,
    SavedWaiting,
    Waiting,
    pack_features,
    unpack_features,
)
from stream_perceptron._text import option

from .settings import outcome_names
from .shapes import Shapes
from .tables import MemoryTables

include "clock.pxi"

log = logging.getLogger("stream_perceptron")

FUTURE = 86400  # seconds past the wall clock, from which a record's time is never followed
cdef Py_ssize_t MAX_ID = 1000
cdef int DEEPEST = 1000  # nesting that is looked into; a dict may hold itself
cdef Py_ssize_t MOST_SEARCHED = 50_000  # waiting events, for those to review
cdef double UNDATED = 1e300  # the time of a label that has none, and so cannot be told to be stale
cdef str HELD_BACK = " "  # starts the key of an event whose own label is delayed; no id's key does


cdef str key_of(id_):
    """7, 7.0 and "7" are one id."""
    cdef str key = id_.strip() if type(id_) is str else str(id_).removesuffix(".0")
    if len(key) > MAX_ID:
        raise BadEvent(f"the id is longer than {MAX_ID:,} characters", "limit")
    return key


cdef inline object as_dict(features):
    return (<ScannedEvent>features).as_dict() if type(features) is ScannedEvent else features


cdef bint is_plain(value, int depth) except -1:
    """Whether the value is made only of JSON's types, which are packed as they are."""
    if value is None or type(value) in (float, str, int, bool):
        return True
    if depth == DEEPEST:
        return False
    if type(value) is dict:
        for key, item in (<dict>value).items():
            if type(key) is not str or not is_plain(item, depth + 1):
                return False
        return True
    return type(value) is list and are_plain(<list>value, depth + 1)


cdef bint are_plain(list items, int depth) except -1:
    for item in items:
        if not is_plain(item, depth):
            return False
    return True


@cython.final
cdef class Joiner:
    """An event is in `events` until it is learned, and a label in `labels` until its event comes.

    `assumed` has the events that were learned under the default label and still wait for their
    own. `joined` has the ids that got a label lately, to know a second one by, and with `relabel`
    their events too. `delayed` has the labels that a backtest holds back.
    """

    cdef object trainer, settings, transform, shapes, tables
    cdef object delay  # of each record's own label: events as an int, seconds as a float, or None
    cdef readonly Table events, assumed, labels, joined, delayed
    cdef Clock clock
    cdef bint in_order, relabels, assumes
    cdef double timeout, patience  # the second is how long an event waits before it is learned
    cdef Py_ssize_t most_entries, most_bytes
    cdef int64_t held_back
    cdef bint interrupted  # whether more may be due: after a restart, or a spent budget
    cdef double ticked, latest_to_follow
    cdef set warned
    cdef list lost
    cdef public bint keeps_lost  # for `hand_over_lost`
    cdef public list outcomes  # if it is not None, (id, outcome) is appended for each label
    cdef readonly bint has_met_a_label  # in this process

    def __cinit__(self, trainer, settings, transform, tables=None, delay=None):
        self.trainer, self.settings, self.transform = trainer, settings, transform
        self.tables, self.delay = MemoryTables() if tables is None else tables, delay
        self.events, self.assumed, self.labels, self.joined, self.delayed = map(
            self.tables.table, TABLES
        )
        self.in_order, self.relabels = settings.default is not None, settings.relabel
        self.assumes = settings.assume_after is not None
        self.timeout, self.patience = settings.timeout, settings.patience
        self.clock = Clock(min(self.patience, delay) if type(delay) is float else self.patience)
        self.warned, self.lost = set(), []
        trainer.check(settings.default, None)
        trainer.check(settings.value, None)
        trainer.select(settings.blocks, settings.let_through, settings.ask, self.in_order)
        self.restore([])

    @property
    def waiting(self):
        return len(self.events) + len(self.assumed)

    @property
    def outcome_names(self):
        return outcome_names(self.settings)

    # Records

    def take(self, batch, Py_ssize_t start, Py_ssize_t stop):
        """As `Trainer.take`, which it stands in for."""
        cdef Py_ssize_t index
        cdef bint holds_labels = batch.holds_labels
        cdef str key
        trainer, events, times = self.trainer, batch.events, batch.times
        partition = batch.records.partition
        self.latest_to_follow = time.time() + FUTURE
        for index in range(start, stop):
            if trainer.halted:
                return index, None
            stamp = times[index] if times else None
            event = event_at(events, index)
            try:
                key = self.key_for(event, holds_labels) if type(event) is Event else None
            except BadEvent as error:
                key, event = None, error
            self.advance(stamp, key)
            if self.interrupted:  # the events that timed out have spent the budget
                return index, None
            if type(event) is not Event:
                return index, event
            id_ = batch.records.id(index) if (<Event>event).id is None else (<Event>event).id
            try:
                self.take_record(key, id_, <Event>event, stamp, partition, holds_labels)
            except BadEvent as error:
                return index, error
        return stop, None

    cdef str key_for(self, Event event, bint holds_labels):
        """None for a record that no label can name."""
        cdef str key = None if event.id is None else key_of(event.id)
        if self.delay is None or holds_labels or is_missing(event.label) or event.is_update:
            return key
        if key is not None and (self.table_with(key) is not None or self.is_label(event.features)):
            return key
        return f"{HELD_BACK}{self.held_back}"

    cdef int take_record(self, str key, id_, Event event, stamp, partition,
                         bint holds_labels) except -1:
        y = None if is_missing(event.label) else event.label
        if holds_labels and self.settings.value is not None:
            y = self.settings.value
        if holds_labels and y is None:
            source = self.settings.source
            field = "label" if source is None else source.settings.label
            raise BadEvent(f"the record has no {field!r}", "label")
        if y is not None:
            self.has_met_a_label = True
        cdef bint has_id = key is not None and not key.startswith(HELD_BACK)
        cdef bint is_update = has_id and event.is_update
        cdef bint is_known = has_id and self.table_with(key) is not None
        if y is None and is_update:
            self.count("skipped")
        elif y is not None and has_id and (
            holds_labels or is_known or is_update or self.is_label(event.features)
        ):
            self.trainer.check(y, None)
            is_undated = self.clock.dated and holds_labels and stamp is None
            since = UNDATED if is_undated else self.arrival(stamp)
            outcome = self.take_label(key, Waiting(since, partition, label=y, id=id_), is_update)
            if self.outcomes is not None:
                self.outcomes.append((id_, outcome))
        else:
            self.take_event(key, id_, event, y, stamp, partition, is_known)
        if self.in_order or self.delay is not None or self.is_full(self.events):
            self.release(self.clock.now)
        return 0

    cdef Table table_with(self, str key):
        """The table in which the event of that key is, or None."""
        if self.events.get(key) is not None:
            return self.events
        if self.assumed.get(key) is not None:
            return self.assumed
        return None if self.joined.get(key) is None else self.joined

    cdef bint is_label(self, features) except -1:
        if not (type(features) is ScannedEvent and (<ScannedEvent>features).size):
            if not as_dict(features):
                return True
        return self.shapes.knows_events and self.shapes.is_label(as_dict(features))

    # Events

    cdef int take_event(self, str key, id_, Event event, y, stamp, partition,
                        bint is_known) except -1:
        trainer = self.trainer
        cdef bint is_skipped = trainer.skips(stamp)
        cdef bint waits = y is None or self.in_order or self.relabels or self.delay is not None
        features = event.features
        if waits or self.transform is not None:
            features = as_dict(features)
        if y is None and key is not None and not is_skipped:
            self.shapes.note_event(features)
        if self.transform is not None:
            features = self.transform.apply(features)
        x = None if features is None else trainer.described(features, stamp)
        if x is None or is_skipped:
            if x is None:
                self.count("skipped")
            else:
                trainer.pass_over(id_, x, y)
            if key is not None and (y is None or self.relabels) and not is_known:
                marker = Waiting(self.arrival(stamp), partition, label=y, is_skipped=True, id=id_)
                self.remember(self.joined, key, marker)
                self.take_early_label(key)
        elif not waits or key is None:
            trainer.step(id_, x, y, event.weight, event.compared)
            if trainer.entities is not None:
                trace = trainer.entities.add_event(features, stamp)
                if y is not None:
                    trainer.entities.add_label(trace, y)
        elif is_known:
            trainer.serve(id_, x, None)
            self.lose("duplicate", id_, "an event with this id has come before", None, x)
            message = "the id %.60r came again with no label; such records are not learned"
            self.warn_once(message, (id_,))
        else:
            waiting = self.serve(id_, event, x, y, stamp, partition)
            if trainer.entities is not None:
                waiting.trace = trainer.entities.add_event(features, stamp)
            self.keep(key, waiting, y)
        return 0

    cdef object serve(self, id_, Event event, x, y, stamp, partition):
        """Predicts, and gives what has to wait."""
        trainer = self.trainer
        trainer.check(y, event.weight)
        cdef bint is_unchanged = is_plain(x, 0)
        try:
            packed = pack_features(x, is_unchanged)
        except RecursionError:
            raise BadEvent("the event is nested too deep", "limit") from None
        except (TypeError, ValueError) as error:
            raise BadEvent(f"the event cannot be kept for its label: {error}") from None
        if not is_unchanged:  # so that it is predicted with the very features it is learned with
            x = unpack_features(packed)
        answer, probabilities, served = trainer.serve(id_, x, y)
        waiting = Waiting(
            self.arrival(stamp), partition, packed, event.weight, answer, probabilities, None,
            served, stamp, False, id_, trainer.model_version,
        )
        waiting.compared = event.compared
        if trainer.selection is not None:
            choice = trainer.choice
            waiting.is_let_through, waiting.is_asked = choice.is_let_through, choice.is_asked
            if y is None or self.delay is not None:  # a label that comes along is always seen
                waiting.is_blocked, waiting.stands_for = choice.is_blocked, choice.stands_for
        return waiting

    cdef int keep(self, str key, waiting, y) except -1:
        """Takes an event that was just served, and the label that it brought, if any."""
        if waiting.is_blocked:
            self.count("late/blocked")
        if waiting.is_let_through:
            self.count("let_through")
        if y is not None and self.delay is not None:
            return self.hold_back(key, waiting, y)
        if y is not None:
            self.give_label(waiting, y)
        if y is None or self.in_order:
            self.events.append(key, waiting)
        else:
            self.conclude(key, waiting)
        return self.take_early_label(key)

    cdef int hold_back(self, str key, waiting, y) except -1:
        """As it would be live, a blocked event gets no label, nor one that nobody asked about."""
        self.held_back += 1
        is_unasked = self.settings.ask is not None and not (waiting.is_asked or self.in_order)
        if not (waiting.is_blocked or is_unasked):
            self.events.append(key, waiting)
            label = Waiting(
                waiting.since, waiting.partition, label=y, id=waiting.id, version=self.held_back
            )
            self.delayed.append(key, label)
        return 0

    # Labels

    cdef int take_early_label(self, str key) except -1:
        if self.labels.get(key) is not None:
            self.take_label(key, self.labels.pop(key), False)
        return 0

    cdef str take_label(self, str key, label, bint is_update):
        """`label` is the entry that would wait if no event does. Returns the outcome."""
        cdef Table table = self.table_with(key)
        if table is None and self.labels.get(key) is None:
            self.remember(self.labels, key, label)
            return "waiting"
        if table is None:
            table = self.labels
        waiting = table.get(key)
        if waiting.label is None and (table is not self.joined or waiting.is_skipped):
            return self.take_first_label(table, key, waiting, label.label)
        is_same = self.trainer.is_same_class(waiting.label, label.label)
        if is_same and is_update:
            self.count("skipped")
            return "skipped"
        if is_same or not self.relabels or (table is self.joined and not waiting.event):
            cause = "this id has had its label"
            if not (is_same or self.relabels):
                cause += f": {option('relabel')} would let another replace it"
            self.lose("duplicate", label.id, cause, label.label)
            return "duplicate"
        self.give_label(waiting, label.label)
        if table is self.joined:
            self.learn(waiting, label.label, True)
        table.replace(key, waiting)
        self.count("late/corrected")
        return "corrected"

    cdef str take_first_label(self, Table table, str key, waiting, y):
        self.count("late/joined")
        self.give_label(waiting, y)
        if table is self.joined:  # the event was skipped
            table.replace(key, waiting)
            return "joined"
        if not (self.relabels or key.startswith(HELD_BACK)):
            self.remember(self.joined, key, Waiting(self.clock.now, waiting.partition, label=y))
        if table is self.events and self.in_order:
            table.replace(key, waiting)
            return "joined"
        table.pop(key)
        cdef bint corrects = waiting.scored is not None
        corrects = corrects and not self.trainer.is_same_class(waiting.scored[0], y)
        self.conclude(key, waiting)
        if corrects:
            self.count("late/corrected")
        return "corrected" if corrects else "joined"

    cdef int give_label(self, waiting, y) except -1:
        waiting.label = y
        return self.tell_entities(waiting, y)

    cdef int tell_entities(self, waiting, y) except -1:
        """A label counts for the event's entities from when it is known, not from its learning."""
        if waiting.trace is not None and not self.trainer.skips(waiting.time):
            waiting.trace = self.trainer.entities.add_label(waiting.trace, y)
        return 0

    cdef int conclude(self, str key, waiting) except -1:
        """Learns an event that has its label and is in no table."""
        cdef bint may_change = self.relabels and not key.startswith(HELD_BACK)
        self.learn(waiting, waiting.label, may_change)
        if may_change:
            if self.joined.get(key) is not None:  # from a run without `relabel`
                self.joined.pop(key)
            waiting.since = self.clock.now
            self.remember(self.joined, key, waiting)
        return 0

    cdef int learn(self, waiting, y, bint may_be_corrected) except -1:
        """Scores and learns the event under this label, in place of any that it had."""
        trainer = self.trainer
        if trainer.skips(waiting.time):  # it came before the range was given
            if not waiting.is_skipped and waiting.scored is None:
                waiting.is_skipped = True
                self.count("skipped")
            return 0
        try:
            if waiting.scored is None:
                trainer.settle(waiting, unpack_features(waiting.event), y, may_be_corrected)
            elif not trainer.is_same_class(waiting.scored[0], y):
                trainer.correct(waiting, unpack_features(waiting.event), y)
        except BadEvent as error:  # mostly, the classes filled up while it waited
            self.count(f"rejected/{error.reason}")
            self.add_dead_letter(error.reason, waiting.id, str(error), y, None)
            self.warn_once("rejected the label of %.60r: %s", (waiting.id, error))
        return 0

    cdef int remember(self, Table table, str key, entry) except -1:
        table.append(key, entry)
        while self.is_full(table):
            self.forget_oldest(table)
        return 0

    cdef int forget_oldest(self, Table table) except -1:
        entry = table.pop(table.oldest()[0])
        if table is self.labels:
            cause = "no event with this id was waiting, or came in time"
            self.lose("unmatched", entry.id, cause, entry.label)
        return 0

    # Time

    cdef int advance(self, stamp, key) except -1:
        cdef double before = self.clock.now
        cdef bint was_dated = self.clock.dated
        if stamp is not None and <double>stamp > self.latest_to_follow:
            self.warn_once("a record is dated over a day ahead; such times are not followed", ())
        elif stamp is not None:
            self.clock.follow(stamp, key)
            if not was_dated:
                self.date_all()
            if self.clock.misdated:
                self.mend_misdated()
        if self.interrupted or self.clock.now > before:
            self.release(self.clock.now)
        return 0

    cdef inline double arrival(self, stamp) except? -1:
        """When a record counts as having come. The clock may not have followed it yet."""
        if stamp is None or <double>stamp > self.latest_to_follow:
            return self.clock.now
        return max(self.clock.now, <double>stamp)

    cdef int date_all(self) except -1:
        """At the first record with a time. What came before it was timed by the wall clock."""
        cdef Table table
        for table in (self.events, self.assumed, self.joined, self.delayed, self.labels):
            for key, entry in list(table.newest()):
                entry.since = UNDATED if table is self.labels else self.clock.now
                table.replace(key, entry)
        return 0

    cdef int mend_misdated(self) except -1:
        """An entry from the future would hold up all those behind it."""
        cdef Table table
        keys, self.clock.misdated = self.clock.misdated, []
        for key in filter(None, keys):
            for table in (self.events, self.joined, self.delayed, self.labels):
                entry = table.get(key)
                if entry is not None and self.clock.now < entry.since < UNDATED:
                    if entry.since > self.clock.now + self.clock.harmless:
                        message = "%.60r is dated far ahead of its neighbours, which is ignored"
                        self.warn_once(message, (entry.id,))
                    entry.since = self.clock.now
                    table.replace(key, entry)
        return 0

    def tick(self, bint idle):
        cdef double ticked = time.monotonic()
        cdef bint follows_the_wall_clock = idle or not self.clock.dated
        if follows_the_wall_clock:
            self.clock.now += ticked - self.ticked
        if follows_the_wall_clock or self.interrupted:
            self.release(self.clock.now)
        self.ticked = ticked

    @property
    def now(self):
        return self.clock.now if self.clock.dated else None

    def catch_up(self, double now):
        """Moves the clock as `tick` once did, so that a replay repeats the live run."""
        if self.clock.dated and now > self.clock.now:
            self.clock.now = now
            self.release(now)

    def finish(self):
        """No label can come any more."""
        self.release(INFINITY)

    cdef int release(self, double now) except -1:
        """Does all that is due by then, oldest first."""
        cdef double cutoff = INFINITY if now == INFINITY else now - self.timeout
        while self.is_delayed_label_due(now) and not self.trainer.halted:
            key = self.delayed.oldest()[0]
            self.take_label(key, self.delayed.pop(key), False)
        while not self.trainer.halted and self.release_oldest_event(now):
            pass
        self.interrupted = self.trainer.halted
        if self.interrupted:
            return 0
        while is_oldest_before(self.assumed, cutoff):
            if not self.assumed.pop(self.assumed.oldest()[0]).is_blocked:
                self.count("late/expired")
        while self.assumed.oldest() is not None and self.is_full(self.events, self.assumed):
            self.evict(self.assumed.pop(self.assumed.oldest()[0]))
        while is_oldest_before(self.labels, cutoff):
            self.forget_oldest(self.labels)
        while is_oldest_before(self.joined, cutoff):
            self.forget_oldest(self.joined)
        return 0

    cdef bint is_delayed_label_due(self, double now) except -1:
        cdef tuple oldest = self.delayed.oldest()
        if oldest is None:
            return False
        if self.delay is None or now == INFINITY:
            return True
        if type(self.delay) is float:
            return oldest[1].since + self.delay < now
        return oldest[1].version + self.delay <= self.held_back

    cdef bint release_oldest_event(self, double now) except -1:
        """Returns whether it was due."""
        cdef tuple oldest = self.events.oldest()
        if oldest is None:
            return False
        key, waiting = oldest
        if waiting.label is not None:
            self.conclude(key, self.events.pop(key))
            return True
        cdef bint is_due = now == INFINITY or <double>waiting.since < now - self.patience
        if is_due and not self.in_order and self.delayed.get(key) is not None:
            is_due = False  # nothing is gained by giving up a label that is sure to come
        if not (is_due or self.is_full(self.events)):
            return False
        self.events.pop(key)
        cdef bint still_waits = is_due and self.assumes
        if not is_due:
            self.evict(waiting)
        elif not waiting.is_blocked:
            self.count("late/assumed" if still_waits else "late/expired")
        if self.in_order and not waiting.is_blocked:
            self.tell_entities(waiting, self.settings.default)
            self.learn(waiting, self.settings.default, still_waits)
        elif self.trainer.skips(waiting.time) and not still_waits:
            self.count("skipped")
        if still_waits:
            self.assumed.append(key, waiting)
        return True

    # Limits and losses

    cdef bint is_full(self, Table table, Table other=None) except -1:
        """Whether the table, or the two together, are past a limit."""
        if other is None:
            return len(table) > self.most_entries or table.nbytes > self.most_bytes
        if len(table) + len(other) > self.most_entries:
            return True
        return table.nbytes + other.nbytes > self.most_bytes

    cdef int evict(self, waiting) except -1:
        """For an event that was just taken out."""
        is_count = len(self.events) + len(self.assumed) >= self.most_entries
        limit = option("max_waiting" if is_count else "max_waiting_bytes")
        message = "too many events wait for labels, so the oldest time out early: raise %s"
        self.warn_once(message, (limit,))
        event = unpack_features(waiting.event) if self.keeps_lost else None
        return self.lose("evicted", waiting.id, f"{limit} ended its wait early", None, event)

    cdef int lose(self, str outcome, id_, str cause, label=None, event=None) except -1:
        self.count(f"late/{outcome}")
        return self.add_dead_letter(outcome, id_, cause, label, event)

    cdef int add_dead_letter(self, str reason, id_, str cause, label, event) except -1:
        if self.keeps_lost:
            what = {"event": event} if label is None else {"label": label}
            self.lost.append({"id": id_, "reason": reason, "cause": cause, **what})
        return 0

    def hand_over_lost(self):
        """The dead letters that have gathered since the last call."""
        lost, self.lost = self.lost, []
        return lost

    cdef int count(self, str name) except -1:
        self.trainer.tally.others[name] += 1
        return 0

    cdef int warn_once(self, str message, tuple arguments) except -1:
        if message not in self.warned:
            self.warned.add(message)
            log.warning(message, *arguments)
        return 0

    # Questions

    def answer_to(self, id_):
        """The prediction that the event was served, or None if its id is not remembered."""
        key = key_of(id_)
        cdef Table table = self.table_with(key)
        if table is None:
            return None
        waiting = table.get(key)
        if not waiting.event:
            return {"id": id_, "skipped": True}
        served = waiting.answer, waiting.probabilities, waiting.version
        answer = self.trainer.prediction(id_, *served)
        marks = {"let_through": waiting.is_let_through, "ask": waiting.is_asked}
        return answer | {name: True for name, is_set in marks.items() if is_set}

    def awaits_label(self, id_):
        key = key_of(id_)
        waiting = self.events.get(key) or self.assumed.get(key)
        return waiting is not None and waiting.label is None

    def unlabelled(self, Py_ssize_t most):
        """(id, features) of the newest events with no label; with `ask`, of those asked about."""
        found = []
        newest = itertools.chain(self.events.newest(), self.assumed.newest())
        for _, waiting in itertools.islice(newest, MOST_SEARCHED):
            if len(found) == most:
                break
            if waiting.label is None and (waiting.is_asked or self.settings.ask is None):
                found.append((waiting.id, unpack_features(waiting.event)))
        return found

    # Checkpoints

    def dump(self):
        entries, mark = self.tables.dump()
        selection = self.trainer.selection
        return SavedWaiting(
            now=self.clock.now,
            dated=self.clock.dated,
            **{name: entries.get(name, []) for name in TABLES},
            shapes=self.shapes.dump(),
            store=mark,
            pace=self.clock.dump(),
            held_back=self.held_back,
            eagerness=None if selection is None else selection.eagerness,
        )

    def clear(self):
        self.restore([])

    def restore(self, list parts not None, shards=None):
        """Takes what `dump` gave. A group gives a part for each of its `shards`, the partitions."""
        # In a group the limits are for each partition, or a takeover would evict events.
        self.most_entries = limit_for(self.settings.max_waiting, shards)
        self.most_bytes = limit_for(self.settings.max_waiting_bytes, shards)
        parts = parts or [SavedWaiting(0.0, False, [], [], [])]
        dated = [part for part in parts if part.dated] or parts
        times = [part.now for part in dated]
        earliest = dated[times.index(min(times))]
        self.clock.restore(earliest.now, earliest.dated, earliest.pace)
        self.ticked, self.interrupted = time.monotonic(), True
        entries = {name: merged(parts, name, shards is not None) for name in TABLES}
        self.tables.restore(entries, earliest.store)
        self.shapes = Shapes([part.shapes for part in parts])
        self.held_back = earliest.held_back
        if self.trainer.selection is not None and earliest.eagerness is not None:
            self.trainer.selection.eagerness = earliest.eagerness


cdef inline bint is_oldest_before(Table table, double cutoff) except -1:
    cdef tuple oldest = table.oldest()
    return oldest is not None and <double>oldest[1].since < cutoff


cdef Py_ssize_t limit_for(limit, shards) except -1:
    return sys.maxsize if limit is None else int(min(limit * (shards or 1), sys.maxsize))


cdef list merged(list parts, str name, bint is_from_a_group):
    entries = [(key, copy(entry)) for part in parts for key, entry in getattr(part, name)]
    for key, entry in entries:
        if entry.id is None and (entry.event or name == "labels"):  # format 2 has only the key
            entry.id = key
        if is_from_a_group and entry.scored is not None:
            # Its numbers are those of another worker's window of recent events.
            compared_number = None if entry.scored[5] is None else 0
            entry.scored = (*entry.scored[:4], 0, compared_number)
    if len(parts) > 1:
        entries.sort(key=lambda item: item[1].since)
    return entries
