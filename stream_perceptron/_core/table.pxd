cdef extern from *:
    """
    #if defined(__GNUC__)
    #define PREFETCH(address) __builtin_prefetch(address)
    #else
    #define PREFETCH(address) ((void)(address))
    #endif
    """
    void prefetch "PREFETCH"(const void* address) noexcept nogil


cdef class Table:
    cdef bytearray memory
    cdef char* data
    cdef Py_ssize_t row_size, capacity

    cdef int reserve(self, Py_ssize_t rows) except -1
    cdef object dump(self, Py_ssize_t rows)
    cdef Py_ssize_t restore(self, object saved) except -1


cdef inline char* first_cache_line(Table table) noexcept:
    """Where to start rows that should not straddle two cache lines. Reserve 64 bytes to spare."""
    return table.data + (64 - <size_t>table.data % 64) % 64
