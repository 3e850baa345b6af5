# Writes columns as JSON objects, a line for each row, with no dict in between.

from cpython.bytearray cimport PyByteArray_AS_STRING
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memchr, memcpy

from stream_perceptron._core.table cimport Table

cdef enum:
    DECIMALS = 6
    LONGEST_NUMBER = 32

PER_UNIT = 10 ** <int>DECIMALS


cdef struct Column:
    const char* key  # with the comma or brace before it, and the colon
    Py_ssize_t key_size
    const char* at
    const char* end


cdef inline char* write_decimal(char* out, int64_t millionths) noexcept:
    cdef char[LONGEST_NUMBER] text
    cdef uint64_t rest = abs(millionths)
    cdef int start = LONGEST_NUMBER, end = LONGEST_NUMBER
    for _ in range(DECIMALS):
        start -= 1
        text[start], rest = 48 + rest % 10, rest // 10
    while end > start + 1 and text[end - 1] == b"0":
        end -= 1
    start -= 1
    text[start] = b"."
    while rest or text[start] == b".":
        start -= 1
        text[start], rest = 48 + rest % 10, rest // 10
    out[0] = b"-"
    out += millionths < 0
    memcpy(out, text + start, end - start)
    return out + end - start


def decimal_lines(const int64_t[::1] millionths not None):
    """A line for each number. It is far quicker than finding a float's shortest digits."""
    cdef bytearray lines = bytearray(LONGEST_NUMBER * millionths.shape[0])
    cdef char* out = PyByteArray_AS_STRING(lines)
    cdef Py_ssize_t i
    for i in range(millionths.shape[0]):
        out = write_decimal(out, millionths[i]) + 1
        out[-1] = b"\n"
    return PyByteArray_AS_STRING(lines)[:out - PyByteArray_AS_STRING(lines)]


def object_lines(list keys not None, list values not None, Py_ssize_t rows):
    """`keys` are in JSON. Each of `values` has a line of JSON for each row."""
    if not keys:
        return b""
    cdef Table table = Table(sizeof(Column))
    cdef Py_ssize_t i, size, width = len(keys)
    table.reserve(width)
    cdef Column* columns = <Column*>table.data
    cdef bytes opening, column
    openings = [(b"," if i else b"{") + keys[i] + b":" for i in range(width)]
    for i in range(width):
        opening, column = openings[i], values[i]
        columns[i] = Column(opening, len(opening), column, <const char*>column + len(column))
    cdef bytearray lines = bytearray(rows * (2 + sum(map(len, openings))) + sum(map(len, values)))
    cdef char* out = PyByteArray_AS_STRING(lines)
    cdef const char* feed
    for _ in range(rows):
        for i in range(width):
            feed = <const char*>memchr(columns[i].at, b"\n", columns[i].end - columns[i].at)
            if feed == NULL:
                raise ValueError("a column has too few values")
            size = feed - columns[i].at
            memcpy(out, columns[i].key, columns[i].key_size)
            memcpy(out + columns[i].key_size, columns[i].at, size)
            out, columns[i].at = out + columns[i].key_size + size, feed + 1
        memcpy(out, b"}\n", 2)
        out += 2
    return PyByteArray_AS_STRING(lines)[:out - PyByteArray_AS_STRING(lines)]
