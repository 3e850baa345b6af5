"""Names that wait to be looked up, so that their reads from main memory overlap."""

cimport cython
from libc.string cimport memcpy

from stream_perceptron._core.table cimport start_reading

from .vector cimport NUMBER
from .vocabulary cimport Cell, Span


@cython.final
cdef class Queue:
    """A look-up reads a cell, then a span, then the text. Each step is started for all at once."""

    def __cinit__(self, Vocabulary vocabulary not None):
        self.vocabulary, self.text = vocabulary, Table(1)

    cdef bint put(self, const char* name, Py_ssize_t size, Kind kind, uint32_t field,
                  double value) except -1:
        """Returns whether the queue is now full."""
        cdef uint32_t hash = self.vocabulary.hash(name, size)
        start_reading(<Cell*>self.vocabulary.index.data + (hash & self.vocabulary.mask))
        if self.text_size + size > self.text.capacity:
            self.text.reserve(self.text_size + size)
        memcpy(self.text.data + self.text_size, name, size)
        self.waiting[self.size] = Waiting(-1, self.text_size, size, hash, field, kind, value)
        self.text_size += size
        self.size += 1
        return self.size == QUEUE_LENGTH

    cdef bint put_known(self, int32_t row, uint32_t field, double value) noexcept:
        """A number that needs no look-up, and only has to keep its place in the order."""
        self.waiting[self.size] = Waiting(row, 0, 0, 0, field, NUMBER, value)
        self.size += 1
        return self.size == QUEUE_LENGTH

    cdef void prefetch(self, const int32_t* places) noexcept:
        cdef Cell* cells = <Cell*>self.vocabulary.index.data
        cdef Span* spans = <Span*>self.vocabulary.spans.data
        cdef int32_t[QUEUE_LENGTH] likely
        cdef uint32_t at, mask = self.vocabulary.mask
        cdef Py_ssize_t i, count = 0
        for i in range(self.size):
            if self.waiting[i].row >= 0:
                continue
            at = self.waiting[i].hash & mask
            while cells[at].row and cells[at].hash != self.waiting[i].hash:
                at = (at + 1) & mask
            if cells[at].row:
                likely[count] = cells[at].row - 1
                start_reading(spans + likely[count])
                start_reading(places + likely[count])
                count += 1
        for i in range(count):
            start_reading(self.vocabulary.text.data + spans[likely[i]].start)
