"""One field's values in a few sampled events, and how far apart two such blocks are."""

from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.ref cimport PyObject
from cpython.unicode cimport PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_KIND
from libc.math cimport fabs, isnan
from libc.stdint cimport uint32_t
from libc.string cimport memset

cdef extern from "Python.h":
    double PyOS_string_to_double(const char* text, char** end, PyObject* overflow) except? -1

cdef int FEWEST_VALUES = 24  # values on each side, for a comparison to mean anything
cdef Py_ssize_t HASHED_BYTES = 48  # of a text
cdef Py_ssize_t LONGEST_NUMBER = 31  # characters
cdef double LARGEST_FLOAT = 1e38


cdef enum:
    BLOCK = 64  # sampled events
    KINDS = 256  # of a value, as one byte holds them


cdef enum:
    ABSENT, NUMBER, ZERO, TRUE, FALSE, OTHER, FIRST_TEXT  # a text's hash takes the kinds from here


cdef struct Block:
    float[BLOCK] numbers  # 0 for every kind but NUMBER
    unsigned char[BLOCK] kinds


cdef int record_value(Block* block, int at, object value) except -1:
    if type(value) is float:
        record_number(block, at, PyFloat_AS_DOUBLE(value))
    elif type(value) is str:
        record_text(block, at, <str>value)
    elif type(value) is bool:
        block.kinds[at] = TRUE if value else FALSE
    elif isinstance(value, (int, float)) or hasattr(value, "__float__"):
        try:
            record_number(block, at, value)
        except (TypeError, ValueError, OverflowError):
            block.kinds[at] = OTHER
    elif value is not None:
        block.kinds[at] = OTHER
    return 0


cdef inline void record_number(Block* block, int at, double number) noexcept:
    if not isnan(number):
        block.numbers[at] = max(min(number, LARGEST_FLOAT), -LARGEST_FLOAT)
        block.kinds[at] = NUMBER if block.numbers[at] else ZERO


cdef int record_text(Block* block, int at, str text) except -1:
    cdef const unsigned char* data = <unsigned char*>PyUnicode_DATA(text)
    cdef Py_ssize_t i, size = PyUnicode_GET_LENGTH(text) * PyUnicode_KIND(text)
    cdef char* end
    cdef double number
    if size == 0 or (size == 1 and data[0] == b"?"):
        return 0
    cdef unsigned char first_digit = data[1] if data[0] == b"-" else data[0]
    if PyUnicode_KIND(text) == 1 and size <= LONGEST_NUMBER and b"0" <= first_digit <= b"9":
        number = PyOS_string_to_double(<char*>data, &end, NULL)
        if end == <char*>data + size:
            record_number(block, at, number)
            return 0
    cdef uint32_t digest = 2166136261U  # FNV-1a: Python's own hash differs between processes
    for i in range(min(size, HASHED_BYTES)):
        digest = (digest ^ data[i]) * 16777619U
    block.kinds[at] = FIRST_TEXT + digest % (KINDS - FIRST_TEXT)
    return 0


cdef void sort_block(Block* block, int size) noexcept:
    """Sorts the first `size` numbers and kinds. Those of one event no longer go together."""
    cdef int i, j
    for i in range(1, size):  # by insertion, since most blocks are sorted already
        j = i
        while j and block.numbers[j - 1] > block.numbers[j]:
            block.numbers[j - 1], block.numbers[j] = block.numbers[j], block.numbers[j - 1]
            j -= 1
        j = i
        while j and block.kinds[j - 1] > block.kinds[j]:
            block.kinds[j - 1], block.kinds[j] = block.kinds[j], block.kinds[j - 1]
            j -= 1


cdef int count_present(Block* block) noexcept:
    cdef int i, count = 0
    for i in range(BLOCK):
        if block.kinds[i] != ABSENT:
            count += 1
    return count


cdef object median_of(Block* block):
    """Of a sorted block's numbers, or None if it has none."""
    cdef float[BLOCK] values
    cdef int i, zeros = 0, size = copy_nonzero(block, values)
    for i in range(BLOCK):
        if block.kinds[i] == ZERO:
            zeros += 1
    numbers = sorted([values[i] for i in range(size)] + [0.0] * zeros)
    return float(f"{numbers[len(numbers) // 2]:.6g}") if numbers else None


cdef double distance_between(Block* one, Block* other) noexcept:
    """From 0 to 1, between two sorted blocks; negative if either has too few values."""
    if min(count_present(one), count_present(other)) < FEWEST_VALUES:
        return -1
    return max(kinds_apart(one, other), numbers_apart(one, other))


cdef double kinds_apart(Block* one, Block* other) noexcept:
    """The total variation: the share of the values that would have to change their kind."""
    cdef int[KINDS] surplus
    cdef int i, total = 0, ones = count_present(one), others = count_present(other)
    memset(surplus, 0, sizeof(surplus))
    for i in range(BLOCK):
        surplus[one.kinds[i]] += others
        surplus[other.kinds[i]] -= ones
    for i in range(ABSENT + 1, KINDS):
        total += abs(surplus[i])
    return total / (2.0 * ones * others)


cdef double numbers_apart(Block* one, Block* other) noexcept:
    """Kuiper's statistic, which unlike Kolmogorov's also sees a change of spread in full."""
    cdef float[BLOCK] a, b
    cdef int i = 0, j = 0, size_a = copy_nonzero(one, a), size_b = copy_nonzero(other, b)
    cdef double gap, ahead = 0, behind = 0
    cdef float value
    if min(size_a, size_b) < FEWEST_VALUES:
        return 0
    while i < size_a and j < size_b:
        value = min(a[i], b[j])
        while i < size_a and a[i] <= value:
            i += 1
        while j < size_b and b[j] <= value:
            j += 1
        gap = <double>i / size_a - <double>j / size_b
        ahead, behind = max(ahead, gap), min(behind, gap)
    return ahead - behind


cdef int copy_nonzero(Block* block, float* out) noexcept:
    """Zeros are left out, since they would hide a change in a field that is mostly zero."""
    cdef int i, size = 0
    for i in range(BLOCK):
        if fabs(block.numbers[i]) > 0:
            out[size] = block.numbers[i]
            size += 1
    return size
