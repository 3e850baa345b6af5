cimport cython
from cpython.pythread cimport PyThread_type_lock

from stream_perceptron._core.features.row cimport Nodes
from stream_perceptron._core.table cimport Table
from stream_perceptron._events.event cimport Event

from .scanner cimport Scanner
from .whole_lines cimport Lines


@cython.final
cdef class ScanAhead:
    cdef Scanner scanner
    cdef Nodes nodes
    cdef Lines lines
    cdef Table scans, values, unescaped
    cdef Py_ssize_t ready  # the loop's own copy of `finished`
    cdef PyThread_type_lock wake  # released to give the thread another batch
    # The two threads share only these, under the lock:
    cdef cython.pymutex lock
    cdef bint has_thread, is_busy
    cdef Py_ssize_t finished  # the lines before it are scanned, or left to the loop
    cdef Py_ssize_t wanted  # the line that the loop last came too early for

    cdef Event event(self, object lines, Py_ssize_t index)
    cdef bint wait_for_lines(self) noexcept nogil
    cdef void scan_lines(self) noexcept nogil
