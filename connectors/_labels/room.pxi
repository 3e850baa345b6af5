"""Where events and labels wait for each other, and what happens when they meet or time out."""

cimport cython
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from .tables cimport Table

from stream_perceptron._errors import BadEvent
from stream_perceptron._state.waiting import TABLES, Waiting
from stream_perceptron._text import option

cdef double UNDATED = 1e300  # the time of a label that has none, and so never goes stale
# Starts the key of an event whose own label is delayed. No id's key does.
cdef Py_UCS4 OWN_LABEL = " "


cdef inline bint is_key_of_an_id(str key) except -1:
    return key is not None and (not key or key[0] != OWN_LABEL)


cdef inline bint has_entry_before(Table table, double cutoff) except -1:
    cdef tuple oldest = table.oldest()
    if oldest is None:
        return False
    _, entry = oldest
    return <double>entry.since < cutoff


cdef inline object pop_oldest(Table table):
    key, _ = table.oldest()
    return table.pop(key)


cdef Py_ssize_t limit_of(each, int partitions) except -1:
    """`each` may be None or infinite."""
    if each is None or each * partitions >= PY_SSIZE_T_MAX:
        return PY_SSIZE_T_MAX
    return int(each * partitions)


@cython.final
cdef class WaitingRoom:
    """Five tables, each in the order of arrival:

    events   have been predicted and not learned yet. With a default label they are learned in
             order, so one that has its label still waits for those before it.
    assumed  have been learned as the default, and a label may still correct them.
    labels   have come before their events.
    joined   are the ids that have had a label, to know a second one by. With `relabel` they keep
             their events too.
    delayed  are the labels that a backtest holds back.
    """

    cdef object trainer, settings
    cdef Clock clock
    cdef Outcomes outcomes
    cdef Table events, assumed, labels, joined, delayed
    cdef bint has_default, relabels, assumes
    cdef double timeout, patience  # seconds; see `LateLabels`
    cdef object delay  # of each record's own label: events as an int, seconds as a float, or None
    cdef int64_t delayed_count  # of labels, in all
    cdef Py_ssize_t most_entries, most_bytes
    cdef bint is_behind  # whether more may be due: after a restart, or a spent budget

    def __cinit__(self, trainer, settings, tables, delay, Clock clock, Outcomes outcomes):
        self.trainer, self.settings, self.delay = trainer, settings, delay
        self.clock, self.outcomes = clock, outcomes
        self.events, self.assumed, self.labels, self.joined, self.delayed = map(
            tables.table, TABLES
        )
        self.has_default, self.relabels = settings.default is not None, settings.relabel
        self.assumes = settings.assume_after is not None
        self.timeout, self.patience = settings.timeout, settings.patience

    cdef Table table_with(self, str key):
        """The table that knows the event of that key, or None."""
        if self.events.get(key) is not None:
            return self.events
        if self.assumed.get(key) is not None:
            return self.assumed
        return None if self.joined.get(key) is None else self.joined

    # Events

    cdef int add_event(self, str key, waiting, y) except -1:
        """Takes an event that was just predicted, and the label that it brought, or None."""
        if waiting.is_blocked:
            self.outcomes.count("late/blocked")
        if waiting.is_let_through:
            self.outcomes.count("let_through")
        if y is not None and self.delay is not None:
            return self.delay_label(key, waiting, y)
        if y is not None:
            self.give_label(waiting, y)
        if y is None or self.has_default:
            self.events.append(key, waiting)
        else:
            self.conclude(key, waiting)
        return self.take_early_label(key)

    cdef int add_skipped_event(self, str key, marker) except -1:
        """Its id is remembered, so that its label does not count as unmatched."""
        self.remember(self.joined, key, marker)
        return self.take_early_label(key)

    cdef inline str key_for_own_label(self):
        """Not the id, since a history may have none, or the same one twice."""
        return f"{OWN_LABEL}{self.delayed_count}"

    cdef int delay_label(self, str key, waiting, y) except -1:
        """As it would be live, a blocked event gets no label, nor one that nobody asked about."""
        self.delayed_count += 1
        is_unasked = self.settings.ask is not None and not (waiting.is_asked or self.has_default)
        if not (waiting.is_blocked or is_unasked):
            self.events.append(key, waiting)
            label = Waiting(
                waiting.since, waiting.partition, label=y, id=waiting.id, version=self.delayed_count
            )
            self.delayed.append(key, label)
        return 0

    # Labels

    cdef int take_early_label(self, str key) except -1:
        if len(self.labels) and self.labels.get(key) is not None:
            self.add_label(key, self.labels.pop(key))
        return 0

    cdef bint has_had_label(self, str key, y) except -1:
        cdef Table table = self.table_with(key)
        entry = (self.labels if table is None else table).get(key)
        if entry is None or entry.label is None:
            return False
        return self.trainer.is_same_class(entry.label, y)

    cdef str add_label(self, str key, label):
        """`label` is the entry that waits if no event does. Returns the outcome."""
        cdef Table table = self.table_with(key)
        if table is None and self.labels.get(key) is None:
            self.remember(self.labels, key, label)
            return "waiting"
        if table is None:
            table = self.labels
        waiting = table.get(key)
        # An id that an older format remembers in `joined` has had a label, though it shows none.
        if waiting.label is None and (table is not self.joined or waiting.is_skipped):
            return self.take_first_label(table, key, waiting, label.label)
        return self.take_second_label(table, key, waiting, label)

    cdef str take_first_label(self, Table table, str key, waiting, y):
        self.outcomes.count("late/joined")
        self.give_label(waiting, y)
        if table is self.joined:  # the event was skipped
            table.replace(key, waiting)
            return "joined"
        if is_key_of_an_id(key) and not self.relabels:
            self.remember(self.joined, key, Waiting(self.clock.now, waiting.partition, label=y))
        if table is self.events and self.has_default:
            table.replace(key, waiting)
            return "joined"
        table.pop(key)
        assumed = waiting.scored
        self.conclude(key, waiting)
        if assumed is None or self.trainer.is_same_class(assumed.label, y):
            return "joined"
        self.outcomes.count("late/corrected")
        return "corrected"

    cdef str take_second_label(self, Table table, str key, waiting, label):
        is_same = self.trainer.is_same_class(waiting.label, label.label)
        is_only_an_id = table is self.joined and not waiting.event
        if is_same or is_only_an_id or not self.relabels:
            cause = "this id has had its label"
            if not (is_same or self.relabels):
                cause += f": {option('relabel')} would let another replace it"
                message = "%.60r got a second, different label, which is ignored without %s"
                self.outcomes.warn_once(message, (label.id, option("relabel")))
            self.outcomes.lose("duplicate", label.id, cause, {"label": label.label})
            return "duplicate"
        self.give_label(waiting, label.label)
        if table is self.joined:
            self.learn(waiting, label.label)
        table.replace(key, waiting)
        self.outcomes.count("late/corrected")
        return "corrected"

    cdef int give_label(self, waiting, y) except -1:
        waiting.label = y
        return self.tell_entities(waiting, y)

    cdef int tell_entities(self, waiting, y) except -1:
        """A label counts for the event's entities from when it is known, not from its learning."""
        if waiting.trace is not None and not self.trainer.skips(waiting.time):
            waiting.trace = self.trainer.entities.add_label(waiting.trace, y)
        return 0

    # Learning

    cdef int conclude(self, str key, waiting) except -1:
        """Learns an event that has its label and is in no table."""
        self.learn(waiting, waiting.label)
        if self.relabels and is_key_of_an_id(key):
            if self.joined.get(key) is not None:  # from a run without `relabel`
                self.joined.pop(key)
            waiting.since, waiting.event = self.clock.now, bytes(waiting.event)
            self.remember(self.joined, key, waiting)
        return 0

    cdef int learn(self, waiting, y) except -1:
        """Scores and learns the event under this label, in place of any that it had."""
        trainer = self.trainer
        if trainer.skips(waiting.time):  # the event came before the range was given
            if not waiting.is_skipped and waiting.scored is None:
                waiting.is_skipped = True
                self.outcomes.count("skipped")
            return 0
        try:
            if waiting.scored is None:
                may_be_corrected = self.assumes or self.relabels
                waiting.scored = trainer.settle(waiting, features_of(waiting), y, may_be_corrected)
            elif not trainer.is_same_class(waiting.scored.label, y):
                waiting.scored = trainer.correct(waiting, features_of(waiting), y)
        except BadEvent as error:  # mostly, the classes filled up while the event waited
            self.outcomes.reject(waiting.id, y, error)
        return 0

    # Time

    cdef inline bint may_release_at_once(self) except -1:
        """Whether a record can make something due although the clock stands still."""
        return self.has_default or self.delay is not None or self.is_full(self.events)

    cdef int release(self, double now) except -1:
        """Does all that is due by then, oldest first. At infinity, no label can come any more."""
        while self.is_delayed_label_due(now) and not self.trainer.halted:
            key, _ = self.delayed.oldest()
            self.add_label(key, self.delayed.pop(key))
        while self.is_oldest_event_due(now) and not self.trainer.halted:
            self.release_oldest_event(now)
        self.is_behind = self.trainer.halted
        if self.is_behind:
            return 0
        cdef double cutoff = now - self.timeout
        if now == INFINITY:
            cutoff = INFINITY  # the timeout may be infinite too
            self.drop_unread()
        while has_entry_before(self.assumed, cutoff):
            if not pop_oldest(self.assumed).is_blocked:
                self.outcomes.count("late/expired")
        while self.assumes and self.is_full(self.events, self.assumed) and len(self.assumed):
            self.evict(pop_oldest(self.assumed))
        while has_entry_before(self.labels, cutoff):
            self.forget_oldest(self.labels)
        while has_entry_before(self.joined, cutoff):
            self.forget_oldest(self.joined)
        return 0

    cdef int drop_unread(self) except -1:
        """At the end, what only has to be counted is not read back from the disk."""
        self.joined.clear()
        if self.settings.blocks is None:
            self.outcomes.count("late/expired", len(self.assumed))
            self.assumed.clear()
        return 0

    cdef bint is_delayed_label_due(self, double now) except -1:
        cdef tuple oldest = self.delayed.oldest()
        if oldest is None:
            return False
        if self.delay is None or now == INFINITY:
            return True
        _, label = oldest
        if type(self.delay) is float:
            return label.since + self.delay < now
        return label.version + self.delay <= self.delayed_count

    cdef bint is_oldest_event_due(self, double now) except -1:
        cdef tuple oldest = self.events.oldest()
        if oldest is None:
            return False
        key, waiting = oldest
        if waiting.label is not None or self.has_waited_enough(key, waiting, now):
            return True
        return self.is_full(self.events)

    cdef bint has_waited_enough(self, str key, waiting, double now) except -1:
        if now != INFINITY and <double>waiting.since >= now - self.patience:
            return False
        # With no default, nothing is gained by giving up a label that is sure to come.
        return self.has_default or self.delayed.get(key) is None

    cdef int release_oldest_event(self, double now) except -1:
        key, waiting = self.events.oldest()
        self.events.pop(key)
        if waiting.label is not None:
            return self.conclude(key, waiting)
        cdef bint is_evicted = not self.has_waited_enough(key, waiting, now)
        cdef bint is_assumed = self.assumes and not is_evicted
        if is_evicted:
            self.evict(waiting)
        elif not waiting.is_blocked:
            self.outcomes.count("late/assumed" if is_assumed else "late/expired")
        if self.has_default and not waiting.is_blocked:
            self.tell_entities(waiting, self.settings.default)
            self.learn(waiting, self.settings.default)
        elif self.trainer.skips(waiting.time) and not is_assumed:
            self.outcomes.count("skipped")
        if is_assumed:
            waiting.event = bytes(waiting.event)  # now, or a checkpoint would pause to pack many
            self.assumed.append(key, waiting)
        return 0

    cdef int date_all(self) except -1:
        """At the first record with a time. What came before it was timed by the wall clock."""
        cdef Table table
        for table in (self.events, self.assumed, self.joined, self.delayed, self.labels):
            for key, entry in list(table.newest()):
                entry.since = UNDATED if table is self.labels else self.clock.now
                table.replace(key, entry)
        return 0

    cdef int mend_date(self, str key) except -1:
        """Dates the key's entries now if they lie ahead, where they would hold up all behind."""
        cdef Table table
        for table in (self.events, self.joined, self.delayed, self.labels):
            entry = table.get(key)
            if entry is not None and self.clock.now < entry.since < UNDATED:
                if entry.since > self.clock.now + self.clock.harmless_step:
                    message = "%.60r is dated far ahead of its neighbours, which is ignored"
                    self.outcomes.warn_once(message, (entry.id,))
                entry.since = self.clock.now
                table.replace(key, entry)
        return 0

    # Limits

    cdef int set_limits(self, Py_ssize_t partitions) except -1:
        """A group's limits are for each partition, or a takeover would evict events."""
        entries, size = self.settings.max_waiting, self.settings.max_waiting_bytes
        self.most_entries = limit_of(entries, partitions)
        self.most_bytes = limit_of(size, partitions)
        return 0

    cdef inline bint limits_bytes(self) noexcept:
        return self.most_bytes < PY_SSIZE_T_MAX

    cdef bint is_full(self, Table table, Table other=None) except -1:
        """Whether the table, or the two together, are past a limit."""
        if self.most_entries == PY_SSIZE_T_MAX and not self.limits_bytes():
            return False
        if other is None:
            return len(table) > self.most_entries or table.nbytes > self.most_bytes
        if len(table) + len(other) > self.most_entries:
            return True
        return table.nbytes + other.nbytes > self.most_bytes

    cdef int remember(self, Table table, str key, entry) except -1:
        table.append(key, entry)
        while self.is_full(table):
            self.forget_oldest(table)
        return 0

    cdef int forget_oldest(self, Table table) except -1:
        entry = pop_oldest(table)
        if table is self.labels:
            cause = "no event with this id was waiting, or came in time"
            self.outcomes.lose("unmatched", entry.id, cause, {"label": entry.label})
        return 0

    cdef int evict(self, waiting) except -1:
        """Reports an event that was just taken out to make room."""
        has_too_many = len(self.events) + len(self.assumed) >= self.most_entries
        limit = option("max_waiting" if has_too_many else "max_waiting_bytes")
        message = "too many events wait for labels, so the oldest time out early: raise %s"
        self.outcomes.warn_once(message, (limit,))
        event = as_dict(features_of(waiting)) if self.outcomes.keeps_dead_letters else None
        cause = f"{limit} ended its wait early"
        return self.outcomes.lose("evicted", waiting.id, cause, {"event": event})
