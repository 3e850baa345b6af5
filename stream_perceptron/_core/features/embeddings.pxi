# The value of a `vector=` field: a list of numbers that is one thing, of which only the direction
# counts.

cimport cython
from libc.math cimport NAN, fabs, sqrt

from .vector cimport LONGEST_EMBEDDING


@cython.final
cdef class VectorField:
    def __cinit__(self, str path not None, uint32_t field):
        self.path, self.embedding.field = path, field
        self.numbers, self.unit = Table(sizeof(double)), Table(sizeof(float))

    cdef int read(self, object value) except -1:
        """Sets `embedding` to the value, divided by its length."""
        cdef list items = value if type(value) is list else values.vector_items(value, self.path)
        cdef Py_ssize_t i, size = len(items)
        if size > LONGEST_EMBEDDING:
            raise BadEvent(
                f"{self.path!r} has {size:,} numbers, more than {<int>LONGEST_EMBEDDING:,}", "limit"
            )
        if size and self.learned_size and size != self.learned_size:
            raise BadEvent(
                f"{self.path!r} has {size:,} numbers, and the model has learned from vectors of "
                f"{self.learned_size:,}"
            )
        self.numbers.reserve(size)
        self.unit.reserve(size)
        cdef double* numbers = <double*>self.numbers.data
        cdef double largest = 0, squares = 0
        for i in range(size):
            numbers[i] = component(items[i])
            if not in_range(numbers[i]):
                raise BadEvent(
                    f"{self.path!r} has {items[i]!r:.40} at [{i}], not a number within ±1e100"
                )
            largest = max(largest, fabs(numbers[i]))
        self.event_size, self.embedding.size = size, 0
        if not largest:
            return 0
        for i in range(size):  # so that the squares of tiny numbers do not all round to 0
            numbers[i] /= largest
            squares += numbers[i] * numbers[i]
        cdef double length = sqrt(squares)
        cdef float* unit = <float*>self.unit.data
        for i in range(size):
            unit[i] = numbers[i] / length
        self.embedding.values, self.embedding.size = unit, size
        return 0


cdef inline double component(object item) except? -1:
    """NaN for anything but a number."""
    if type(item) is float:
        return item
    try:
        return item
    except (TypeError, ValueError, OverflowError):
        return NAN
