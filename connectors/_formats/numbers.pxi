# Numbers as CSV and libsvm write them, and those of any format with many digits or an exponent.

from libc.math cimport fabs
from libc.string cimport memcpy

cdef extern from "Python.h":
    double PyOS_string_to_double(const char* text, char** end, void* overflow) except? -1

cdef enum:
    REACH = 130  # of the powers of ten that are read here


cdef struct Power:
    uint64_t top, rest  # the first 128 bits of a power of ten, rounded down
    int exponent  # the power is about top × 2^exponent


cdef Power[2 * REACH + 1] POWERS


cdef int fill_tables() except -1:
    ten = int("10")  # Python's integers are exact at any size
    for i in range(23):
        EXACT_POWERS[i] = float(ten**i)
    for i in range(-REACH, REACH + 1):
        scaled = (ten**i << 1024) if i >= 0 else (ten**0 << 1024) // ten**-i
        shift = scaled.bit_length() - 64
        top, rest = divmod(scaled >> (shift - 64), ten**0 << 64)
        POWERS[REACH + i] = Power(top, rest, shift - 1024)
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
    return 63 - (<int>(bits >> 52) - 1023)


cdef bint multiply_by_power(uint64_t digits, Py_ssize_t exponent, double* out) noexcept nogil:
    """digits × 10^exponent, unless it is too near a tie to tell (after Lemire 2021)."""
    cdef Power power = POWERS[REACH + exponent]
    cdef int shift = leading_zeros(digits)
    # The true product is at least this, and less than 2 more.
    cdef uint64_t product = multiply_high(digits << shift, power.top)
    cdef int spare = 10 + (product >> 63)  # bits below a double's 53
    cdef uint64_t half = 1ULL << (spare - 1)
    cdef uint64_t low, more
    if (product & (2 * half - 1)) - (half - 1) <= 1:
        # 64 bits more. The true ones are again at least these, and less than 2 more.
        low, more = (digits << shift) * power.top, multiply_high(digits << shift, power.rest)
        low += more
        product += low < more
        if low + 2 <= 2:
            return False
    # The leading 1 adds itself to the exponent, and so does a carry out of the rounding.
    cdef uint64_t bits = <uint64_t>(1023 + 51 + 64 + spare + power.exponent - shift) << 52
    bits += ((product >> (spare - 1)) + 1) >> 1
    memcpy(out, &bits, 8)
    return True


cdef Cursor read_as_python_does(Cursor start, double* out) noexcept with gil:
    cdef char* stop
    out[0] = PyOS_string_to_double(<const char*>start, &stop, NULL)
    return <Cursor>stop


cdef Cursor read_long_number(Cursor start, Cursor at, uint64_t digits, Py_ssize_t count,
                             Py_ssize_t exponent, ScannedValue* out) noexcept nogil:
    """Goes on from the end of the digits, of which there are `count`."""
    cdef uint64_t written = 0
    cdef Cursor first
    if at[0] | 32 == b"e":
        first = at + 2 if at[1] in b"+-" else at + 1
        at = read_digits(first, &written)
        if not 0 < at - first <= 3:
            return NULL
        exponent += -<Py_ssize_t>written if first[-1] == b"-" else <Py_ssize_t>written
    if not -REACH <= exponent <= REACH or count > REACH:
        return NULL
    first = start + 1 if start[0] == b"-" else start
    while count > 19 and first[0] in b"0.":  # leading zeros cannot have overflowed `digits`
        count -= first[0] == b"0"
        first += 1
    cdef double* number = &out.content.number
    out.type, number[0] = FLOAT, 0
    if count > 19 or (digits and not multiply_by_power(digits, exponent, number)):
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
    if at[0] | 32 == b"e" and (is_digit(at[1]) or (at[1] in b"+-" and is_digit(at[2]))):
        return read_long_number(start, at, digits, count + decimals, -decimals, out)
    if count + decimals > EXACT_DIGITS:
        if at[0] | 32 == b"e" or count > 19:  # such as an id, which is not worth taking the GIL
            return NULL
        return read_long_number(start, at, digits, count + decimals, -decimals, out)
    out.type, out.content.number = FLOAT, <int64_t>digits / EXACT_POWERS[decimals]
    out.content.number *= 1 - 2 * is_negative
    return at
