"""What is known of each field, so that a field met before costs one look-up at most."""

cimport cython

from .features cimport NO_ROW
from .vocabulary cimport hash_field

cdef Py_ssize_t MOST_CACHED = 2**13, MOST_CACHED_BYTES = 2**20


@cython.final
cdef class Fields:
    """The declared roles, and a cache by path. What is in the cache changes no result."""

    def __cinit__(self, Features features not None):
        self.features, self.paths, self.table = features, Vocabulary(), Table(sizeof(Field))

    cdef int declare(self, const char* path, Py_ssize_t size, Role role) except -1:
        """Gives a field its role, in place of any earlier one."""
        self.table.reserve(self.paths.size + 1)
        cdef int32_t index = self.paths.add(path, size)
        cdef int32_t row = self.features.vocabulary.find(path, size)
        if row >= self.features.kept:
            row = NO_ROW
        self.at(index)[0] = Field(hash_field(path, size), row, index, role)
        return 0

    cdef int look_up(self, const char* path, Py_ssize_t size, Role inherited, Field* out) except -1:
        cdef uint32_t hash = self.paths.hash(path, size)
        cdef int32_t row, index = self.paths.cell(path, size, hash).row - 1
        if index >= 0:
            out[0] = self.at(index)[0]
        elif self.paths.size < MOST_CACHED and self.paths.text_size < MOST_CACHED_BYTES:
            self.declare(path, size, PLAIN)
            out[0] = self.at(self.paths.size - 1)[0]
        else:
            row = self.features.vocabulary.cell(path, size, hash).row - 1
            row = row if row < self.features.kept else NO_ROW
            out[0] = Field(hash_field(path, size), row, -1, PLAIN)
        if out.role == PLAIN:
            out.role = inherited
        return 0

    cdef void find_rows(self) noexcept:
        """To be called when the features have been replaced."""
        cdef Py_ssize_t index, size
        cdef const char* path
        for index in range(self.paths.size):
            path = self.paths.name(index, &size)
            self.at(index).row = self.features.vocabulary.find(path, size)

    cdef void set_row(self, int32_t row, int32_t value) noexcept:
        """To be called when a row gets its name, and before it loses it."""
        cdef Py_ssize_t size
        cdef const char* name = self.features.vocabulary.name(row, &size)
        cdef int32_t index = self.paths.find(name, size)
        if index >= 0:
            self.at(index).row = value
