cdef enum:  # bits
    IS_SOLID = 1  # part of some token
    IS_LETTER = 2  # runs on into one token with the letters beside it
    IS_INSIDE = 4  # for a byte: not the first of its character
    IS_UNSPACED = 8  # of a script that has no spaces between its words
    IS_FOLDED = 16  # lower case and NFC leave it alone, whatever is beside it
    IS_KNOWN = 32
    SPACE = 0
    SYMBOL = IS_SOLID
    LETTER = IS_SOLID | IS_LETTER
    UNSPACED = IS_SOLID | IS_UNSPACED


cdef int facts_of(const unsigned char* character) except -1


cdef inline int width_of(unsigned char first) noexcept:
    return 1 + (first >= 0xC0) + (first >= 0xE0) + (first >= 0xF0)
