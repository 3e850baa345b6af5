"""The past of each entity, as sums that decay with time, and the features that they give.

An event of age t weighs exp(-t / span), and so does its label. Such sums take a fixed room however
busy an entity is, and a corrected label can be taken out of them again.
"""

cimport cython
from libc.math cimport INFINITY, exp, fabs, sqrt
from libc.stdint cimport int32_t, int64_t, uint16_t, uint64_t
from libc.string cimport memcpy, memmove, memset

from stream_perceptron._core.features.vocabulary cimport hash_name
from stream_perceptron._core.table cimport Table

import logging
import numbers

from stream_perceptron._core.features import values
from stream_perceptron._core.learning.model import class_key
from stream_perceptron._core.scoring import class_name
from stream_perceptron._errors import BadEvent
from stream_perceptron._events.event import Path, ScannedEvent
from stream_perceptron._text import option

from .names import activity_names, category_name, class_names, number_names
from .saved import TIME, SavedEntities, column_width

include "table.pxi"
include "summaries.pxi"
include "reading.pxi"
include "columns.pxi"

__all__ = ["Entities"]

log = logging.getLogger("stream_perceptron")

cdef double DAY = 86400  # the features' unit of time, since seconds would dwarf the others
DEFAULT_SPANS = (60.0, 600.0, DAY, 7 * DAY, 30 * DAY)
DEFAULT_MEMORY = 2**30  # for a model that has no limit of its own

cdef enum:
    ROWS_PER_CHECK = 64  # of the memory, since asking the model for its size takes a while
    COUNTS = 4  # the cell at which a row's counts start: after its Header
    STALE_EVENTS_TO_BELIEVE = 2

cdef double LARGEST_RATIO = 1e6
cdef double LEAST_COUNT = 1e-3, LEAST_SHARE = 1e-6  # anything less counts as nothing


# What an event's label needs in order to find its entities. Only the keys in use are handed out.
cdef struct Trace:
    double time
    int64_t label  # the code of the class that was added for the event, or NO_LABEL
    uint64_t[MAX_ENTITIES] keys


