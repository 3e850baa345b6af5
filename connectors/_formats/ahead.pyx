"""Scans a batch of JSON lines on a second core, while the loop learns from its first ones."""

cimport cython
from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
)

from stream_perceptron._core.features.row cimport Value

from .scanner cimport LONGEST_RECORD, Scan, event_of, most_values
from .scanner_values cimport Cursor

import contextlib
import threading

cdef extern from "pythread.h":
    int PyThread_acquire_lock_timed(PyThread_type_lock lock, long long microseconds,
                                    int interruptible) nogil

cdef Py_ssize_t LEAST_BYTES = 2**16  # a smaller batch is not worth a thread
cdef Py_ssize_t MOST_LINES = 2**15
cdef Py_ssize_t STRIDE = 32  # lines between two reports of progress
cdef long long LONGEST_IDLE = 10_000  # µs; then the thread ends, so nobody need close it


@cython.final
cdef class ScanAhead:
    """The loop never waits for a line: one that is not ready, it scans itself.

    So a busy second core costs no time, and which thread scans a line changes no result.
    The thread goes from batch to batch without the GIL, since taking that holds up the loop.
    """

    def __cinit__(self, fields):
        self.scanner = Scanner(fields)
        self.nodes = self.scanner.nodes  # so that the loop never reads what the thread is writing
        self.scans, self.values = Table(sizeof(Scan)), Table(sizeof(Value))
        self.unescaped, self.wake = Table(1), PyThread_allocate_lock()
        if self.wake == NULL:
            raise MemoryError
        PyThread_acquire_lock(self.wake, WAIT_LOCK)

    def __dealloc__(self):
        if self.wake != NULL:
            PyThread_release_lock(self.wake)
            PyThread_free_lock(self.wake)

    def start(self, records):
        """Takes only many lines of one text, and then leaves the batch before to the loop."""
        cdef bint is_busy, has_thread
        with self.lock:
            is_busy = self.is_busy
        if is_busy or type(records) is not Lines or len((<Lines>records).chunk) < LEAST_BYTES:
            return
        cdef Lines lines = records
        self.lines = None
        self.scans.reserve(min(lines.count, MOST_LINES))
        # Enough for usual records. When it runs out, the rest is left to the loop.
        self.values.reserve(len(lines.chunk) // 8 + most_values(LONGEST_RECORD))
        self.unescaped.reserve(len(lines.chunk) // 2 + LONGEST_RECORD)
        self.lines, self.ready = lines, 0
        with self.lock:
            has_thread = self.has_thread
            self.has_thread, self.is_busy, self.finished, self.wanted = True, True, 0, 0
        if has_thread:
            PyThread_release_lock(self.wake)
            return
        with contextlib.suppress(RuntimeError):  # with no thread to be had, it stays busy for good
            threading.Thread(target=self._work, name="scan").start()

    def _work(self):
        with nogil:
            self.scan_lines()
            while self.wait_for_lines():
                self.scan_lines()

    cdef bint wait_for_lines(self) noexcept nogil:
        cdef bint is_given
        if PyThread_acquire_lock_timed(self.wake, LONGEST_IDLE, False):
            return True
        with self.lock:
            is_given = self.has_thread = self.is_busy  # at the last moment
        return is_given and PyThread_acquire_lock(self.wake, WAIT_LOCK)

    cdef Event event(self, object lines, Py_ssize_t index):
        """With its parts as they were given. None if the line is left to the caller."""
        if lines is not self.lines:
            return None
        if index >= self.ready:
            with self.lock:
                self.ready, self.wanted = self.finished, index
        if not 0 <= index < self.ready:
            return None
        cdef Scan* scan = <Scan*>self.scans.data + index
        return None if scan.values == NULL else event_of(self.nodes, self.lines.chunk, scan)

    cdef void scan_lines(self) noexcept nogil:
        cdef Cursor text = <Cursor>self.lines.data
        cdef const Py_ssize_t* starts = self.lines.starts
        cdef Scan* scans = <Scan*>self.scans.data
        cdef Value* values = <Value*>self.values.data
        cdef char* unescaped = self.unescaped.data
        cdef Value* last_values = values + self.values.capacity - most_values(LONGEST_RECORD)
        cdef char* last_unescaped = unescaped + self.unescaped.capacity - LONGEST_RECORD
        # `first` is never 0, so the line that begins in the chunk before is left to the loop.
        cdef Py_ssize_t i, first = STRIDE, count = min(self.lines.count, MOST_LINES)
        for i in range(count):
            if i % STRIDE == 0:
                with self.lock:
                    self.finished, first = i, self.wanted + STRIDE
            scans[i].values, scans[i].unescaped = values, unescaped
            if i < first or values > last_values or unescaped > last_unescaped:
                scans[i].values = NULL
            elif self.scanner.read_record(text + starts[i], text + starts[i + 1] - 1, scans + i):
                values += scans[i].n_values
                unescaped += scans[i].n_unescaped
            else:
                scans[i].values = NULL
        with self.lock:
            self.finished, self.is_busy = count, False
