"""The past of each entity, as sums that decay with time, and the features that they give.

An event of age t weighs exp(-t / span), and so does its label. Such sums take a fixed room however
busy an entity is, and a corrected label can be taken out of them again.
"""

cimport cython
from libc.math cimport exp, fabs, sqrt
from libc.stdint cimport int32_t, int64_t, uint16_t, uint64_t
from libc.string cimport memcpy, memmove, memset

from stream_perceptron._core.features.vocabulary cimport hash_name
from stream_perceptron._core.table cimport Table

import logging
import math

from stream_perceptron._core.features import values
from stream_perceptron._core.learning.model import class_key
from stream_perceptron._core.scoring import class_name, is_missing_label
from stream_perceptron._errors import BadEvent
from stream_perceptron._events.event import Path
from stream_perceptron._text import option

from .saved import TIME, SavedEntities, column_width

include "table.pxi"
include "summaries.pxi"

log = logging.getLogger("stream_perceptron")

DEFAULT_SPANS = (600.0, 86400.0, 7 * 86400.0, 30 * 86400.0)
DEFAULT_MEMORY = 2**30

cdef enum:
    MAX_ENTITIES = 8  # fields
    MAX_SPANS = 8
    MAX_COLUMNS = 8  # for numbers, and as many for categories
    CLASS_COLUMNS = 4
    MAX_DEPTH = 8
    ROWS_PER_CHECK = 64  # of the memory, since asking the model for its size takes a while
    NO_ENTITY = 0  # as a key
    NO_LABEL = -1
    COUNTS = 4  # where a row's counts start: after its Header

cdef double LARGEST_NUMBER = 1e100, LARGEST_RATIO = 1e6
cdef double LEAST_COUNT = 1e-3, LEAST_SHARE = 1e-6  # anything less counts as nothing
cdef double COMMON_CLASS = 0.75  # a class with this share of all labels gets no features


# What an event's label needs in order to find its entities. Only the keys in use are handed out.
cdef struct Trace:
    double time
    int64_t label  # the index of the class that was added for the event, or NO_LABEL
    uint64_t[MAX_ENTITIES] keys


@cython.final
cdef class Column:
    """Where the rows keep one field, and the names of the features for each entity field."""

    cdef Py_ssize_t start
    cdef list names

    def __cinit__(self, Py_ssize_t start, list names):
        self.start, self.names = start, names


@cython.final
cdef class EventParts:
    """What `Entities.read` finds in one event."""

    cdef dict features  # without the entities' own fields
    cdef dict numbers, categories  # by field; a category as its short hash
    cdef uint64_t[MAX_ENTITIES] keys


