"""Flat, growable memory: the storage under everything else in the core."""

from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_Resize
from libc.string cimport memset

cdef extern from *:
    """
    #include <stdint.h>
    #if defined(__linux__)
    #include <sys/mman.h>
    #include <unistd.h>
    static void ask_for_huge_pages(char* data, size_t size) {
        size_t before = (uintptr_t)data % (size_t)sysconf(_SC_PAGESIZE);
        madvise(data - before, size + before, MADV_HUGEPAGE);
    }
    #else
    #define ask_for_huge_pages(data, size)
    #endif
    """
    void ask_for_huge_pages(char* data, size_t size) noexcept nogil

cdef Py_ssize_t HUGE_PAGE = 2**21


cdef class Table:
    """Rows of `row_size` bytes. The owner knows how many are in use."""

    def __cinit__(self, Py_ssize_t row_size):
        if not 0 < row_size <= 2**30:
            raise ValueError(f"a row cannot have {row_size} bytes")
        self.row_size = row_size
        self.memory = bytearray()
        self.reserve(8)

    cdef int reserve(self, Py_ssize_t rows) except -1:
        """Makes room, in zeros. `data` may move."""
        if rows <= self.capacity:
            return 0
        cdef Py_ssize_t used = self.capacity * self.row_size
        cdef Py_ssize_t size = (rows + 16) * self.row_size
        try:
            # bytearray already grows geometrically, and its spare pages stay untouched.
            PyByteArray_Resize(self.memory, size)
        except BufferError:
            # A dump is still held. Failing here would leave an event half learned.
            self.memory = self.memory + bytes(size - used)
        self.capacity = rows + 16
        self.data = PyByteArray_AS_STRING(self.memory)
        # Random reads of a large table otherwise spend most of their time finding its pages.
        if size // HUGE_PAGE > max(used // HUGE_PAGE, 1):
            ask_for_huge_pages(self.data, self.memory.__alloc__())
        memset(self.data + used, 0, size - used)
        return 0

    cdef object dump(self, Py_ssize_t rows):
        """A view of the first rows, not a copy, and so valid only until the next event."""
        return memoryview(self.memory)[:rows * self.row_size]

    cdef Py_ssize_t restore(self, object saved) except -1:
        """Takes what `dump` gave, and returns the number of rows."""
        view = memoryview(saved).cast("B") if len(saved) else b""
        cdef Py_ssize_t size = len(view)
        if size % self.row_size:
            raise ValueError("a table ends in the middle of a row")
        self.reserve(size // self.row_size)
        memoryview(self.memory)[:size] = view
        return size // self.row_size
