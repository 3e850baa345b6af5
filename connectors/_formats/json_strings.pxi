# JSON's strings, and their escapes.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from stream_perceptron._events.event cimport ESCAPED_STRING, STRING, ScannedValue, Text

from .text cimport Cursor, Scan, is_digit, skip_utf8


cdef Cursor read_string(Scan* scan, Cursor first, ScannedValue* out) noexcept nogil:
    """Starts after the opening quote."""
    cdef Cursor at = skip_unescaped(first, scan.end)
    if at != NULL and at[0] == b'"':
        out.type, out.content.text = STRING, Text(first - scan.start, at - first)
        return at + 1
    cdef char* text = scan.unescaped + scan.n_unescaped
    cdef char* written = text
    while at != NULL:
        memcpy(written, first, at - first)
        written += at - first
        if at[0] == b'"':
            out.type, out.content.text = ESCAPED_STRING, Text(scan.n_unescaped, written - text)
            scan.n_unescaped += written - text
            return at + 1
        first = read_escape(at, &written)
        at = skip_unescaped(first, scan.end) if first != NULL else NULL
    return NULL


cdef inline Cursor skip_unescaped(Cursor at, Cursor end) noexcept nogil:
    """Stops at a quote or a backslash."""
    at = skip_plain_text(at, end)
    while at[0] >= 128:
        at = skip_utf8(at)
        if at == NULL:
            return NULL
        at = skip_plain_text(at, end)
    return at if at[0] >= 32 else NULL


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


cdef int read_code(Cursor at) noexcept nogil:
    """The value of \\uXXXX, or -1."""
    cdef int i, code = 0
    if at[0] != b"\\" or at[1] != b"u":
        return -1
    for i in range(2, 6):
        if is_digit(at[i]):
            code = code * 16 + at[i] - 48
        elif b"a" <= at[i] | 32 <= b"f":
            code = code * 16 + (at[i] | 32) - 87
        else:
            return -1
    return code


cdef Cursor read_escape(Cursor at, char** out) noexcept nogil:
    """Writes the character as UTF-8, which is never longer than its escape, and moves `out` on."""
    cdef const char* letters = b'"\\/bfnrt'
    cdef const char* meanings = b'"\\/\b\f\n\r\t'
    cdef int i
    for i in range(8):
        if at[1] == letters[i]:
            out[0] = write_utf8(out[0], meanings[i])
            return at + 2
    cdef int low, code = read_code(at)
    if 0xD800 <= code < 0xDC00:
        at += 6
        low = read_code(at)
        if not 0xDC00 <= low < 0xE000:
            return NULL
        code = 0x10000 + ((code - 0xD800) << 10) + low - 0xDC00
    elif code < 0 or 0xDC00 <= code < 0xE000:
        return NULL
    out[0] = write_utf8(out[0], code)
    return at + 6


cdef char* write_utf8(char* out, int code) noexcept nogil:
    if code < 0x80:
        out[0] = code
        return out + 1
    cdef int i, size = 2 if code < 0x800 else 3 if code < 0x10000 else 4
    for i in range(size - 1, 0, -1):
        out[i], code = 0x80 | code & 0x3F, code >> 6
    out[0] = <char>(0xF00 >> size | code)
    return out + size
