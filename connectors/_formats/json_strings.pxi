# JSON's strings, and their escapes.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy, strlen

from stream_perceptron._events.event cimport ESCAPED_STRING, STRING, ScannedValue, Text

from .text cimport LAST_ASCII, Cursor, Scan, is_digit, skip_utf8, small_letter

cdef enum:
    ESCAPE_SIZE = 6  # of \uXXXX
    # UTF-16 writes a code from FIRST_PAIRED on as two surrogates, each with ten of its bits.
    FIRST_PAIRED = 0x10000
    HIGH_SURROGATES = 0xD800
    LOW_SURROGATES = 0xDC00
    AFTER_SURROGATES = 0xE000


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
    while at[0] > LAST_ASCII:
        at = skip_utf8(at)
        if at == NULL:
            return NULL
        at = skip_plain_text(at, end)
    return at if at[0] >= b" " else NULL


cdef inline Cursor skip_plain_text(Cursor at, Cursor end) noexcept nogil:
    """Stops at a quote, a backslash, a control character or a byte that is not ASCII."""
    cdef uint64_t word, controls, quotes, backslashes
    cdef uint64_t ones = 0x0101010101010101ULL  # times a byte, this repeats it eight times
    while end - at >= 8:
        memcpy(&word, at, 8)
        # A subtraction that goes below zero sets the byte's top bit, which is clear in ASCII.
        controls = word - ord(" ") * ones
        quotes = (word ^ ord('"') * ones) - ones
        backslashes = (word ^ ord("\\") * ones) - ones
        if (word | controls | quotes | backslashes) & 0x80 * ones:
            break
        at += 8
    while b" " <= at[0] <= LAST_ASCII and at[0] != b'"' and at[0] != b"\\":
        at += 1
    return at


cdef int read_code(Cursor at) noexcept nogil:
    """The value of \\uXXXX, or -1."""
    cdef int i, code = 0
    if at[0] != b"\\" or at[1] != b"u":
        return -1
    for i in range(2, ESCAPE_SIZE):
        if is_digit(at[i]):
            code = code * 16 + at[i] - ord("0")
        elif b"a" <= small_letter(at[i]) <= b"f":
            code = code * 16 + 10 + small_letter(at[i]) - ord("a")
        else:
            return -1
    return code


cdef Cursor read_escape(Cursor at, char** out) noexcept nogil:
    """Writes the character as UTF-8, which is never longer than its escape, and moves `out` on."""
    cdef const char* letters = b'"\\/bfnrt'
    cdef const char* meanings = b'"\\/\b\f\n\r\t'
    cdef size_t i
    for i in range(strlen(letters)):
        if at[1] == letters[i]:
            out[0] = write_utf8(out[0], meanings[i])
            return at + 2
    cdef int low, code = read_code(at)
    if HIGH_SURROGATES <= code < LOW_SURROGATES:
        at += ESCAPE_SIZE
        low = read_code(at)
        if not LOW_SURROGATES <= low < AFTER_SURROGATES:
            return NULL
        code = FIRST_PAIRED + ((code - HIGH_SURROGATES) << 10) + low - LOW_SURROGATES
    elif code < 0 or LOW_SURROGATES <= code < AFTER_SURROGATES:
        return NULL
    out[0] = write_utf8(out[0], code)
    return at + ESCAPE_SIZE


cdef char* write_utf8(char* out, int code) noexcept nogil:
    """Returns the end of what it wrote."""
    if code <= LAST_ASCII:
        out[0] = code
        return out + 1
    cdef int i, size = 2 if code < 0x800 else 3 if code < 0x10000 else 4
    for i in range(size - 1, 0, -1):  # each later byte is 10xxxxxx
        out[i], code = 0x80 | code & 0x3F, code >> 6
    out[0] = <char>(0xF00 >> size | code)  # the first starts with `size` ones
    return out + size
