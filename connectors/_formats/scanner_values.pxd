"""JSON's numbers and strings. Each reader returns where the value ends, or NULL if in any doubt.

The byte at `end` is a line feed or the zero that ends a bytes object, and stops every loop.
"""

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from stream_perceptron._core.features.row cimport FLOAT, INTEGER, Value

ctypedef const unsigned char* Cursor

cdef double[23] EXACT_POWERS  # of ten

cdef Cursor read_long_number(Cursor start, Cursor at, uint64_t digits, Py_ssize_t count,
                             Py_ssize_t exponent, Value* out) noexcept nogil
cdef Cursor skip_utf8(Cursor at) noexcept nogil
cdef Cursor read_escape(Cursor at, char** out) noexcept nogil


cdef inline bint is_digit(unsigned char byte) noexcept nogil:
    return <unsigned char>(byte - 48) < 10


cdef inline Cursor read_digits(Cursor at, uint64_t* digits) noexcept nogil:
    cdef uint64_t value = digits[0]
    while is_digit(at[0]):
        value = value * 10 + (at[0] - 48)
        at += 1
    digits[0] = value
    return at


cdef inline Cursor read_decimals(Cursor at, Cursor end, uint64_t* digits) noexcept nogil:
    """As `read_digits`, four at a time while it can."""
    cdef uint32_t word
    while end - at >= 4:
        word = at[0] | at[1] << 8 | at[2] << 16 | <uint32_t>at[3] << 24
        if ((word + 0x46464646U) | (word - 0x30303030U)) & 0x80808080U:  # a byte outside 0 to 9
            break
        word -= 0x30303030U
        word = word * 10 + (word >> 8)  # its first and third bytes now hold two digits each
        digits[0] = digits[0] * 10000 + (word & 0xFF) * 100 + (word >> 16 & 0xFF)
        at += 4
    return read_digits(at, digits)


cdef inline Cursor read_number(Cursor start, Cursor end, Value* out) noexcept nogil:
    # The sign is arithmetic, since no branch predictor can guess it.
    cdef int64_t is_negative = start[0] == b"-"
    cdef uint64_t digits = 0
    cdef Cursor first = start + is_negative
    cdef Cursor at = read_digits(first, &digits)
    cdef Py_ssize_t count = at - first, decimals = 0
    if count != 1 and (count == 0 or first[0] == b"0"):
        return NULL
    if at[0] == b".":
        first = at + 1
        at = read_decimals(first, end, &digits)
        decimals = at - first
        if not decimals:
            return NULL
    if at[0] | 32 == b"e" or (decimals and count + decimals > 15):
        return read_long_number(start, at, digits, count + decimals, -decimals, out)
    if not decimals:
        out.type, out.content.whole = INTEGER, digits * (1 - 2 * is_negative)
        if count > 18 or (is_negative and not digits):
            return NULL
        return at
    # Both sides are exact, so the quotient is correctly rounded (Clinger 1990).
    out.type, out.content.number = FLOAT, <int64_t>digits / EXACT_POWERS[decimals]
    out.content.number *= 1 - 2 * is_negative
    return at


cdef inline Cursor skip_plain_text(Cursor at, Cursor end) noexcept nogil:
    """Stops at a quote, a backslash, a control character or a byte that is not ASCII."""
    cdef uint64_t word, ones = 0x0101010101010101ULL
    while end - at >= 8:
        memcpy(&word, at, 8)
        # Taking 1 from a byte that is zero, or 32 from one below 32, sets its top bit.
        if (
            word | (word - 32 * ones) | ((word ^ 34 * ones) - ones) | ((word ^ 92 * ones) - ones)
        ) & 128 * ones:
            break
        at += 8
    while 32 <= at[0] < 128 and at[0] != b'"' and at[0] != b"\\":
        at += 1
    return at
