"""Which fields the model has learned from."""

cimport cython

from .vector cimport Entry
from .vocabulary cimport INTERNAL, hash_field

cdef uint32_t MARKS = 2**15  # bits


@cython.final
cdef class KnownFields:
    """Read from the features' names, once somebody asks.

    A hashed feature has no name to read, so from then on each field also sets a bit in `marks`.
    """

    def __cinit__(self, Features features not None):
        self.features = features

    cdef bint has(self, bytes path) except -1:
        """Whether a feature came from this field, or from one inside it."""
        cdef Py_ssize_t row
        if 0 <= self.features.vocabulary.find(path, len(path)) < self.features.kept:
            return True
        if self.is_marked(hash_field(path, len(path))):
            return True
        if self.paths is None:
            self.paths = Vocabulary()
            for row in range(self.features.kept):
                self.add(row)
        path = path.partition(b"=")[0]  # as far as `add` reads a name
        return self.paths.find(path, len(path)) >= 0

    cdef bint is_marked(self, uint32_t field) except -1:
        cdef uint32_t bit = field % MARKS
        return self.marks is not None and self.marks[bit // 8] & (1 << bit % 8) != 0

    cdef int add(self, int32_t row) except -1:
        """Notes each path that the row's name may begin with: a key can hold any character."""
        cdef Py_ssize_t at, size
        cdef const char* name = self.features.vocabulary.name(row, &size)
        if self.paths is None or (size and <unsigned char>name[0] == INTERNAL):
            return 0
        for at in range(size):
            if name[at] in b"=:.[":
                self.paths.add(name, at)
            if name[at] == b"=":
                break
        return 0

    cdef int mark_entries(self) except -1:
        if self.marks is None:
            self.marks = bytearray(MARKS // 8)
        cdef unsigned char* marks = self.marks
        cdef Entry* entries = self.features.vector.entries
        cdef Py_ssize_t i
        cdef uint32_t bit
        for i in range(self.features.vector.features):
            bit = entries[i].field % MARKS
            marks[bit // 8] |= 1 << bit % 8
        return 0

    cdef int restore(self, object marks) except -1:
        if marks is not None and len(marks) != MARKS // 8:
            raise ValueError("the marks of the hashed fields have the wrong size")
        self.paths, self.marks = None, None if marks is None else bytearray(marks)
        return 0
