"""Splits text into words, symbols and, for scripts without spaces, characters and their pairs.

No branch predictor can guess where a word ends, so the ends are found as bits, 64 bytes at a time.
"""

cimport cython
from libc.string cimport memcpy, memset

import unicodedata

cdef extern from *:
    """
    #if defined(_MSC_VER)
    #include <intrin.h>
    static int lowest_bit(unsigned long long bits) {
        unsigned long place;
        _BitScanForward64(&place, bits);
        return place;
    }
    #else
    #define lowest_bit __builtin_ctzll
    #endif
    """
    int lowest_bit(uint64_t bits) noexcept nogil

cdef enum:
    MOST_DIGITS = 20  # a longer run of digits has the same shape
    LOWER_CASE_BIT = 32
    PRINTABLE = 94  # characters of ASCII, from ! to ~

cdef list SHAPES = [f"<{size} digits>".encode().ljust(PADDING) for size in range(MOST_DIGITS + 1)]


@cython.final
cdef class Tokenizer:
    """After `begin`, each `split_next` puts more of the text's tokens in `tokens`."""

    def __cinit__(self):
        self.folded, self.facts = Table(1), Table(1)

    cdef int begin(self, const char* text, Py_ssize_t size) except -1:
        if not take_ascii(self, text, size) and not take_the_rest(self):
            folded = unicodedata.normalize("NFC", text[:size].decode().lower()).encode()
            take_ascii(self, folded, len(folded))
            take_the_rest(self)
        self.at, self.was_solid, self.was_letter = 0, False, False
        self.last_unspaced = Token(NULL, 0)
        return 0

    cdef Py_ssize_t split_next(self) except -1:
        """Fills `tokens` from the next window of the text, and returns how many there are."""
        cdef Token[WINDOW + 1] cut
        cdef Token token, last
        cdef Py_ssize_t i, found = 0, count = 0, stop = min(self.at + WINDOW, self.size + 1)
        cdef bytes shape
        cut[0].text = self.unfinished
        while self.at < stop:
            found += cut_block(self, cut + found)
        self.unfinished = cut[found].text if self.was_solid else NULL
        for i in range(found):
            token = self.tokens[count] = cut[i]
            count += 1
            if is_number(token):  # a phone number is rarely seen twice, but its length is
                shape = SHAPES[min(token.size, <Py_ssize_t>MOST_DIGITS)]
                self.tokens[count] = Token(shape, len(b"<1 digits>") + (token.size > 9))
                count += 1
            elif self.facts.data[token.text - self.folded.data] & IS_UNSPACED:
                last, self.last_unspaced = self.last_unspaced, token
                if last.size and last.text + last.size == token.text:
                    self.tokens[count] = Token(last.text, last.size + token.size)
                    count += 1
        return count


cdef int take_ascii(Tokenizer self, const char* text, Py_ssize_t size) except -1:
    """Copies the text, and folds and classifies its ASCII. Returns whether it is all ASCII."""
    cdef Py_ssize_t at, blocks = size // BLOCK + 1
    self.folded.reserve(size + BLOCK + PADDING)
    self.facts.reserve(size + BLOCK)
    cdef unsigned char* folded = <unsigned char*>self.folded.data
    cdef unsigned char* facts = <unsigned char*>self.facts.data
    cdef unsigned char byte, is_letter, bits = 0
    memcpy(folded, text, size)
    memset(folded + size, b" ", BLOCK)
    for at in range(blocks * BLOCK):  # with no branch, so that the compiler takes many at once
        byte = folded[at] = folded[at] | LOWER_CASE_BIT * is_among(folded[at], b"A", 26)
        is_letter = is_among(byte, b"a", 26) | is_among(byte, b"0", 10) | (byte == b"_")
        facts[at] = IS_SOLID * is_among(byte, b"!", PRINTABLE) | IS_LETTER * is_letter
        bits |= byte
    self.size = size
    return bits < 0x80


