# From a batch of records to its events: scanned where that can be done, and otherwise decoded.

cimport cython
from cpython.mem cimport PyMem_Malloc
from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.math cimport NAN, isnan
from libc.string cimport memcpy

from stream_perceptron._core.table cimport prefetch
from stream_perceptron._events.event cimport (
    BOOLEAN,
    ESCAPED_STRING,
    NOT_AN_ITEM,
    STRING,
    TOP,
    EventSequence,
    ScannedEvent,
    Text,
)

import contextlib
import threading

from stream_perceptron._errors import BadEvent
from stream_perceptron._events.envelopes import CHANGE_MARKS
from stream_perceptron.connectors._batch import SKIPPED

cdef extern from "pythread.h":
    int PyThread_acquire_lock_timed(PyThread_type_lock lock, long long microseconds,
                                    int interruptible) nogil

cdef enum:
    PATIENCE = 32  # after so many misses in a row, only one record in so many is tried
    LONGEST_SHORT_LABEL = 7  # bytes, which fit in a word beside their count
    PREFETCHED_LINES = 4  # ahead of the loop, since the scans are in another core's cache
    CACHE_LINE = 64  # bytes
    LEAST_BYTES = 65536  # a smaller batch is not worth a thread
    MOST_LINES = 32768  # of a batch, that the thread scans
    BYTES_A_VALUE = 4  # the fewest that usual records have
    STRIDE = 32  # lines between two of the thread's reports of progress
    LONGEST_IDLE = 10000  # µs; then the thread ends, so that nobody has to close it

cdef uint64_t GOLDEN_RATIO = 0x9E3779B97F4A7C15ULL  # in 64 bits; a product's top bits are a hash


cdef inline Py_ssize_t most_values(Py_ssize_t record_size) noexcept nogil:
    """A value and its separator take two bytes or more."""
    return record_size // 2 + 1


cdef class Scanner:
    """Reads a record's bytes into an event, with no Python object for its features.

    A scanner rejects nothing. It leaves whatever is wrong, rare or doubtful to its format's
    `decode`, which is the judge. The extractor says which fields are not features.
    """

    def __init__(self, extractor, format):
        self.part_names, self.partition = extractor.part_names, dict(format.partition)
        self.key_tree = KeyTree()
        self.labels_met = [None] * LABEL_SLOTS
        self.values, self.unescaped = Table(sizeof(ScannedValue)), Table(1)
        self.constants, self.constants_text = Table(sizeof(ScannedValue)), b""
        for name, value in self.partition.items():
            if name not in self.part_names:
                self.add_constant(name, NAN if value is None else value)

    cdef int add_constant(self, str name, value) except -1:
        self.constants.reserve(self.n_constants + 1)
        cdef ScannedValue* constant = <ScannedValue*>self.constants.data + self.n_constants
        constant.node, constant.position = self.key_tree.add(TOP, name), NOT_AN_ITEM
        if type(value) is str:
            text = value.encode()
            constant.type = ESCAPED_STRING
            constant.content.text = Text(len(self.constants_text), len(text))
            self.constants_text += text
        elif type(value) is float:
            constant.type, constant.content.number = FLOAT, value
        else:
            constant.type = BOOLEAN if type(value) is bool else INTEGER
            constant.content.whole = value
        self.n_constants += 1
        return 0

    cdef Part part_named(self, str key) except *:
        if key in CHANGE_MARKS or key in self.partition:
            return DOUBTFUL
        return <Part><int>self.part_names.index(key) if key in self.part_names else FEATURE

    cdef bint read_record(self, Scan* scan) noexcept nogil:
        """Fills an empty scan, which has room enough. False leaves the record to `decode`."""
        return False

    cpdef Event scan(self, bytes record):
        """None if the record is left to `decode`. The event's parts are not checked yet."""
        cdef Cursor start = record
        cdef Cursor end = start + len(record)
        if end > start and end[-1] == b"\n":
            end -= 1
        return self.scan_within(record, start, end)

    cdef Event scan_within(self, bytes source, Cursor start, Cursor end):
        cdef Scan scan
        if end - start <= LONGEST_RECORD and (self.misses < PATIENCE or not self.misses % PATIENCE):
            self.values.reserve(most_values(end - start))
            self.unescaped.reserve(end - start)
            begin_scan(&scan, start, end, <ScannedValue*>self.values.data, self.unescaped.data)
            if self.read_record(&scan):
                self.misses = 0
                return self.make_event(source, &scan)
        self.misses += 1
        return None

    cdef Event make_event(self, bytes source, const Scan* scan):
        """The event keeps `source`, in which the record lies, and copies the scan's own memory."""
        if not scan.is_flat:
            self.key_tree.decode = self.decode
        cdef ScannedEvent features = ScannedEvent.__new__(ScannedEvent)
        cdef Py_ssize_t n_values = scan.n_values + self.n_constants
        features.values = <ScannedValue*>PyMem_Malloc(
            n_values * sizeof(ScannedValue) + scan.n_unescaped + len(self.constants_text)
        )
        if features.values == NULL:
            raise MemoryError
        features.source, features.nodes, features.size = source, self.key_tree, n_values
        features.record, features.record_size = <const char*>scan.start, scan.end - scan.start
        features.unescaped = <char*>(features.values + n_values)
        memcpy(features.values, scan.values, scan.n_values * sizeof(ScannedValue))
        if scan.n_unescaped:
            memcpy(features.unescaped, scan.unescaped, scan.n_unescaped)
        cdef Event event = Event.__new__(Event)
        event.features, event.label = features, label_in(self, scan)
        if scan.parts_found & ~(1 << LABEL):  # even assigning None takes a measurable time
            event.weight, event.compared = part_value(scan, WEIGHT), part_value(scan, COMPARED)
            event.id, event.time = part_value(scan, ID), part_value(scan, TIME)
            if self.id_of is not None and type(event.id) is str:
                event.id = self.id_of(event.id)
        if self.partition:
            add_partition(self, scan, event)
        return event


