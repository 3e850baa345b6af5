"""Joins late labels to their events. This file tells the two apart, and predicts the events."""

cimport cython
from libc.math cimport INFINITY

from stream_perceptron._core.learning.model cimport is_missing
from stream_perceptron._events.event cimport Event, ScannedEvent, event_at

from .tables cimport Table

import itertools
import time

from stream_perceptron._core.scoring import id_as_text, marks_of
from stream_perceptron._errors import BadEvent
from stream_perceptron._predictor import MAX_UNSEEN
from stream_perceptron._state.waiting import TABLES, SavedWaiting, Waiting, pooled
from stream_perceptron._text import option

from .settings import outcome_names
from .shapes import Shapes
from .tables import MemoryTables

include "clock.pxi"
include "outcomes.pxi"
include "packing.pxi"
include "room.pxi"

__all__ = ["FUTURE", "Joiner"]

FUTURE = 86400  # seconds past the wall clock, from which a record's time is never followed
cdef Py_ssize_t LONGEST_ID = 1000
cdef Py_ssize_t MOST_SEARCHED = 50_000  # waiting events, for those to review
cdef Py_ssize_t ENOUGH_EVENTS = 100  # to warn of an option by
cdef double NEARLY_ALL = 0.9


cdef str key_of(id_):
    cdef str key = str(id_) if type(id_) is int else id_as_text(id_)
    if len(key) > LONGEST_ID:
        raise BadEvent(f"the id is longer than {LONGEST_ID:,} characters", "limit")
    return key


