"""The members' scores behind an answer, kept until its label comes.

They are packed as floats: the number of classes, then the scores by member and column. Past 64
classes only the best have a column, the last column stands for the rest, and a list of the
columns' classes follows.
"""

cimport cython
from libc.math cimport fabs, log
from libc.string cimport memcpy


cdef bytes pack(const Inputs* inputs, int size, const double* scores):
    cdef float[1 + (MAX_INPUTS + 1) * MOST_SERVED] packed
    cdef int i, k, columns = inputs.columns
    packed[0] = max(columns, 2)
    if columns <= MOST_SERVED:
        memcpy(packed + 1, inputs.values, size * columns * sizeof(float))
        return (<char*>packed)[:(1 + size * columns) * sizeof(float)]
    ranked = sorted([(-scores[k], k) for k in range(columns)])
    cdef float* row
    for i in range(size + 1):
        row = packed + 1 + i * MOST_SERVED
        row[MOST_SERVED - 1] = 0
        for k in range(columns):
            column = ranked[k][1]
            if k < MOST_SERVED - 1:
                row[k] = column if i == size else inputs.values[i * columns + <int>column]
            elif i < size:
                row[MOST_SERVED - 1] += (
                    inputs.values[i * columns + <int>column] / (columns - MOST_SERVED + 1)
                )
    return (<char*>packed)[:(1 + (size + 1) * MOST_SERVED) * sizeof(float)]


@cython.final
cdef class Served:
    cdef bint unpack(self, bytes packed, int size) except -1:
        """Whether `pack` could have given this, for so many inputs."""
        cdef const char* data = packed
        cdef float classes = 0
        cdef int i
        memcpy(&classes, data, min(len(packed), <Py_ssize_t>sizeof(float)))
        if not 2 <= classes <= 1e6:
            return False
        self.classes = <int>classes
        cdef int columns = 1 if self.classes == 2 else min(self.classes, <int>MOST_SERVED)
        cdef int listed = MOST_SERVED if self.classes > MOST_SERVED else 0
        if len(packed) != (1 + size * columns + listed) * <Py_ssize_t>sizeof(float):
            return False
        memcpy(self.values, data + sizeof(float), size * columns * sizeof(float))
        memcpy(self.columns, data + (1 + size * columns) * sizeof(float), listed * sizeof(float))
        self.inputs.values, self.inputs.columns = &self.values[0], columns
        self.inputs.last_offset = log(self.classes - listed + 1) if listed else 0
        for i in range(size * columns):
            if not fabs(self.values[i]) <= 1e6:
                return False
        return True

    cdef int place(self, int label) noexcept:
        """The label as the inputs know it, or -1 for a class that came after them."""
        cdef int k
        if label >= self.classes:
            return -1
        if self.classes <= MOST_SERVED:
            return label
        for k in range(MOST_SERVED - 1):
            if self.columns[k] == label:
                return k
        return MOST_SERVED - 1