cdef int take_the_rest(Tokenizer self) except -1:
    """Classifies the characters outside ASCII. Returns whether they were all folded already."""
    cdef const unsigned char* folded = <const unsigned char*>self.folded.data
    cdef Py_ssize_t at, inner
    cdef int facts, common = IS_FOLDED
    for at in range(self.size):
        if folded[at] >= 0xC0:
            facts = self.facts.data[at] = facts_of(folded + at, self.is_legacy)
            common &= facts
            for inner in range(1, width_of(folded[at])):
                self.facts.data[at + inner] = facts | IS_INSIDE
    return common != 0


cdef inline Py_ssize_t cut_block(Tokenizer self, Token* out) noexcept:
    """Returns how many tokens end in the next block. One that goes on gets only its `text`."""
    cdef const char* text = self.folded.data + self.at
    cdef const char* facts = self.facts.data + self.at
    cdef uint64_t solid = bits_with(facts, IS_SOLID), letters = bits_with(facts, IS_LETTER)
    cdef uint64_t runs_on = letters & (letters << 1 | self.was_letter) | bits_with(facts, IS_INSIDE)
    cdef uint64_t starts = solid & ~runs_on, ends = (solid << 1 | self.was_solid) & ~runs_on
    cdef Py_ssize_t count = 0, started = self.was_solid
    while starts:
        out[started].text = text + lowest_bit(starts)
        started, starts = started + 1, starts & (starts - 1)
    while ends:
        out[count].size = text + lowest_bit(ends) - out[count].text
        count, ends = count + 1, ends & (ends - 1)
    self.at, self.was_solid, self.was_letter = self.at + BLOCK, solid >> 63, letters >> 63
    return count


cdef inline uint64_t bits_with(const char* facts, uint64_t fact) noexcept:
    """A bit for each byte of a block, set if the byte has this fact."""
    cdef uint64_t word, bits = 0
    cdef int at
    for at in range(0, BLOCK, 8):
        memcpy(&word, facts + at, 8)
        # The product gathers the lowest bits of the eight bytes in its top byte.
        bits |= ((word // fact & 0x0101010101010101ULL) * 0x0102040810204080ULL >> 56) << at
    return bits


cdef inline unsigned char is_among(unsigned char byte, unsigned char first,
                                   unsigned char count) noexcept:
    return <unsigned char>(byte - first) < count


cdef inline bint is_number(Token word) noexcept:
    cdef Py_ssize_t at
    for at in range(word.size):
        if not is_among(word.text[at], b"0", 10):
            return False
    return True


cdef enum:  # facts about a character, as bits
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


cdef inline int width_of(unsigned char first) noexcept:
    return 1 + (first >= 0xC0) + (first >= 0xE0) + (first >= 0xF0)


cdef int kind_of(unsigned int code) except -1:
    if (
        0x0E00 <= code <= 0x0EFF  # Thai and Lao
        or 0x3040 <= code <= 0x9FFF  # kana and Han
        or 0xF900 <= code <= 0xFAFF  # Han, for compatibility
        or 0x20000 <= code <= 0x3FFFF  # rare Han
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


cdef int facts_of(const unsigned char* character, bint is_legacy) except -1:
    """The facts about a UTF-8 character outside ASCII. Python is asked once about each."""
    cdef int i, width = width_of(character[0])
    cdef unsigned int code = character[0] & (0x7F >> width)
    for i in range(1, width):
        code = code << 6 | character[i] & 0x3F
    if not FACTS[code]:
        FACTS[code] = IS_KNOWN | kind_of(code) | IS_FOLDED * is_folded(code)
    if not is_legacy and (0x1000 <= code <= 0x109F or 0x1780 <= code <= 0x17FF):  # Burmese, Khmer
        return FACTS[code] & IS_FOLDED | UNSPACED
    return FACTS[code]
