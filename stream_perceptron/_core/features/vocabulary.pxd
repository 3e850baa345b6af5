from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy

from stream_perceptron._core.table cimport Table


cdef inline uint64_t mix(uint64_t bits) noexcept nogil:
    # The finaliser of SplitMix64 (Steele, Lea and Flood 2014).
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef inline uint64_t hash_name(const char* name, Py_ssize_t size, uint64_t seed) noexcept nogil:
    # Saved models depend on this function: it picks hashed slots and starting weights.
    cdef uint64_t word, state = seed + <uint64_t>size * 0x9E3779B97F4A7C15ULL
    cdef bint is_long = size >= 8
    while size >= 8:
        memcpy(&word, name, 8)
        state = mix(state ^ word)
        name += 8
        size -= 8
    if is_long:  # the same bytes as below, with no loop whose length is hard to guess
        memcpy(&word, name + size - 8, 8)
        return mix(state ^ (word >> 8 >> (56 - 8 * size)))
    word = 0
    while size:
        size -= 1
        word = word << 8 | <unsigned char>name[size]
    return mix(state ^ word)


cdef class Vocabulary:
    cdef Table text, ends, index
    cdef Py_ssize_t size
    cdef uint64_t mask

    cdef const char* name(self, Py_ssize_t row, Py_ssize_t* size) noexcept
    cdef int32_t* cell(self, const char* name, Py_ssize_t size) noexcept
    cdef int32_t find(self, const char* name, Py_ssize_t size) noexcept
    cdef int32_t add(self, const char* name, Py_ssize_t size) except -1
    cdef void truncate(self, Py_ssize_t size) noexcept
    cdef int reindex(self) except -1
    cdef dict dump(self)
    cdef int restore(self, dict saved) except -1