@cython.final
cdef class Entities:
    """`describe` changes nothing. Call `add_event` after it, so that no event sees itself."""

    cdef readonly list fields, spans
    cdef public object model  # whose roles and memory limit apply
    cdef public int partition  # of the events that are being added
    cdef readonly int64_t evicted
    cdef EntityTable table
    cdef double time  # of the last event
    cdef int span_count
    cdef int longest, recent  # the indexes of the two spans over which numbers are averaged
    cdef double[MAX_SPANS] span_seconds
    cdef list paths, count_names, gap_names
    cdef list columns  # (kind, field), in the order of the rows
    cdef dict numbers, categories  # the Column of each field
    cdef list class_columns  # where each starts: a class's index from 1, and a sum for each span
    cdef list labels, label_counts, share_names  # by class
    cdef dict class_indexes  # by class_key
    cdef int64_t label_total
    cdef dict roles  # the fields that the model was told how to read, with their roles
    cdef bint has_warned_of_order, has_warned_of_memory

    def __cinit__(self, fields, spans, model):
        self.fields, self.spans = checked_fields(fields), checked_spans(spans)
        self.model = model
        self.span_count = len(self.spans)
        self.longest, self.recent = self.span_count - 1, max(self.span_count - 2, 0)
        for number, span in enumerate(self.spans):
            self.span_seconds[number] = span
        self.paths = [Path(field) for field in self.fields]
        self.count_names = self.names_by_span("events")
        self.gap_names = [f"seconds since {field}'s last event" for field in self.fields]
        self.clear()

    def __len__(self):
        return self.table.size

    @property
    def nbytes(self):
        return self.table.size * (self.table.width * sizeof(double) + INDEX_BYTES)

    # EventParts an event

    cdef EventParts read(self, x):
        cdef EventParts event = EventParts.__new__(EventParts)
        cdef Py_ssize_t number
        event.features = x.as_dict() if hasattr(x, "as_dict") else dict(x)
        event.numbers, event.categories = {}, {}
        for number, field in enumerate(self.fields):
            if field not in event.features and "." in field:
                event.features = with_own_dicts(event.features, MAX_DEPTH)  # `take` changes them
            value = self.paths[number].take(event.features, None)
            if isinstance(value, (dict, list, tuple, set)):
                raise BadEvent(f"the entity {field!r} is {value!r:.40}, not one value")
            event.keys[number] = NO_ENTITY
            if not is_missing_label(value):
                event.keys[number] = hash_of(value, number) or 1
                if len(self.fields) > 1:  # each entity is a category to the others
                    event.categories[field] = short_hash(event.keys[number])
                if self.roles.get(field) == "categorical":
                    event.features[field] = value
        self.read_fields(event, event.features, "", MAX_DEPTH)
        return event

    cdef int read_fields(self, EventParts event, dict fields, str prefix, int depth) except -1:
        for key, value in fields.items():
            field = f"{prefix}{key}"
            role = self.roles.get(field)
            if role not in (None, "categorical", "numeric") or field in self.fields:
                continue
            if type(value) is dict:
                if depth > 0:
                    self.read_fields(event, value, field + ".", depth - 1)
                continue
            if type(value) not in (float, int, str, bool):
                value = values.simplify(value, field)
            if type(value) is str and (role == "numeric" or field in self.numbers):
                value = values.read_number(value)
            if type(value) in (float, int) and role != "categorical":
                if -LARGEST_NUMBER < value < LARGEST_NUMBER:  # which NaN is not
                    event.numbers[field] = value
            elif type(value) in (float, int, str, bool) and not is_missing_label(value):
                event.categories[field] = short_hash(hash_of(value, 0))
        return 0

    # Features

    def describe(self, x, time):
        """A new dict: the event with its entities' features in place of the entities themselves.

        `time` is in seconds, or None for that of the last event. Raises BadEvent.
        """
        cdef EventParts event = self.read(x)
        cdef double now = self.time if time is None else time
        cdef double[MAX_SPANS] decay
        cdef double* row
        cdef int entity
        for entity in range(len(self.fields)):
            if event.keys[entity] == NO_ENTITY:
                continue
            row = self.table.find(event.keys[entity])
            if row == NULL:
                event.features.update(dict.fromkeys(self.count_names[entity], 0.0))
                continue
            self.weigh(max(now - (<Header*>row).time, 0), decay)
            self.describe_activity(event.features, entity, row, now, decay)
            self.describe_numbers(event, entity, row)
            self.describe_categories(event, entity, row)
            self.describe_labels(event.features, entity, row, decay)
        return event.features

    cdef void weigh(self, double age, double* weights) noexcept:
        """Fills `weights` with what an event of this age weighs in each span."""
        cdef int span
        for span in range(self.span_count):
            weights[span] = exp(-age / self.span_seconds[span])

    cdef int describe_activity(
        self, dict features, int entity, double* row, double now, double* decay
    ) except -1:
        cdef list names = self.count_names[entity]
        cdef double count
        cdef int span
        for span in range(self.span_count):
            count = row[COUNTS + span] * decay[span]
            features[names[span]] = count if count >= LEAST_COUNT else 0.0
        features[self.gap_names[entity]] = max(now - (<Header*>row).time, 0)
        return 0

    cdef int describe_numbers(self, EventParts event, int entity, double* row) except -1:
        cdef Column column
        cdef Usual* usual
        cdef double value
        cdef dict features = event.features
        for field, value in event.numbers.items():
            column = self.numbers.get(field)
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
        for field, value in event.categories.items():
            column = self.categories.get(field)
            if column is not None and field != self.fields[entity]:
                is_new = position_of(<Met*>(row + column.start), value) == REMEMBERED_VALUES
                event.features[column.names[entity]] = 1.0 if is_new else 0.0
        return 0

    cdef int describe_labels(
        self, dict features, int entity, double* row, double* decay
    ) except -1:
        cdef double* labelled = row + COUNTS + self.span_count
        cdef Py_ssize_t start, index
        cdef double share
        cdef int span
        for start in self.class_columns:
            index = <Py_ssize_t>row[start] - 1
            if not 0 <= index < len(self.labels):
                continue
            if self.label_counts[index] > COMMON_CLASS * self.label_total:
                continue
            names = self.share_names[index][entity]
            for span in range(self.span_count):
                # The 1 keeps a single label from making a share of 100%, and lets old ones fade.
                share = row[start + 1 + span] * decay[span] / (labelled[span] * decay[span] + 1)
                if share >= LEAST_SHARE:
                    features[names[span]] = share
        return 0

    # Remembering

    def add_event(self, x, time):
        """Adds an event that `describe` has accepted. Returns its trace, for `add_label`."""
        cdef EventParts event = self.read(x)
        cdef Trace trace
        cdef double* row
        cdef int entity
        if time is not None:
            self.time = time
        self.add_columns("number", event.numbers, self.numbers)
        self.add_columns("category", event.categories, self.categories)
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
            self.add_to(row, event)
        return (<char*>&trace)[:self.trace_size()]

    cdef int add_to(self, double* row, EventParts event) except -1:
        cdef double[MAX_SPANS] weights
        cdef int span
        cdef Column column
        self.advance(row)
        (<Header*>row).partition = self.partition
        self.weigh((<Header*>row).time - self.time, weights)
        for span in range(self.span_count):
            row[COUNTS + span] += weights[span]
        for field, value in event.numbers.items():
            column = self.numbers.get(field)
            if column is not None:
                usual = <Usual*>(row + column.start)
                add_number(usual, value, weights[self.longest], weights[self.recent])
        for field, value in event.categories.items():
            column = self.categories.get(field)
            if column is not None:
                add_category(<Met*>(row + column.start), value)
        return 0

    cdef int advance(self, double* row) except -1:
        """Decays the row to the time of the last event, unless the row's own time is later."""
        cdef Header* header = <Header*>row
        cdef double elapsed = self.time - header.time
        cdef int span
        cdef double[MAX_SPANS] decay
        cdef Column column
        cdef Py_ssize_t start
        cdef bint is_stale = -elapsed > self.span_seconds[self.longest]
        header.stale_events = header.stale_events + 1 if is_stale else 0
        if header.stale_events == 2:  # two in a row, so the row's own time was the wrong one
            header.time, header.stale_events = self.time, 0
        if -elapsed > self.span_seconds[0]:
            self.warn_of_order(-elapsed)
        if elapsed <= 0:
            return 0
        header.time = self.time
        self.weigh(elapsed, decay)
        for span in range(self.span_count):
            row[COUNTS + span] *= decay[span]
            row[COUNTS + self.span_count + span] *= decay[span]
            for start in self.class_columns:
                row[start + 1 + span] *= decay[span]
        for column in self.numbers.values():
            (<Usual*>(row + column.start)).weight *= decay[self.longest]
            (<Usual*>(row + column.start)).recent_weight *= decay[self.recent]
        return 0

    def add_label(self, bytes trace not None, label):
        """Adds an event's label, now that it is known, in place of any that the trace has.

        Returns the trace to give for a correction.
        """
        cdef Trace event
        cdef double[MAX_SPANS] weights
        cdef double* row
        cdef int entity
        if len(trace) != self.trace_size():
            raise BadEvent("the entities of the event that waited are damaged", "malformed")
        memcpy(&event, <char*>trace, len(trace))
        cdef int64_t earlier = event.label if 0 <= event.label < len(self.labels) else NO_LABEL
        event.label = self.class_index(label)
        self.label_counts[event.label] += 1
        if earlier == NO_LABEL:
            self.label_total += 1
        else:
            self.label_counts[earlier] = max(self.label_counts[earlier] - 1, 0)
        for entity in range(len(self.fields)):
            row = self.table.find(event.keys[entity])  # no row has the key NO_ENTITY
            if row != NULL:
                self.weigh(fabs((<Header*>row).time - event.time), weights)
                self.relabel(row, earlier, event.label, weights)
        return (<char*>&event)[:len(trace)]

    cdef int relabel(self, double* row, int64_t earlier, int64_t label, double* weights) except -1:
        cdef double* labelled = row + COUNTS + self.span_count
        cdef double* sums = NULL if earlier == NO_LABEL else self.find_class(row, earlier)
        cdef int span
        for span in range(self.span_count):
            if earlier == NO_LABEL:
                labelled[span] += weights[span]
            elif sums != NULL:
                sums[span] = max(sums[span] - weights[span], 0)
        sums = self.find_class(row, label)
        if sums == NULL:
            sums = self.replace_rarest_class(row, label)
        for span in range(self.span_count):
            sums[span] += weights[span]
        return 0

    cdef double* find_class(self, double* row, int64_t index) except? NULL:
        cdef Py_ssize_t start
        for start in self.class_columns:
            if row[start] == index + 1:
                return row + start + 1
        return NULL

    cdef double* replace_rarest_class(self, double* row, int64_t index) except NULL:
        """Gives a class the column with the least sum over the longest span."""
        cdef Py_ssize_t start, rarest = self.class_columns[0]
        for start in self.class_columns:
            if row[start + self.span_count] < row[rarest + self.span_count]:
                rarest = start
        row[rarest] = index + 1
        memset(row + rarest + 1, 0, self.span_count * sizeof(double))
        return row + rarest + 1

    cdef Py_ssize_t trace_size(self) noexcept:
        return sizeof(Trace) - (MAX_ENTITIES - len(self.fields)) * sizeof(uint64_t)

    cdef Py_ssize_t class_index(self, label) except -1:
        key = class_key(label)
        if key not in self.class_indexes:
            self.add_class(label.item() if hasattr(label, "item") else label, 0)
            if len(self.class_columns) < CLASS_COLUMNS:
                self.widen("class", "")
        return self.class_indexes[key]

    cdef int add_class(self, label, int64_t count) except -1:
        self.class_indexes[class_key(label)] = len(self.labels)
        self.labels.append(label)
        self.label_counts.append(count)
        self.label_total += count
        self.share_names.append(self.names_by_span(f"share of {class_name(label).strip()}"))
        return 0

    cdef list names_by_span(self, str what):
        spans = [span_name(span) for span in self.spans]
        return [[f"{field}'s {what} in {span}" for span in spans] for field in self.fields]

    cdef int warn_of_order(self, double lateness) except -1:
        if not self.has_warned_of_order:
            self.has_warned_of_order = True
            log.warning(
                "an event is %s seconds older than the last one of its entity, and so its features "
                "include later events: sort a history by time", f"{lateness:,.0f}",
            )
        return 0

    # Columns and memory

    cdef int add_columns(self, str kind, dict fields, dict columns) except -1:
        for field in fields:
            if len(columns) < MAX_COLUMNS and field not in columns:
                self.widen(kind, field)
        return 0

    cdef int widen(self, str kind, str field) except -1:
        cdef Py_ssize_t more = column_width(kind, self.span_count)
        self.note_column(kind, field, self.table.width)
        self.make_room(self.table.width + more)
        return self.table.widen(more)

    cdef int note_column(self, str kind, str field, Py_ssize_t start) except -1:
        self.columns.append((kind, field))
        if kind == "class":
            self.class_columns.append(start)
        elif kind == "category":
            names = [f"{field} is new to {entity}" for entity in self.fields]
            self.categories[field] = Column(start, names)
        else:
            recent_span = span_name(self.spans[self.recent])
            names = [number_names(field, entity, recent_span) for entity in self.fields]
            self.numbers[field] = Column(start, names)
        return 0

    cdef int make_room(self, Py_ssize_t width) except -1:
        """Makes sure that the limit has room for ROWS_PER_CHECK more rows of this width."""
        facts = self.model._facts() if hasattr(self.model, "_facts") else {}
        limit = facts.get("max_memory", DEFAULT_MEMORY)
        # The entities take what the model leaves, and at least a quarter.
        room = max(limit - facts.get("memory", 0), limit // 4)
        cdef Py_ssize_t most = min(int(room // (width * sizeof(double) + INDEX_BYTES)), MAX_ROWS)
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
            columns=list(self.columns),
            classes=list(zip(self.labels, self.label_counts)),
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
        self.columns, self.numbers, self.categories, self.class_columns = [], {}, {}, []
        starts, width = saved.layout()
        for (kind, field), start in zip(saved.columns, starts):
            self.note_column(kind, field, start)
        self.labels, self.label_counts, self.share_names, self.class_indexes = [], [], [], {}
        self.label_total = 0
        for label, count in saved.classes:
            self.add_class(label, count)
        self.table = EntityTable(width, saved.rows)
        self.time, self.evicted, self.roles = saved.time, saved.evicted, roles_of(self.model)


cdef dict roles_of(model):
    roles = {}
    for role in ("categorical", "numeric", "text", "datetime", "vector", "ignore"):
        fields = getattr(model, role, None) or ()
        for field in [fields] if isinstance(fields, (str, int)) else fields:
            roles[str(field).partition("=")[0] if role == "datetime" else str(field)] = role
    return roles


cdef uint64_t hash_of(value, uint64_t seed) except? 0:
    """7, 7.0, "7" and " 7" are one value, as they are one id."""
    cdef str text = value.strip() if type(value) is str else str(value).removesuffix(".0")
    cdef bytes encoded = text.encode("utf-8", "replace")
    return hash_name(encoded, len(encoded), seed)


cdef inline uint16_t short_hash(uint64_t bits) noexcept:
    return 1 + bits % 0xFFFF


cdef inline double bounded(double ratio) noexcept:
    return max(min(ratio, LARGEST_RATIO), -LARGEST_RATIO)


cdef dict with_own_dicts(dict fields, int depth):
    """A copy in which the nested dicts are copies too."""
    return {
        key: with_own_dicts(value, depth - 1) if type(value) is dict and depth > 0 else value
        for key, value in fields.items()
    }


def number_names(field, entity, recent_span):
    return (
        f"{entity}'s usual {field}",
        f"{field} / {entity}'s usual",
        f"{entity}'s {field} in {recent_span} / usual",
        f"{field} in deviations from {entity}'s usual",
    )


def span_name(double seconds):
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds % length == 0:
            return f"{seconds / length:.0f}{unit}"
    return f"{seconds:.10g}s"


def checked_fields(fields):
    fields = list(dict.fromkeys([fields] if isinstance(fields, str) else fields))
    if not (0 < len(fields) <= MAX_ENTITIES and all([type(f) is str and f for f in fields])):
        raise ValueError(f"{option('entities')} takes the names of 1 to {<int>MAX_ENTITIES} fields")
    return fields


def checked_spans(spans):
    """In seconds, the shortest first."""
    spans = sorted({float(span) for span in (DEFAULT_SPANS if spans is None else spans)})
    if not (0 < len(spans) <= MAX_SPANS and all([0 < span < math.inf for span in spans])):
        raise ValueError(f"{option('entity_spans')} takes 1 to {<int>MAX_SPANS} durations above 0")
    return spans