cdef inline object label_in(Scanner scanner, const Scan* scan):
    """A label's text is remembered, since making and hashing a string costs more than comparing."""
    cdef const ScannedValue* value = &scan.parts[<int>LABEL]
    if not scan.parts_found >> LABEL & 1 or value.type != STRING:
        return typed_label(scanner, scan)
    cdef Cursor text = scan.start + value.content.text.start
    cdef uint64_t i, size = value.content.text.size, word = size
    if not 0 < size <= LONGEST_SHORT_LABEL:
        return typed_label(scanner, scan)
    for i in range(size):
        word = word << 8 | text[i]
    cdef Py_ssize_t slot = (word * GOLDEN_RATIO) >> (64 - LABEL_SLOT_BITS)
    if scanner.label_words[slot] != word:
        scanner.labels_met[slot] = typed_label(scanner, scan)
        scanner.label_words[slot] = word
    return scanner.labels_met[slot]


cdef inline object typed_label(Scanner scanner, const Scan* scan):
    label = part_value(scan, LABEL)
    return label if scanner.label_of is None or label is None else scanner.label_of[label]


cdef int add_partition(Scanner scanner, const Scan* scan, Event event) except -1:
    """Fills the room that `make_event` has left after the scan's values and after its text."""
    cdef ScannedEvent features = event.features
    cdef ScannedValue* constants = features.values + scan.n_values
    cdef const char* text = scanner.constants_text
    cdef Py_ssize_t i
    memcpy(constants, scanner.constants.data, scanner.n_constants * sizeof(ScannedValue))
    memcpy(features.unescaped + scan.n_unescaped, text, len(scanner.constants_text))
    for i in range(scanner.n_constants):
        if constants[i].type == ESCAPED_STRING:
            constants[i].content.text.start += scan.n_unescaped
    if scanner.n_constants < len(scanner.partition):  # the rest may be parts
        label_name, weight_name, id_name, time_name, compared_name = scanner.part_names
        event.label = scanner.partition.get(label_name, event.label)
        event.weight = scanner.partition.get(weight_name, event.weight)
        event.id = scanner.partition.get(id_name, event.id)
        event.time = scanner.partition.get(time_name, event.time)
        event.compared = scanner.partition.get(compared_name, event.compared)
    return 0


cdef inline void begin_scan(Scan* scan, Cursor start, Cursor end, ScannedValue* values,
                            char* unescaped) noexcept nogil:
    scan.start, scan.end, scan.values, scan.unescaped = start, end, values, unescaped
    scan.n_values = scan.n_unescaped = scan.parts_found = 0
    scan.is_flat = True


