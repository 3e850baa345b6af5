# Products of fields, which let a linear rule learn what depends on two things at once.

cimport cython
from libc.string cimport memcmp, memcpy

from .vector cimport CROSS

from stream_perceptron._errors import BadEvent


cdef enum:
    MOST_CROSSED = 8


@cython.final
cdef class Cross:
    """A feature for each choice of one feature from every field, such as `city=Oslo*plan=gold`."""

    cdef Features features
    cdef tuple paths
    cdef str name
    cdef uint32_t hash
    cdef uint32_t[MOST_CROSSED] hashes
    cdef Table members  # the indices of the entries of each field, one field after another
    cdef Py_ssize_t[MOST_CROSSED + 1] starts  # where each field's entries begin in `members`
    cdef Table text  # the name of the product at hand

    def __cinit__(self, Features features not None, tuple paths not None):
        if not 0 < len(paths) <= MOST_CROSSED:
            raise ValueError(f"a cross has up to {<int>MOST_CROSSED} fields")
        self.features, self.paths = features, paths
        for i, path in enumerate(paths):
            self.hashes[i] = hash_field(path, len(path))
        name = b"*".join(paths)
        self.name, self.hash = name.decode(), hash_field(name, len(name))
        self.members, self.text = Table(sizeof(int32_t)), Table(1)

    cdef int add(self, Py_ssize_t entries) except -1:
        """Appends the products among the vector's first `entries`."""
        cdef Entry* entry = self.features.vector.entries
        cdef Py_ssize_t factor, i, found = 0
        cdef double products = 1
        self.members.reserve(entries * len(self.paths))
        for factor in range(len(self.paths)):
            path = <bytes>self.paths[factor]
            for i in range(entries):
                if entry[i].field == self.hashes[factor] or self.is_under(entry[i].row, path):
                    (<int32_t*>self.members.data)[found] = i
                    found += 1
            self.starts[factor + 1] = found
            products *= found - self.starts[factor]
        if products > MAX_ENTRIES:
            raise BadEvent(
                f"the cross {self.name!r} has more than {<int>MAX_ENTRIES:,} features", "limit"
            )
        return self.multiply(0, 0, 1) if products else 0

    cdef bint is_under(self, Py_ssize_t row, bytes path) noexcept:
        """Whether the row's feature comes from a field inside the one at `path`."""
        cdef Py_ssize_t size, length = len(path)
        cdef const char* name = self.features.vocabulary.name(row, &size)
        if size <= length or (name[length] != b"." and name[length] != b"["):
            return False
        return not memcmp(name, <const char*>path, length)

    cdef int multiply(self, Py_ssize_t factor, Py_ssize_t size, double product) except -1:
        """Goes on from the factors before this one, whose names fill `size` bytes of `text`."""
        cdef Features features = self.features
        if not in_range(product):
            raise BadEvent(f"the cross {self.name!r} is {product}, which is beyond ±1e100")
        if factor == len(self.paths):
            row = features.row(self.text.data, size - 1, CROSS)
            features.entry(row, CROSS, self.hash).value += product
            return 0
        cdef Py_ssize_t i, length
        cdef const char* name
        cdef Entry entry
        for i in range(self.starts[factor], self.starts[factor + 1]):
            entry = features.vector.entries[(<int32_t*>self.members.data)[i]]
            name = features.vocabulary.name(entry.row, &length)
            if is_internal(name, length):
                name, length = name + 1, length - 1
            self.text.reserve(size + length + 1)
            memcpy(self.text.data + size, name, length)
            self.text.data[size + length] = b"*"
            self.multiply(factor + 1, size + length + 1, product * entry.value)
        return 0
