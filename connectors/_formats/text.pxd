"""What the scanners of all formats share.

Each `read_` and `skip_` function takes a cursor, and returns the cursor after what it has read, or
NULL if it is in any doubt. A line feed or a zero byte follows every record, and stops every loop.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from stream_perceptron._core.table cimport Table
from stream_perceptron._events.event cimport FLOAT, INTEGER, Event, KeyTree, ScannedValue

ctypedef const unsigned char* Cursor


cdef enum:
    LABEL_SLOT_BITS = 6
    LABEL_SLOTS = 1 << LABEL_SLOT_BITS
    LAST_ASCII = 127
    LONGEST_RECORD = 65536  # bytes, so that a list's positions stay below NOT_AN_ITEM
    EXACT_DIGITS = 15  # a double holds every whole number of so many digits
    INTEGER_DIGITS = 18  # and an int64 of so many
    EXACT_POWER_COUNT = 23  # a double holds the powers of ten from 1 to 1e22


cdef enum Part:  # what a top-level field is to the event
    LABEL, WEIGHT, ID, TIME, COMPARED, FEATURE
    DOUBTFUL  # a record that has such a field is left to the format's decoder


cdef struct Scan:  # what was read of one record
    Cursor start, end
    ScannedValue* values
    char* unescaped
    int32_t n_values, n_unescaped
    unsigned int parts_found  # a bit for each Part
    bint is_flat  # whether the values say all that the record does
    ScannedValue[5] parts


cdef class Scanner:
    cdef KeyTree key_tree
    cdef tuple part_names
    cdef object decode  # gives the features of a record that is not flat
    cdef object label_of, id_of  # give a type to the text of these parts; None if text stays text
    # The short labels that it has met, and their texts as words, each in the slot of its hash.
    cdef list labels_met
    cdef uint64_t[<int>LABEL_SLOTS] label_words
    cdef dict partition
    cdef Table constants  # the partition's features, which every event gets
    cdef Py_ssize_t n_constants
    cdef bytes constants_text
    cdef Table values, unescaped  # room for one record
    cdef uint64_t misses  # how many records in a row it could not read

    cdef Part part_named(self, str key) except *
    cdef int add_constant(self, str name, value) except -1
    cdef bint read_record(self, Scan* scan) noexcept nogil
    cdef Event scan_within(self, bytes source, Cursor start, Cursor end)
    cdef Event make_event(self, bytes source, const Scan* scan)
    cpdef Event scan(self, bytes record)


cdef double[<int>EXACT_POWER_COUNT] EXACT_POWERS  # of ten

cdef Cursor read_long_number(Cursor start, Cursor at, uint64_t digits, Py_ssize_t count,
                             Py_ssize_t exponent, ScannedValue* out) noexcept nogil


cdef inline bint is_digit(unsigned char byte) noexcept nogil:
    return <unsigned char>(byte - ord("0")) < 10


cdef inline unsigned char small_letter(unsigned char byte) noexcept nogil:
    """Of an ASCII letter in either case. Only letters give a letter."""
    return byte | 0x20


cdef inline Cursor read_digits(Cursor at, uint64_t* digits) noexcept nogil:
    cdef uint64_t value = digits[0]
    while is_digit(at[0]):
        value = value * 10 + (at[0] - ord("0"))
        at += 1
    digits[0] = value
    return at


cdef inline Cursor read_decimals(Cursor at, Cursor end, uint64_t* digits) noexcept nogil:
    """As `read_digits`, four at a time while it can."""
    cdef uint32_t word
    while end - at >= 4:
        word = at[0] | at[1] << 8 | at[2] << 16 | <uint32_t>at[3] << 24
        # Adding 0x46 sets the top bit of a byte above "9", and taking 0x30 that of one below "0".
        if ((word + 0x46464646U) | (word - 0x30303030U)) & 0x80808080U:
            break
        word -= 0x30303030U
        word = word * 10 + (word >> 8)  # its first and third bytes now hold two digits each
        digits[0] = digits[0] * 10000 + (word & 0xFF) * 100 + (word >> 16 & 0xFF)
        at += 4
    return read_digits(at, digits)


cdef inline Cursor read_number(Cursor start, Cursor end, ScannedValue* out) noexcept nogil:
    """A number as JSON writes it."""
    # The sign is arithmetic, since no branch predictor can guess it.
    cdef int64_t is_negative = start[0] == b"-"
    cdef uint64_t digits = 0
    cdef Cursor first = start + is_negative
    cdef Cursor at = read_digits(first, &digits)
    cdef Py_ssize_t count = at - first, decimals = 0
    if count != 1 and (count == 0 or first[0] == b"0"):  # JSON has no leading zeros
        return NULL
    if at[0] == b".":
        first = at + 1
        at = read_decimals(first, end, &digits)
        decimals = at - first
        if not decimals:
            return NULL
    if small_letter(at[0]) == b"e" or (decimals and count + decimals > EXACT_DIGITS):
        return read_long_number(start, at, digits, count + decimals, -decimals, out)
    if not decimals:
        out.type, out.content.whole = INTEGER, digits * (1 - 2 * is_negative)
        if count > INTEGER_DIGITS or (is_negative and not digits):  # -0 is the decoder's to type
            return NULL
        return at
    # Both sides are exact, so the quotient is correctly rounded (Clinger 1990).
    out.type, out.content.number = FLOAT, <int64_t>digits / EXACT_POWERS[decimals]
    out.content.number *= 1 - 2 * is_negative
    return at


cdef inline Cursor skip_utf8(Cursor at) noexcept nogil:
    """One character of 2 to 4 bytes, in its shortest spelling, and no surrogate."""
    cdef Py_ssize_t i, size = 2 if at[0] < 0xE0 else 3 if at[0] < 0xF0 else 4
    if not 0xC2 <= at[0] <= 0xF4:
        return NULL
    for i in range(1, size):
        if at[i] & 0xC0 != 0x80:
            return NULL
    # The ranges are those of RFC 3629, section 4.
    if (at[0] == 0xE0 and at[1] < 0xA0) or (at[0] == 0xED and at[1] >= 0xA0):
        return NULL
    if (at[0] == 0xF0 and at[1] < 0x90) or (at[0] == 0xF4 and at[1] >= 0x90):
        return NULL
    return at + size
