cimport cython
from libc.stdint cimport uint64_t

from stream_perceptron._core.table cimport Table


cdef enum:
    BLOCK = 64  # bytes
    WINDOW = 4 * BLOCK  # what one `split_next` goes through
    MOST_TOKENS = 2 * WINDOW + 2  # of one window
    PADDING = 24  # bytes that may be read from the start of any token


cdef struct Token:
    const char* text
    Py_ssize_t size


@cython.final
cdef class Tokenizer:
    # Splits one text at a time.
    cdef Table folded  # the text in lower case and NFC, and then spaces
    cdef Table facts  # of each of those bytes: IS_SOLID and the like
    cdef bint is_legacy  # whether a phrase in Khmer or Burmese stays one token
    cdef Py_ssize_t size, at  # of the folded text, and how far it has been split
    cdef uint64_t was_solid, was_letter  # 0 or 1, for the byte before `at`
    cdef const char* unfinished  # the start of the token that has that byte
    cdef Token last_unspaced  # the last character of a script without spaces, to make a pair with
    cdef Token[MOST_TOKENS] tokens

    cdef int begin(self, const char* text, Py_ssize_t size) except -1
    cdef Py_ssize_t split_next(self) except -1

    cdef inline bint has_more(self) noexcept:
        return self.at <= self.size


cdef inline bint is_space(char byte) noexcept nogil:
    """Whether `str.strip` takes this ASCII character off."""
    return 9 <= byte <= 13 or 28 <= byte <= 32
