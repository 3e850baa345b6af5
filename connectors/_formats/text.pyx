"""Text as lines, the scanning of lines into events, and the cells of CSV and libsvm."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.string cimport memchr

from stream_perceptron._core.table cimport Table

__all__ = [
    "Columns", "CsvScanner", "LazyEvents", "LibsvmScanner", "Lines", "ScanAhead", "Scanner",
    "are_rows", "id_value", "label_value", "number_value", "parse_libsvm", "split_quoted",
    "with_own_times",
]

include "numbers.pxi"
include "scanning.pxi"
include "cells.pxi"
include "csv.pxi"
include "libsvm.pxi"


cdef inline bint is_blank(const char* line) noexcept:
    while line[0] in b" \t\r\v\f":
        line += 1
    return line[0] == b"\n"


@cython.final
cdef class Lines:
    """The whole lines of a chunk. A line becomes a bytes object only when it is asked for.

    `head` is the start of the first line, from earlier chunks. What follows the last line feed is
    left out.
    """

    cdef bytes head, chunk
    cdef const char* data  # of the chunk
    cdef Table table
    cdef Py_ssize_t* starts  # in the chunk: of each line, and then the end of the last
    cdef Py_ssize_t count
    cdef readonly bint has_blank

    def __cinit__(self, bytes head not None, bytes chunk not None):
        self.head, self.chunk, self.data, self.table = head, chunk, chunk, Table(sizeof(Py_ssize_t))
        cdef const char* line = self.data
        cdef const char* end = line + len(chunk)
        cdef const char* line_feed
        while True:
            line_feed = <const char*>memchr(line, b"\n", end - line)
            if line_feed == NULL:
                break
            self.has_blank |= is_blank(line) and bool(self.count or not head.strip())
            line, self.count = line_feed + 1, self.count + 1
            if self.count == self.table.capacity:
                self.table.reserve(2 * self.count)
            (<Py_ssize_t*>self.table.data)[self.count] = line - self.data
        self.starts = <Py_ssize_t*>self.table.data

    cdef bytes line(self, Py_ssize_t index):
        cdef Py_ssize_t start = self.starts[index], size = self.starts[index + 1] - start
        cdef bytes line = PyBytes_FromStringAndSize(self.data + start, size)
        return line if index else self.head + line

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        cdef Py_ssize_t i
        if type(index) is slice:
            return [self.line(i) for i in range(self.count)[index]]
        i = index + self.count if index < 0 else index
        if not 0 <= i < self.count:
            raise IndexError(index)
        return self.line(i)

    def __iter__(self):
        cdef Py_ssize_t i
        return iter([self.line(i) for i in range(self.count)])

    def may_contain(self, bytes text not None):
        return text in self.chunk or text in self.head

    def pieces(self):
        """All their bytes, with no copy."""
        return self.head, memoryview(self.chunk)[:self.starts[self.count]]
