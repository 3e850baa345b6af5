cdef class Table:
    cdef bytearray memory
    cdef char* data
    cdef Py_ssize_t row_size, capacity

    cdef int reserve(self, Py_ssize_t rows) except -1
    cdef object dump(self, Py_ssize_t rows)
    cdef Py_ssize_t restore(self, object saved) except -1
