cdef extern from *:
    """
    #if defined(__GNUC__)
    #define start_reading(address) __builtin_prefetch(address)
    #else
    #define start_reading(address) ((void)(address))
    #endif
    """
    void start_reading(const void* address) noexcept nogil


cdef class Table:
    cdef bytearray memory
    cdef char* data
    cdef Py_ssize_t row_size, capacity

    cdef int reserve(self, Py_ssize_t rows) except -1
    cdef object dump(self, Py_ssize_t rows)
    cdef Py_ssize_t restore(self, object saved) except -1


cdef inline char* first_cache_line(Table table) noexcept:
    """For rows that should not straddle two lines. The table needs 64 bytes to spare."""
    return table.data + (64 - <size_t>table.data % 64) % 64
