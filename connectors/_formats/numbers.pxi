# Numbers as CSV and libsvm write them, and those of any format with many digits or an exponent.

from libc.math cimport fabs
from libc.stdint cimport UINT64_MAX
from libc.string cimport memcpy

cdef extern from "Python.h":
    double PyOS_string_to_double(const char* text, char** end, void* overflow) except? -1

cdef enum:
    MOST_EXPONENT = 130  # of ten, either way; a model takes no number beyond 1e100 anyway
    MOST_EXPONENT_DIGITS = 3
    WORD_DIGITS = 19  # 64 bits hold every whole number of so many digits
    # The layout of a double.
    FRACTION_BITS = 52
    EXPONENT_BIAS = 1023


cdef struct Power:
    uint64_t top, rest  # the first 128 bits of a power of ten, rounded down
    int exponent  # the power is about top × 2^exponent


cdef Power[2 * MOST_EXPONENT + 1] POWERS


cdef int fill_tables() except -1:
    cdef object ten = 10, one = 1  # as Python's integers, which are exact at any size
    headroom = 1024  # bits, so that the smallest power still has 128 that count
    for i in range(EXACT_POWER_COUNT):
        EXACT_POWERS[i] = float(ten**i)
    for i in range(-MOST_EXPONENT, MOST_EXPONENT + 1):
        scaled = (ten**i << headroom) if i >= 0 else (one << headroom) // ten**-i
        shift = scaled.bit_length() - 64
        top, rest = divmod(scaled >> (shift - 64), one << 64)
        POWERS[MOST_EXPONENT + i] = Power(top, rest, shift - headroom)
    return 0


fill_tables()


cdef inline uint64_t multiply_high(uint64_t a, uint64_t b) noexcept nogil:
    """The top 64 bits of the product."""
    cdef uint64_t a_low = <uint32_t>a, b_low = <uint32_t>b
    cdef uint64_t one = (a >> 32) * b_low + (a_low * b_low >> 32)
    cdef uint64_t other = a_low * (b >> 32) + <uint32_t>one
    return (a >> 32) * (b >> 32) + (one >> 32) + (other >> 32)


cdef inline int leading_zeros(uint64_t digits) noexcept nogil:
    """Of a number above 0, from the exponent of a double that cannot have been rounded up."""
    cdef double near = <double>(digits & ~(digits >> 1))
    cdef uint64_t bits
    memcpy(&bits, &near, 8)
    return 63 - (<int>(bits >> FRACTION_BITS) - EXPONENT_BIAS)


cdef bint multiply_by_power(uint64_t digits, Py_ssize_t exponent, double* out) noexcept nogil:
    """digits × 10^exponent, unless it is too near a tie to tell (after Lemire 2021)."""
    cdef Power power = POWERS[MOST_EXPONENT + exponent]
    cdef int shift = leading_zeros(digits)
    digits <<= shift
    # The top 64 bits of the true product are at least `product`, and less than 2 more.
    cdef uint64_t product = multiply_high(digits, power.top)
    cdef int top_bit = 62 + (product >> 63)  # since each factor has its own top bit set
    cdef int dropped = top_bit - FRACTION_BITS  # the low bits for which a double has no room
    cdef uint64_t half = 1ULL << (dropped - 1), remainder = product & (2 * half - 1)
    cdef uint64_t low, more
    if remainder == half - 1 or remainder == half:
        # Near a tie, the next 64 bits decide. They too may be up to 2 short.
        low, more = digits * power.top, multiply_high(digits, power.rest)
        low += more
        product += low < more  # the carry
        if low == 0 or low >= UINT64_MAX - 1:
            return False
    cdef uint64_t significand = ((product >> (dropped - 1)) + 1) >> 1  # rounded to the nearest
    cdef int binary_exponent = top_bit + 64 + power.exponent - shift
    # The significand's leading 1 adds 1 to the exponent's field, as does a carry from rounding.
    cdef uint64_t bits = <uint64_t>(EXPONENT_BIAS + binary_exponent - 1) << FRACTION_BITS
    bits += significand
    memcpy(out, &bits, 8)
    return True


cdef Cursor read_as_python_does(Cursor start, double* out) noexcept with gil:
    cdef char* stop
    out[0] = PyOS_string_to_double(<const char*>start, &stop, NULL)
    return <Cursor>stop


cdef Cursor read_long_number(Cursor start, Cursor at, uint64_t digits, Py_ssize_t count,
                             Py_ssize_t exponent, ScannedValue* out) noexcept nogil:
    """Goes on from `at`, the end of `count` digits. The number so far is digits × 10^exponent."""
    cdef uint64_t written = 0
    cdef Cursor first
    if small_letter(at[0]) == b"e":
        first = at + 2 if at[1] in b"+-" else at + 1
        at = read_digits(first, &written)
        if not 0 < at - first <= MOST_EXPONENT_DIGITS:
            return NULL
        exponent += -<Py_ssize_t>written if first[-1] == b"-" else <Py_ssize_t>written
    if not -MOST_EXPONENT <= exponent <= MOST_EXPONENT or count > MOST_EXPONENT:
        return NULL
    first = start + 1 if start[0] == b"-" else start
    while count > WORD_DIGITS and first[0] in b"0.":  # leading zeros add nothing to `digits`
        count -= first[0] == b"0"
        first += 1
    cdef double* number = &out.content.number
    out.type, number[0] = FLOAT, 0
    if count > WORD_DIGITS or (digits and not multiply_by_power(digits, exponent, number)):
        if read_as_python_does(start, number) != at:
            return NULL
    number[0] = fabs(number[0]) * (1 - 2 * (start[0] == b"-"))
    return at


cdef inline Cursor read_decimal(Cursor start, Cursor end, ScannedValue* out) noexcept nogil:
    """As `read_number`, but always a float, and also +1, .5, 5. and 007.

    Returns `start` if no number starts there, and NULL if only Python can read the number.
    """
    cdef int64_t is_negative = start[0] == b"-"
    cdef uint64_t digits = 0
    cdef Cursor first = start + (is_negative | (start[0] == b"+"))
    cdef Cursor at = read_digits(first, &digits)
    cdef Py_ssize_t count = at - first, decimals = 0
    if at[0] == b".":
        first = at + 1
        at = read_decimals(first, end, &digits)
        decimals = at - first
    if count + decimals == 0:
        return start
    cdef bint has_e = small_letter(at[0]) == b"e"
    if has_e and (is_digit(at[1]) or (at[1] in b"+-" and is_digit(at[2]))):
        return read_long_number(start, at, digits, count + decimals, -decimals, out)
    if count + decimals > EXACT_DIGITS:
        if has_e or count > WORD_DIGITS:  # such as an id, which is not worth taking the GIL
            return NULL
        return read_long_number(start, at, digits, count + decimals, -decimals, out)
    out.type, out.content.number = FLOAT, <int64_t>digits / EXACT_POWERS[decimals]
    out.content.number *= 1 - 2 * is_negative
    return at