@cython.final
cdef class Entities:
    """`describe` changes nothing. Call `add_event` after it, so that no event sees itself."""

    cdef readonly list fields, spans
    cdef readonly object model  # whose roles and memory limit apply
    cdef public int partition  # of the events that are being added
    cdef readonly int64_t evicted
    cdef EventReader reader
    cdef EntityTable table
    cdef Columns columns
    cdef LabelCounts classes
    cdef object last_described  # the event, which `add_event` then need not read again
    cdef EventParts last_parts
    cdef double time  # of the last event
    cdef int span_count
    cdef int longest, recent  # the indexes of the two spans over which numbers are averaged
    cdef double[MAX_SPANS] span_seconds
    cdef list activity_names  # for each field
    cdef bint has_warned_of_order, has_warned_of_memory

    def __cinit__(self, fields, spans, model):
        self.fields, self.spans = checked_fields(fields), checked_spans(spans)
        self.model = model
        self.span_count = len(self.spans)
        self.longest, self.recent = self.span_count - 1, max(self.span_count - 2, 0)
        for number, span in enumerate(self.spans):
            self.span_seconds[number] = span
        self.activity_names = [activity_names(field, self.spans) for field in self.fields]
        self.clear()

    def __len__(self):
        return self.table.size

    @property
    def nbytes(self):
        return self.table.size * row_bytes(self.table.width)

    cdef void weigh(self, double age, double* weights) noexcept:
        """Fills `weights` with what an event of this age weighs in each span."""
        cdef int span
        for span in range(self.span_count):
            weights[span] = exp(-age / self.span_seconds[span])

    cdef inline double* label_sums(self, double* row) noexcept:
        return row + COUNTS + self.span_count

    # Features

    def describe(self, x, time):
        """A new dict: the event with its entities' features in place of the entities themselves.

        `time` is in seconds, or None for that of the last event. Raises BadEvent.
        """
        cdef EventParts event = self.reader.read(x)
        cdef double now = self.time if time is None else time, pause
        cdef double[MAX_SPANS] decay
        cdef double* row
        cdef int entity
        self.last_described, self.last_parts = x, event
        for entity in range(len(self.fields)):
            if event.keys[entity] == NO_ENTITY:
                continue
            row = self.table.find(event.keys[entity])
            if row == NULL:
                counts = self.activity_names[entity][:self.span_count]
                event.features.update(dict.fromkeys(counts, 0.0))
                continue
            pause = max(now - (<Header*>row).time, 0)
            self.weigh(pause, decay)
            self.describe_activity(event.features, entity, row, pause, decay)
            self.describe_numbers(event, entity, row)
            self.describe_categories(event, entity, row)
            self.describe_labels(event.features, entity, row, pause, decay)
        return event.features

    cdef int describe_activity(
        self, dict features, int entity, double* row, double pause, const double* decay
    ) except -1:
        cdef list names = self.activity_names[entity]
        cdef double count
        cdef int span
        for span in range(self.span_count):
            count = row[COUNTS + span] * decay[span]
            features[names[span]] = count if count >= LEAST_COUNT else 0.0
        features[names[self.span_count]] = pause / DAY
        return 0

    cdef int describe_numbers(self, EventParts event, int entity, double* row) except -1:
        cdef Column column
        cdef Usual* usual
        cdef double value
        cdef dict features = event.features
        for field, value in event.numbers.items():
            column = self.columns.numbers.get(field)
            if column is None:
                continue
            usual = <Usual*>(row + column.start)
            if usual.weight == 0:
                continue
            mean, ratio, trend, deviations = <tuple>column.names[entity]
            features[mean] = usual.mean
            if usual.mean > 0:
                features[ratio] = bounded(value / usual.mean)
                if self.span_count > 1:
                    features[trend] = bounded(usual.recent_mean / usual.mean)
            if usual.variance > 0:
                features[deviations] = bounded((value - usual.mean) / sqrt(usual.variance))
        return 0

    cdef int describe_categories(self, EventParts event, int entity, double* row) except -1:
        cdef Column column
        cdef uint16_t value
        cdef int position
        for field, value in event.categories.items():
            column = self.columns.categories.get(field)
            if column is not None and field != self.fields[entity]:
                position = position_of(<RecentValues*>(row + column.start), value)
                event.features[column.names[entity]] = float(position == REMEMBERED_VALUES)
        return 0

    cdef int describe_labels(
        self, dict features, int entity, double* row, double pause, const double* decay
    ) except -1:
        cdef const double* labelled = self.label_sums(row)
        cdef ClassPast* past
        cdef list names
        cdef double share, age
        cdef int column, span
        for column in range(self.columns.class_count):
            past = self.columns.class_past(row, column)
            names = self.classes.feature_names(past.code, entity)
            if names is None:
                continue
            for span in range(self.span_count):
                # The 1 keeps a single label from making a share of 100%, and lets old ones fade.
                share = past.sums[span] * decay[span] / (labelled[span] * decay[span] + 1)
                if share >= LEAST_SHARE:
                    features[names[span]] = share
            if names[self.longest] in features:
                age = max((<Header*>row).time + pause - past.run_start, 0)
                features[names[self.span_count]] = age / DAY
        return 0

    # Events

    def add_event(self, x, time):
        """Adds an event that `describe` has accepted. Returns its trace, for `add_label`."""
        cdef EventParts event = self.last_parts if x is self.last_described else self.reader.read(x)
        cdef Trace trace
        cdef double* row
        cdef int entity
        self.last_described = self.last_parts = None
        if time is not None:
            self.time = time
        self.add_columns("number", event.numbers, self.columns.numbers)
        self.add_columns("category", event.categories, self.columns.categories)
        trace.time, trace.label = self.time, NO_LABEL
        for entity in range(len(self.fields)):
            trace.keys[entity] = event.keys[entity]
            if event.keys[entity] == NO_ENTITY:
                continue
            row = self.table.find(event.keys[entity])
            if row == NULL:
                if self.table.size % ROWS_PER_CHECK == 0:
                    self.make_room(self.table.width)
                row = self.table.add(event.keys[entity], self.time)
            self.check_order(<Header*>row)
            self.advance(row)
            self.add_to(row, event)
        return (<char*>&trace)[:self.trace_size()]

    cdef int check_order(self, Header* header) except -1:
        """One event that is dated far ahead would otherwise freeze its entity until that date."""
        cdef double lateness = header.time - self.time
        cdef bint is_stale = lateness > self.span_seconds[self.longest]
        header.stale_events = header.stale_events + 1 if is_stale else 0
        if header.stale_events == STALE_EVENTS_TO_BELIEVE:
            header.time, header.stale_events = self.time, 0
        if lateness > self.span_seconds[0] and not self.has_warned_of_order:
            self.has_warned_of_order = True
            log.warning(
                "an event is %s seconds older than the last one of its entity, and so its features "
                "include later events: sort a history by time", f"{lateness:,.0f}",
            )
        return 0

    cdef int advance(self, double* row) except -1:
        """Decays the row to the time of the last event, unless the row's own time is later."""
        cdef Header* header = <Header*>row
        cdef double[MAX_SPANS] decay
        cdef int span, class_column
        cdef Column column
        if self.time <= header.time:
            return 0
        self.weigh(self.time - header.time, decay)
        header.time = self.time
        for span in range(self.span_count):
            row[COUNTS + span] *= decay[span]
            self.label_sums(row)[span] *= decay[span]
            for class_column in range(self.columns.class_count):
                self.columns.class_past(row, class_column).sums[span] *= decay[span]
        for column in self.columns.numbers.values():
            (<Usual*>(row + column.start)).weight *= decay[self.longest]
            (<Usual*>(row + column.start)).recent_weight *= decay[self.recent]
        return 0

    cdef int add_to(self, double* row, EventParts event) except -1:
        cdef double[MAX_SPANS] weights
        cdef int span
        cdef Column column
        (<Header*>row).partition = self.partition
        self.weigh((<Header*>row).time - self.time, weights)
        for span in range(self.span_count):
            row[COUNTS + span] += weights[span]
        for field, value in event.numbers.items():
            column = self.columns.numbers.get(field)
            if column is not None:
                usual = <Usual*>(row + column.start)
                add_number(usual, value, weights[self.longest], weights[self.recent])
        for field, value in event.categories.items():
            column = self.columns.categories.get(field)
            if column is not None:
                add_category(<RecentValues*>(row + column.start), value)
        return 0

    # Labels

    def add_label(self, bytes trace not None, label):
        """Adds an event's label, now that it is known, in place of any that the trace has.

        Returns the trace to give for a correction.
        """
        cdef Trace event
        cdef double* row
        cdef int entity
        if len(trace) != self.trace_size():
            raise BadEvent("the entities of the event that waited are damaged", "malformed")
        memcpy(&event, <char*>trace, len(trace))
        cdef KnownClass known = self.classes.class_of(label)
        cdef int64_t earlier = event.label
        if earlier in self.classes.by_code:
            self.classes.add(self.classes.by_code[earlier], -1)
        self.classes.add(known, 1)
        event.label = known.code
        if self.columns.class_count < min(len(self.classes.by_code), CLASS_COLUMNS):
            self.widen("class", "")
        for entity in range(len(self.fields)):
            row = self.table.find(event.keys[entity])  # no row has the key NO_ENTITY
            if row != NULL:
                self.relabel(row, event.time, earlier, event.label)
        return (<char*>&event)[:len(trace)]

    cdef void relabel(self, double* row, double time, int64_t earlier, int64_t label) noexcept:
        """`time` is that of the event, and `earlier` the class that the event had, or NO_LABEL."""
        cdef double[MAX_SPANS] weights
        cdef ClassPast* past
        cdef int span
        self.weigh(fabs((<Header*>row).time - time), weights)
        if earlier == NO_LABEL:
            for span in range(self.span_count):
                self.label_sums(row)[span] += weights[span]
        elif (past := self.columns.find_class(row, earlier)) != NULL:
            for span in range(self.span_count):
                past.sums[span] = max(past.sums[span] - weights[span], 0)
        past = self.columns.find_class(row, label)
        if past == NULL:
            past = self.columns.rarest_class(row, self.longest)
            past.code = label
            memset(past.sums, 0, self.span_count * sizeof(double))
        if past.sums[self.longest] < LEAST_SHARE:  # no run yet, or corrections took it all back
            past.run_start = past.run_end = time
        add_to_run(past, time, self.span_seconds[self.longest])
        for span in range(self.span_count):
            past.sums[span] += weights[span]

    cdef Py_ssize_t trace_size(self) noexcept:
        return sizeof(Trace) - (MAX_ENTITIES - len(self.fields)) * sizeof(uint64_t)

    # Memory

    cdef int add_columns(self, str kind, dict fields, dict columns) except -1:
        for field in fields:
            if len(columns) < MAX_COLUMNS and field not in columns:
                self.widen(kind, field)
        return 0

    cdef int widen(self, str kind, str field) except -1:
        cdef Py_ssize_t more = column_width(kind, self.span_count)
        self.make_room(self.table.width + more)
        self.table.widen(more)
        return self.columns.add(kind, field, self.table.width - more)

    cdef int make_room(self, Py_ssize_t width) except -1:
        """Makes sure that the limit has room for ROWS_PER_CHECK more rows of this width."""
        facts = self.model._facts() if hasattr(self.model, "_facts") else {}
        limit = facts.get("max_memory", DEFAULT_MEMORY)
        # The entities take what the model leaves, and at least a quarter.
        room = max(limit - facts.get("memory", 0), limit // 4)
        cdef Py_ssize_t most = min(int(room // row_bytes(width)), MAX_ROWS)
        if self.table.size == 0 or self.table.size + ROWS_PER_CHECK <= most:
            return 0
        # Dropping rows takes a pass over all of them, so an eighth goes at once.
        cdef Py_ssize_t count = self.table.size - max(most - most // 8 - ROWS_PER_CHECK, 0)
        self.table.drop_stalest(count)
        self.evicted += count
        if not self.has_warned_of_memory:
            self.has_warned_of_memory = True
            log.warning(
                "there is room for %s entities, so the stalest are forgotten: raise %s",
                f"{most:,}", option("max_memory"),
            )
        return 0

    # Checkpoints

    def dump(self):
        """The result shares the rows' memory, so pack it before the next event."""
        return SavedEntities(
            span_count=self.span_count,
            rows=self.table.dump(),
            columns=list(self.columns.in_order),
            classes=self.classes.dump(),
            time=self.time,
            evicted=self.evicted,
        )

    def clear(self):
        self.restore(None)

    def restore(self, saved):
        """Takes what `dump` gave, or None to forget everything. Raises ValueError or TypeError."""
        if saved is None:
            saved = SavedEntities(span_count=self.span_count)
        if saved.span_count != self.span_count:
            raise ValueError("the entities were saved with other spans")
        cdef Columns columns = Columns(self.fields, self.spans[self.recent])
        starts, width = saved.layout()
        for (kind, field), start in zip(saved.columns, starts):
            columns.add(kind, field, start)
        self.table, self.columns = EntityTable(width, saved.rows), columns
        self.classes = LabelCounts(self.fields, self.spans, saved.classes)
        self.reader = EventReader(self.fields, self.model, columns.numbers)
        self.time, self.evicted = saved.time, saved.evicted


cdef inline double bounded(double ratio) noexcept:
    return max(min(ratio, LARGEST_RATIO), -LARGEST_RATIO)


def checked_fields(fields):
    fields = list(dict.fromkeys([fields] if isinstance(fields, str) else fields))
    if not (0 < len(fields) <= MAX_ENTITIES and all([type(f) is str and f for f in fields])):
        raise ValueError(f"{option('entities')} takes the names of 1 to {<int>MAX_ENTITIES} fields")
    return fields


def checked_spans(spans):
    """In seconds, the shortest first."""
    spans = sorted({float(span) for span in (DEFAULT_SPANS if spans is None else spans)})
    if not (0 < len(spans) <= MAX_SPANS and all([0 < span < INFINITY for span in spans])):
        raise ValueError(f"{option('entity_spans')} takes 1 to {<int>MAX_SPANS} durations above 0")
    return spans