@cython.final
cdef class Joiner:
    """Stands in for the `Trainer`, where labels come late or a backtest delays them."""

    cdef object trainer, settings, transform, shapes, tables
    cdef WaitingRoom room
    cdef Clock clock
    cdef Outcomes counted
    cdef ScannedEvent usual_event  # one whose shape `shapes` has seen repeat, or None
    cdef bint changes_features  # by a transform or by entities, which need a dict
    cdef double last_tick  # by the monotonic clock
    cdef double latest_to_follow  # of the records' times
    cdef public list answers  # for the inbox: `take` appends one for each record. Otherwise None
    cdef readonly bint has_met_a_label  # in this process

    def __cinit__(self, trainer, settings, transform, tables=None, delay=None):
        self.trainer, self.settings, self.transform = trainer, settings, transform
        self.tables = MemoryTables() if tables is None else tables
        shortest_wait = settings.patience
        self.clock = Clock(min(shortest_wait, delay) if type(delay) is float else shortest_wait)
        self.counted = Outcomes(trainer.tally)
        self.room = WaitingRoom(trainer, settings, self.tables, delay, self.clock, self.counted)
        for label in (settings.default, settings.value):
            trainer.check_label(label)
        trainer.select(settings.blocks, settings.let_through, settings.ask, self.room.has_default)
        self.clear()

    # Records

    def take(self, batch, Py_ssize_t start, Py_ssize_t stop):
        """As `Trainer.take`."""
        cdef Py_ssize_t index
        cdef bint holds_labels = batch.holds_labels
        cdef str key
        events, times, partition = batch.events, batch.times, batch.records.partition
        self.latest_to_follow = time.time() + FUTURE
        self.changes_features = self.transform is not None or self.trainer.entities is not None
        for index in range(start, stop):
            if self.trainer.halted:
                return index, None
            stamp = times[index] if times else None
            event = event_at(events, index)
            try:
                key = self.key_for(event, holds_labels) if type(event) is Event else None
            except BadEvent as error:
                key, event = None, error
            self.advance_to(stamp, key)
            if self.room.is_behind:  # the events that timed out have spent the budget
                return index, None
            if type(event) is not Event:
                return index, event
            id_ = batch.records.id(index) if (<Event>event).id is None else (<Event>event).id
            try:
                outcome = None
                if holds_labels or not self.is_retry(key, <Event>event):
                    outcome = self.take_record(key, id_, event, stamp, partition, holds_labels)
            except BadEvent as error:
                return index, error
            if self.answers is not None:
                self.answers.append(self.answer(key, id_, outcome))
        self.check_blocking()
        self.check_labels_are_late()
        return stop, None

    cdef str key_for(self, Event event, bint holds_labels):
        """None for a record that no label can name."""
        cdef str key = None if event.id is None else key_of(event.id)
        if self.room.delay is None or holds_labels or is_missing(event.label) or event.is_update:
            return key
        if key is not None and (self.knows(key) or self.has_shape_of_label(event.features)):
            return key
        return self.room.key_for_own_label()

    cdef inline bint knows(self, str key) except -1:
        return self.room.table_with(key) is not None

    cdef bint is_retry(self, str key, Event event) except -1:
        """In the inbox, a known event is a retry unless it now brings the label that it lacked."""
        cdef Table table = None if self.answers is None else self.room.table_with(key)
        if table is None:
            return False
        return is_missing(event.label) or table.get(key).label is not None

    cdef bint has_shape_of_label(self, features) except -1:
        if not (type(features) is ScannedEvent and (<ScannedEvent>features).size):
            if not as_dict(features):
                return True
        if self.answers is not None:  # the inbox's labels have their own route, so do not guess
            return False
        return self.shapes.knows_events and self.shapes.is_label(as_dict(features))

    cdef str take_record(self, str key, id_, Event event, stamp, partition, bint holds_labels):
        """Returns the outcome if the record is a label, and otherwise None."""
        cdef str outcome = None
        y = self.label_in(event, holds_labels)
        self.has_met_a_label |= y is not None
        cdef bint has_id = is_key_of_an_id(key)
        cdef bint is_update = has_id and event.is_update
        cdef bint is_known = has_id and self.knows(key)
        if is_update and (y is None or self.room.has_had_label(key, y)):
            self.counted.count("skipped")
        elif y is not None and has_id and (
            holds_labels or is_known or is_update or self.has_shape_of_label(event.features)
        ):
            self.trainer.check_label(y)
            is_undated = self.clock.is_dated and holds_labels and stamp is None
            since = UNDATED if is_undated else self.arrival(stamp)
            outcome = self.room.add_label(key, Waiting(since, partition, label=y, id=id_))
        else:
            self.take_event(key, id_, event, y, stamp, partition, is_known)
        if self.room.may_release_at_once():
            self.room.release(self.clock.now)
        return outcome

    cdef object label_in(self, Event event, bint holds_labels):
        if holds_labels and self.settings.value is not None:
            return self.settings.value
        if not is_missing(event.label):
            return event.label
        if holds_labels:
            source = self.settings.source
            field = "label" if source is None else source.settings.label
            raise BadEvent(f"the record has no {field!r}", "label")
        return None

    cdef int take_event(self, str key, id_, Event event, y, stamp, partition,
                        bint is_known) except -1:
        trainer, room = self.trainer, self.room
        cdef bint is_skipped = trainer.skips(stamp)
        cdef bint waits = y is None or room.has_default or room.relabels or room.delay is not None
        x = features = event.features
        if y is None and key is not None and not is_skipped:
            self.note_shape(features)
        if self.changes_features:
            features = as_dict(features)
            if self.transform is not None:
                features = self.transform.apply(features)
            x = None if features is None else trainer.described(features, stamp)
        if x is None or is_skipped:
            if x is None:
                self.counted.count("skipped")
            else:
                trainer.pass_over(id_, x, y)
            if key is not None and (y is None or room.relabels) and not is_known:
                marker = Waiting(self.arrival(stamp), partition, label=y, is_skipped=True, id=id_)
                room.add_skipped_event(key, marker)
        elif not waits or key is None:
            trainer.step(id_, x, y, event.weight, event.compared)
            trainer.note_entities(features, stamp, y)
        elif is_known:
            trainer.serve(id_, x, None)
            cause = "an event with this id has come before"
            self.counted.lose("duplicate", id_, cause, {"event": as_dict(x)})
            message = "the id %.60r came again with no label; such records are not learned"
            self.counted.warn_once(message, (id_,))
        else:
            waiting = self.serve(id_, event, x, y, stamp, partition)
            if self.changes_features:
                waiting.trace = trainer.note_entities(features, stamp)
            room.add_event(key, waiting, y)
        return 0

    cdef int note_shape(self, features) except -1:
        if self.answers is not None:  # see `has_shape_of_label`
            return 0
        cdef ScannedEvent scanned = features if type(features) is ScannedEvent else None
        if scanned is not None and self.usual_event is not None:
            if has_same_keys(scanned, self.usual_event):
                return 0
        has_repeated = self.shapes.note_event(as_dict(features))
        self.usual_event = scanned if has_repeated else None
        return 0

    cdef object serve(self, id_, Event event, x, y, stamp, partition):
        """Predicts, and returns the entry that waits."""
        trainer = self.trainer
        if y is not None or event.weight is not None:
            trainer.check_label(y)
            trainer.check_weight(event.weight)
        if type(x) is ScannedEvent:
            # A limit in bytes is on the packed size, which must then be known at once.
            kept = pack_scanned(x) if self.room.limits_bytes() else pack_later(x)
        elif is_plain(x):
            kept = pack_plain_features(x)
        else:  # the event must be predicted with the very features that it is learned with
            kept = pack_features(x)
            x = unpack_features(kept)
        answer, probabilities, served = trainer.serve(id_, x, y)
        label, is_skipped, version = None, False, trainer.model_version
        waiting = Waiting(  # by position, which is much the quickest
            self.arrival(stamp), partition, kept, event.weight, answer, probabilities, label,
            served, stamp, is_skipped, id_, version,
        )
        if event.compared is not None:
            waiting.compared = event.compared
        if self.answers is not None:
            waiting.unseen_fields = trainer.model._vectorizer.unseen_fields(x)[:MAX_UNSEEN]
        if trainer.selection is not None:
            choice = trainer.choice
            waiting.is_let_through, waiting.is_asked = choice.is_let_through, choice.is_asked
            if y is None or self.room.delay is not None:  # a label that comes along is always seen
                waiting.is_blocked, waiting.stands_for = choice.is_blocked, choice.stands_for
        return waiting

    cdef dict answer(self, str key, id_, str outcome):
        """A label's outcome, or the prediction that the event was first served."""
        if outcome is not None:
            return {"id": id_, "outcome": outcome}
        cdef Table table = self.room.table_with(key)
        waiting = None if table is None else table.get(key)
        if waiting is None or not waiting.event:
            return {"id": id_, "skipped": True}
        served = waiting.answer, waiting.probabilities, waiting.version
        answer = self.trainer.prediction(id_, *served)
        if waiting.is_let_through or waiting.is_asked:
            answer |= marks_of(waiting)
        answer["unseen_fields"] = waiting.unseen_fields or []
        return answer

    cdef int check_blocking(self) except -1:
        blocks = self.settings.blocks
        if blocks is None:
            return 0
        tally, labels = self.trainer.tally, self.trainer.labels
        # A misspelt class blocks nothing, and so the blocked events get the default label.
        if len(labels) > 1 and not any([self.trainer.is_same_class(blocks, y) for y in labels]):
            message = "%s is %.60r, which is none of the classes so far: %.300r"
            self.counted.warn_once(message, (option("blocks"), blocks, labels))
        if tally.others["late/blocked"] > max(ENOUGH_EVENTS, NEARLY_ALL * tally.events):
            message = "nearly every event is blocked, so few labels come to teach better: see %s"
            self.counted.warn_once(message, (option("let_through"),))
        return 0

    cdef int check_labels_are_late(self) except -1:
        """Where each event brings its label, none is assumed, blocked or left unasked."""
        tally = self.trainer.tally
        if self.room.delay is not None or self.answers is not None or tally.events < ENOUGH_EVENTS:
            return 0
        waited = [tally.others[f"late/{name}"] for name in ("joined", "expired", "assumed")]
        if any(waited) or tally.labelled < tally.events:
            return 0
        for name in ("assume_after", "blocks", "ask"):
            if getattr(self.settings, name) is not None:
                message = "every event brings its label, so %s changes nothing: a backtest needs %s"
                self.counted.warn_once(message, (option(name), option("label_delay")))
        return 0

    # Time

    cdef int advance_to(self, stamp, key) except -1:
        """Takes the time of the record with that key, or None, and releases what is then due."""
        cdef double before = self.clock.now
        cdef bint was_dated = self.clock.is_dated
        if stamp is not None and <double>stamp > self.latest_to_follow:
            self.counted.warn_once("a record is dated over a day ahead, which is not followed")
        elif stamp is not None:
            self.clock.follow(stamp, key)
            if not was_dated:
                self.room.date_all()
            while self.clock.misdated:
                self.room.mend_date(self.clock.misdated.pop(0))
        if self.room.is_behind or self.clock.now > before:
            self.room.release(self.clock.now)
        return 0

    cdef inline double arrival(self, stamp) except? -1:
        """When a record counts as having come. The clock may not have followed its time yet."""
        if stamp is None or <double>stamp > self.latest_to_follow:
            return self.clock.now
        return max(self.clock.now, <double>stamp)

    def tick(self, bint idle):
        cdef double tick = time.monotonic()
        cdef bint follows_the_wall_clock = idle or not self.clock.is_dated
        if follows_the_wall_clock:
            self.clock.now += tick - self.last_tick
        if follows_the_wall_clock or self.room.is_behind:
            self.room.release(self.clock.now)
        self.last_tick = tick

    @property
    def now(self):
        return self.clock.now if self.clock.is_dated else None

    def catch_up(self, double now):
        """Moves the clock as `tick` once did, so that a replay repeats the live run."""
        if self.clock.is_dated and now > self.clock.now:
            self.clock.now = now
            self.room.release(now)

    def finish(self):
        """No label can come any more."""
        self.room.release(INFINITY)

    # Questions

    @property
    def waiting(self):
        return len(self.room.events) + len(self.room.assumed)

    @property
    def labels(self):
        """Those that wait for their events."""
        return self.room.labels

    @property
    def outcome_names(self):
        return outcome_names(self.settings)

    @property
    def keeps_lost(self):
        return self.counted.keeps_dead_letters

    @keeps_lost.setter
    def keeps_lost(self, bint keeps):
        self.counted.keeps_dead_letters = keeps

    def hand_over_lost(self):
        """The dead letters that have gathered since the last call, if `keeps_lost`."""
        lost, self.counted.dead_letters = self.counted.dead_letters, []
        return lost

    def unlabelled(self, Py_ssize_t most):
        """(id, features) of the newest events with no label; with `ask`, of those asked about."""
        found = []
        newest = itertools.chain(self.room.events.newest(), self.room.assumed.newest())
        for _, waiting in itertools.islice(newest, MOST_SEARCHED):
            if len(found) == most:
                break
            if waiting.label is None and (waiting.is_asked or self.settings.ask is None):
                found.append((waiting.id, as_dict(features_of(waiting))))
        return found

    # Checkpoints

    def dump(self):
        entries, mark = self.tables.dump()
        selection = self.trainer.selection
        return SavedWaiting(
            now=self.clock.now,
            dated=self.clock.is_dated,
            **{name: with_packed_events(entries[name]) for name in TABLES},
            shapes=self.shapes.dump(),
            store=mark,
            pace=self.clock.dump(),
            held_back=self.room.delayed_count,
            eagerness=None if selection is None else selection.eagerness,
        )

    def clear(self):
        self.restore([])

    def restore(self, list parts not None, shards=None):
        """Takes what `dump` gave. A group gives a part for each of its `shards`, the partitions."""
        saved = pooled(parts, is_from_a_group=shards is not None)
        self.tables.restore({name: getattr(saved, name) for name in TABLES}, saved.store)
        self.clock.restore(saved)
        self.room.set_limits(shards or 1)
        self.room.delayed_count, self.room.is_behind = saved.held_back, True
        self.shapes, self.usual_event = Shapes([part.shapes for part in parts]), None
        self.last_tick = time.monotonic()
        if self.trainer.selection is not None and saved.eagerness is not None:
            self.trainer.selection.eagerness = saved.eagerness
