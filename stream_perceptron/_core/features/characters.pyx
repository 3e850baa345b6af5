"""What a character outside ASCII is to the tokenizer. Python is asked once about each."""

import unicodedata


cdef int kind_of(unsigned int code) except -1:
    if (
        0x0E00 <= code <= 0x0EFF  # Thai and Lao
        or 0x3040 <= code <= 0x9FFF  # kana and Han
        or 0xF900 <= code <= 0xFAFF
        or 0x20000 <= code <= 0x3FFFF
    ):
        return UNSPACED
    if chr(code).isalnum():
        return LETTER
    if 0xFE00 <= code <= 0xFE0F:  # only choose how an emoji is drawn
        return SPACE
    group = unicodedata.category(chr(code))[0]
    return LETTER if group == "M" else SPACE if group in "ZC" else SYMBOL


cdef bint is_folded(unsigned int code) except -1:
    character = chr(code)
    group = unicodedata.category(character)
    # Marks, Korean jamo and a few rare letters may combine with the character before them.
    if group[0] == "M" or 0x1100 <= code <= 0x11FF or (code > 0xFFFF and group != "So"):
        return False
    return unicodedata.normalize("NFC", character.lower()) == character


cdef unsigned char[0x110000] FACTS  # by code point; a page of it takes memory only once written


cdef int facts_of(const unsigned char* character) except -1:
    """Of valid UTF-8 that is not ASCII."""
    cdef int i, width = width_of(character[0])
    cdef unsigned int code = character[0] & (0x7F >> width)
    for i in range(1, width):
        code = code << 6 | character[i] & 0x3F
    if not FACTS[code]:
        FACTS[code] = IS_KNOWN | kind_of(code) | IS_FOLDED * is_folded(code)
    return FACTS[code]
