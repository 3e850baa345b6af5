# The members' scores behind an answer, kept until its label comes.

cimport cython
from libc.math cimport fabs, log
from libc.string cimport memcpy

cdef enum:
    MOST_SERVED = 64  # columns
    TURNED_PAIR = -2  # in place of the number of classes, from a mix that `is_turned`
    NOT_SERVED = -1


@cython.final
cdef class Served:
    """The mix's inputs as they were when an event was answered.

    They are packed as floats: the number of classes, then the scores by input and column. Past 64
    classes only the likeliest have a column, the last column stands for the rest, and a list of
    the columns' classes follows.
    """

    cdef Inputs inputs
    cdef int classes
    cdef bint is_turned
    cdef float[MAX_INPUTS * MOST_SERVED] values
    cdef float[MOST_SERVED] column_classes

    cdef bint unpack(self, bytes packed, int n_inputs) except -1:
        """Takes the bytes. Returns False unless `pack` could have given them."""
        cdef const char* data = packed
        cdef float header = 0
        cdef int i
        memcpy(&header, data, min(len(packed), <Py_ssize_t>sizeof(float)))
        if not 2 <= fabs(header) <= 1e6:
            return False
        self.classes, self.is_turned = <int>fabs(header), header == TURNED_PAIR
        cdef int columns = 1 if self.classes == 2 else min(self.classes, <int>MOST_SERVED)
        cdef int n_values = n_inputs * columns
        cdef int n_listed = MOST_SERVED if self.classes > MOST_SERVED else 0
        if len(packed) != (1 + n_values + n_listed) * <Py_ssize_t>sizeof(float):
            return False
        memcpy(self.values, data + sizeof(float), n_values * sizeof(float))
        memcpy(self.column_classes, data + (1 + n_values) * sizeof(float), n_listed * sizeof(float))
        self.inputs.values, self.inputs.columns = &self.values[0], columns
        self.inputs.last_offset = log(self.classes - n_listed + 1) if n_listed else 0
        for i in range(n_values):
            if not fabs(self.values[i]) <= 1e6:
                return False
        return True

    cdef int label_of(self, int label) noexcept:
        """The label as the inputs know it, or NOT_SERVED for a class that came after them."""
        cdef int column
        if label >= self.classes:
            return NOT_SERVED
        if self.classes <= MOST_SERVED:
            return label
        for column in range(MOST_SERVED - 1):
            if self.column_classes[column] == label:
                return column
        return MOST_SERVED - 1


cdef bytes pack(const Inputs* inputs, int n_inputs, const double* scores, bint is_turned):
    """What `Served` unpacks. `scores` decide which classes are the likeliest."""
    cdef float[1 + (MAX_INPUTS + 1) * MOST_SERVED] packed
    cdef int i, rank, column, columns = inputs.columns
    packed[0] = TURNED_PAIR if is_turned and columns == 1 else max(columns, 2)
    if columns <= MOST_SERVED:
        memcpy(packed + 1, inputs.values, n_inputs * columns * sizeof(float))
        return (<char*>packed)[:(1 + n_inputs * columns) * sizeof(float)]
    cdef float* values = packed + 1
    cdef float* column_classes = values + n_inputs * MOST_SERVED
    cdef int last = MOST_SERVED - 1
    for i in range(n_inputs + 1):
        values[i * MOST_SERVED + last] = 0
    for rank, (_, column) in enumerate(sorted([(-scores[i], i) for i in range(columns)])):
        if rank < last:
            column_classes[rank] = column
            for i in range(n_inputs):
                values[i * MOST_SERVED + rank] = inputs.values[i * columns + column]
        else:  # the last column is the mean of the rest
            for i in range(n_inputs):
                values[i * MOST_SERVED + last] += (
                    inputs.values[i * columns + column] / (columns - last)
                )
    return (<char*>packed)[:(1 + (n_inputs + 1) * MOST_SERVED) * sizeof(float)]
