"""Splits text into words, symbols and, for scripts without spaces, characters and their pairs."""

from cpython.unicode cimport PyUnicode_AsUTF8AndSize

import unicodedata

# Padded, since a handler may read 16 bytes of any token.
cdef list SHAPES = [f"<{size} digits>".encode().ljust(16) for size in range(21)]


cdef enum Kind:
    SPACE, LETTER, DIGIT, UNSPACED, SYMBOL, FAILED


cdef inline Kind kind_of(Py_UCS4 character) except FAILED:
    cdef unsigned int code = <unsigned int>character
    if code < 128:
        if 97 <= code <= 122 or code == 95:
            return LETTER
        return DIGIT if 48 <= code <= 57 else SPACE if code <= 32 or code == 127 else SYMBOL
    if (
        0x0E00 <= code <= 0x0EFF  # Thai and Lao
        or 0x3040 <= code <= 0x9FFF  # kana and Han
        or 0xF900 <= code <= 0xFAFF
        or 0x20000 <= code <= 0x3FFFF
    ):
        return UNSPACED
    if character.isalnum():
        return LETTER
    if 0xFE00 <= code <= 0xFE0F:  # only choose how an emoji is drawn
        return SPACE
    group = unicodedata.category(character)[0]
    return LETTER if group == "M" else SPACE if group in "ZC" else SYMBOL


cdef inline int end_word(
    const char* word, Py_ssize_t size, bint digits, TokenHandler handle, void* context
) except -1:
    cdef bytes shape
    if size:
        handle(context, word, size)
        # A phone number is rarely seen twice, but its length is.
        if digits:
            shape = SHAPES[min(size, 20)]
            handle(context, shape, len(b"<1 digits>") + (size > 9))
    return 0


cdef int split_tokens(str text, TokenHandler handle, void* context) except -1:
    text = text.lower()
    if not text.isascii():
        text = unicodedata.normalize("NFC", text)
    cdef Py_ssize_t size, width, at = 0, word = 0, last_unspaced = 0
    cdef const char* data = PyUnicode_AsUTF8AndSize(text, &size)
    cdef bint digits = True
    cdef Py_UCS4 character
    cdef unsigned int code
    cdef Kind kind
    for character in text:
        code = <unsigned int>character
        width = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
        kind = kind_of(character)
        if kind == LETTER or kind == DIGIT:
            digits &= kind == DIGIT
        else:
            end_word(data + word, at - word, digits, handle, context)
            word, digits = at + width, True
            if kind != SPACE:
                handle(context, data + at, width)
            if kind == UNSPACED and last_unspaced:
                handle(context, data + at - last_unspaced, last_unspaced + width)
        last_unspaced = width if kind == UNSPACED else 0
        at += width
    return end_word(data + word, at - word, digits, handle, context)


cdef unsigned char[128] ASCII_KINDS
for code in range(128):
    ASCII_KINDS[code] = kind_of(ord(chr(code).lower()))


cdef int split_ascii(const char* text, Py_ssize_t size, char* lowered, TokenHandler handle,
                     void* context) except -1:
    """As `split_tokens`, with no Python object. `lowered` has room for `size` bytes."""
    cdef Py_ssize_t at, word = 0
    cdef bint digits = True
    cdef unsigned char kind
    for at in range(size):
        lowered[at] = text[at] | (32 if <unsigned char>(text[at] - 65) < 26 else 0)
    for at in range(size):
        kind = ASCII_KINDS[<int>text[at]]
        if kind == LETTER or kind == DIGIT:
            digits &= kind == DIGIT
        else:
            end_word(lowered + word, at - word, digits, handle, context)
            word, digits = at + 1, True
            if kind == SYMBOL:
                handle(context, lowered + at, 1)
    return end_word(lowered + word, size - word, digits, handle, context)