cdef inline void prefetch_values(const Scan* scan) noexcept:
    cdef size_t offset = 0
    while scan.values != NULL and offset < scan.n_values * sizeof(ScannedValue):
        prefetch(<const char*>scan.values + offset)
        offset += CACHE_LINE


cdef inline object part_value(const Scan* scan, Part part):
    cdef const ScannedValue* value = &scan.parts[<int>part]
    if not scan.parts_found >> part & 1:
        return None
    if value.type == INTEGER:
        return value.content.whole
    if value.type == FLOAT:
        return None if isnan(value.content.number) else value.content.number
    if value.type == BOOLEAN:
        return value.content.whole != 0
    cdef const char* text = <const char*>scan.start if value.type == STRING else scan.unescaped
    return PyUnicode_DecodeUTF8(text + value.content.text.start, value.content.text.size, NULL)


@cython.final
cdef class ScanAhead:
    """Scans a batch of lines on a second core, while the loop learns from the first of them.

    The loop never waits: a line that is not ready, it scans itself. So a busy second core costs no
    time, and which thread scans a line changes no result. The thread goes from batch to batch
    without the GIL, since taking the GIL would hold up the loop.
    """

    cdef Scanner scanner  # the thread's own
    cdef Lines lines
    cdef Table scans, values, unescaped
    cdef Py_ssize_t ready  # the loop's own copy of `finished`
    cdef PyThread_type_lock wake  # released to give the thread another batch
    # Both threads write these, under the lock:
    cdef cython.pymutex lock
    cdef bint has_thread, is_busy
    cdef Py_ssize_t finished  # the lines before this one are scanned, or left to the loop
    cdef Py_ssize_t wanted  # the last line that the loop came too early for

    def __cinit__(self, Scanner scanner not None):
        self.scanner = scanner
        self.scans, self.values = Table(sizeof(Scan)), Table(sizeof(ScannedValue))
        self.unescaped, self.wake = Table(1), PyThread_allocate_lock()
        if self.wake == NULL:
            raise MemoryError
        PyThread_acquire_lock(self.wake, WAIT_LOCK)

    def __dealloc__(self):
        if self.wake != NULL:
            PyThread_release_lock(self.wake)
            PyThread_free_lock(self.wake)

    def start(self, records):
        """Gives the thread these records, if they are a large chunk's lines and it is free.

        Returns the events that the thread has ready, or None if it does not take the records.
        The scans of the previous batch are dropped, so the loop scans any rest of that itself.
        """
        cdef bint is_busy, has_thread
        with self.lock:
            is_busy = self.is_busy
        if is_busy or type(records) is not Lines or len((<Lines>records).chunk) < LEAST_BYTES:
            return None
        cdef Lines lines = records
        self.lines = None
        self.scans.reserve(min(lines.count, MOST_LINES))
        # When the room runs out, the rest is left to the loop.
        self.values.reserve(len(lines.chunk) // BYTES_A_VALUE + most_values(LONGEST_RECORD))
        self.unescaped.reserve(len(lines.chunk) // 2 + LONGEST_RECORD)
        self.lines, self.ready = lines, 0
        with self.lock:
            has_thread = self.has_thread
            self.has_thread, self.is_busy, self.finished, self.wanted = True, True, 0, 0
        if has_thread:
            PyThread_release_lock(self.wake)
        else:
            # If no thread can be started, `is_busy` stays set, and the loop scans every line.
            with contextlib.suppress(RuntimeError):
                threading.Thread(target=self._work, name="scan").start()
        return EventsAhead(self, lines)

    def _work(self):
        with nogil:
            self.scan_lines()
            while self.wait_for_lines():
                self.scan_lines()

    cdef bint wait_for_lines(self) noexcept nogil:
        cdef bint is_given
        if PyThread_acquire_lock_timed(self.wake, LONGEST_IDLE, False):
            return True
        with self.lock:  # a batch may have been given just as the wait ran out
            is_given = self.has_thread = self.is_busy
        return is_given and PyThread_acquire_lock(self.wake, WAIT_LOCK)

    cdef Event event(self, object lines, Py_ssize_t index):
        """None if the line is left to the caller."""
        if lines is not self.lines:
            return None
        if index >= self.ready:
            with self.lock:
                self.ready, self.wanted = self.finished, index
        if not 0 <= index < self.ready:
            return None
        cdef Scan* scan = <Scan*>self.scans.data + index
        if index + 2 * PREFETCHED_LINES < self.ready:
            prefetch(scan + 2 * PREFETCHED_LINES)
            prefetch_values(scan + <int>PREFETCHED_LINES)
        return None if scan.values == NULL else self.scanner.make_event(self.lines.chunk, scan)

    cdef void scan_lines(self) noexcept nogil:
        cdef Cursor text = <Cursor>self.lines.data
        cdef const Py_ssize_t* starts = self.lines.starts
        cdef Scan* scan = <Scan*>self.scans.data
        cdef ScannedValue* values = <ScannedValue*>self.values.data
        cdef char* unescaped = self.unescaped.data
        cdef ScannedValue* last_values = values + self.values.capacity - most_values(LONGEST_RECORD)
        cdef char* last_unescaped = unescaped + self.unescaped.capacity - LONGEST_RECORD
        cdef bint has_room
        # `first` is never 0, so the line that begins in the chunk before is left to the loop.
        cdef Py_ssize_t i, first = STRIDE, count = min(self.lines.count, MOST_LINES)
        for i in range(count):
            if i % STRIDE == 0:
                with self.lock:
                    self.finished, first = i, self.wanted + STRIDE
            begin_scan(scan, text + starts[i], text + starts[i + 1] - 1, values, unescaped)
            has_room = values <= last_values and unescaped <= last_unescaped
            if (
                i >= first and has_room and scan.end - scan.start <= LONGEST_RECORD
                and self.scanner.read_record(scan)
            ):
                values += scan.n_values
                unescaped += scan.n_unescaped
            else:
                scan.values = NULL
            scan += 1
        with self.lock:
            self.finished, self.is_busy = count, False


@cython.final
cdef class EventsAhead(EventSequence):
    """For each line of one batch, its event if the thread has scanned it, and otherwise None."""

    cdef ScanAhead ahead
    cdef Lines lines

    def __cinit__(self, ScanAhead ahead not None, Lines lines not None):
        self.ahead, self.lines = ahead, lines

    cdef object at(self, Py_ssize_t index):
        return self.ahead.event(self.lines, index)


@cython.final
cdef class LazyEvents(EventSequence):
    """Reads a record only when its event is asked for, so that it reuses the last one's memory.

    An event comes from `ready`, else from `scanner`, else from `decode`, which may also reject it.
    `beside` gives, by index, the fields that are in a record's key and headers.
    """

    cdef object records, decode, extract, finish, beside
    cdef EventSequence ready
    cdef Scanner scanner

    def __cinit__(self, records, EventSequence ready, Scanner scanner, decode, extractor,
                  beside=None):
        self.records, self.ready, self.scanner, self.decode = records, ready, scanner, decode
        self.extract, self.beside = extractor.extract, beside
        self.finish = extractor.finish if extractor.checks_parts else None

    def __len__(self):
        return len(self.records)

    cdef object at(self, Py_ssize_t index):
        try:
            event = self.scan(index)
            if event is None:
                document = self.decode(self.records[index])
                if document is None:
                    return SKIPPED
                event = self.extract(document, None if self.beside is None else self.beside(index))
            elif self.finish is not None:
                event = self.finish(event)
        except BadEvent as error:
            return error.with_traceback(None)
        return SKIPPED if event is None else event

    def all(self):
        return [self.at(index) for index in range(len(self.records))]

    cdef Event scan(self, Py_ssize_t index):
        cdef Event event = None if self.ready is None else self.ready.at(index)
        if event is not None or self.scanner is None:
            return event
        cdef Lines lines
        if type(self.records) is Lines and 0 < index < (<Lines>self.records).count:
            lines = self.records
            return self.scanner.scan_within(
                lines.chunk,
                <Cursor>lines.data + lines.starts[index],
                <Cursor>lines.data + lines.starts[index + 1] - 1,
            )
        record = self.records[index]
        return self.scanner.scan(record) if type(record) is bytes else None


def with_own_times(times, events):
    """The records' times, with each event's own in place of its record's."""
    cdef list own = list(times)
    cdef Py_ssize_t index
    for index, event in enumerate(events):
        if type(event) is Event and (<Event>event).time is not None:
            own[index] = (<Event>event).time
    return own
