# Writes columns as JSON objects, a line for each row, with no dict in between.

from cpython.bytearray cimport PyByteArray_AS_STRING
from libc.string cimport memchr, memcpy

from stream_perceptron._core.table cimport Table


cdef struct Column:
    const char* key  # with the comma or brace before it, and the colon
    Py_ssize_t key_size
    const char* at
    const char* end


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
