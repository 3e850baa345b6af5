cimport cython

from stream_perceptron._core.table cimport Table


@cython.final
cdef class Lines:
    cdef bytes head, chunk
    cdef const char* data  # of the chunk
    cdef Table table
    cdef Py_ssize_t* starts  # in the chunk: of each line, and then the end of the last
    cdef Py_ssize_t count
    cdef readonly bint has_blank

    cdef bytes line(self, Py_ssize_t index)
