cimport cython
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy

from stream_perceptron._core.table cimport Table

from .fields cimport Field


cdef enum:
    PIECE_BITS = 14
    LONGEST_PIECE = 24


cdef struct Piece:
    uint64_t first, middle, last  # between them they hold all of its bytes
    uint32_t tag  # its field, that field's role, and its size; 0 if it cannot be kept
    int32_t row


cdef inline uint64_t eight_bytes(const char* text, Py_ssize_t at, Py_ssize_t size) noexcept nogil:
    """Of a text of 4 bytes or more. What would lie past its end is its last four again."""
    cdef uint32_t one, other
    memcpy(&one, text + min(at, size - 4), 4)
    memcpy(&other, text + min(at + 4, size - 4), 4)
    return <uint64_t>one << 32 | other


cdef inline uint32_t tag_of(const Field* field, Py_ssize_t size) noexcept nogil:
    return <uint32_t>field.index << 8 | <uint32_t>field.role << 5 | size


cdef inline Piece piece_of(const Field* field, const char* text, Py_ssize_t size) noexcept nogil:
    """Reads that overlap cover any size with no loop, whose length would be hard to guess."""
    cdef const unsigned char* codes = <const unsigned char*>text
    cdef uint32_t tag = tag_of(field, size)
    if not 0 < size <= LONGEST_PIECE or field.index < 0:
        return Piece(0, 0, 0, 0, 0)
    if size < 4:
        return Piece(codes[0] | codes[size >> 1] << 8 | codes[size - 1] << 16, 0, 0, tag, 0)
    return Piece(
        eight_bytes(text, 0, size), eight_bytes(text, 8, size), eight_bytes(text, 16, size), tag, 0
    )


cdef char[2 * LONGEST_PIECE] ONES_THEN_ZEROS


cdef inline Piece padded_piece_of(const Field* field, const char* text,
                                  Py_ssize_t size) noexcept nogil:
    """For text that has LONGEST_PIECE readable bytes, where no branch on its size is needed."""
    cdef uint64_t[3] words, masks
    if size > LONGEST_PIECE or field.index < 0:
        return Piece(0, 0, 0, 0, 0)
    memcpy(words, text, LONGEST_PIECE)
    memcpy(masks, &ONES_THEN_ZEROS[LONGEST_PIECE - size], LONGEST_PIECE)
    return Piece(
        words[0] & masks[0], words[1] & masks[1], words[2] & masks[2], tag_of(field, size), 0
    )


@cython.final
cdef class Pieces:
    cdef Table table
    cdef Piece* places  # NULL until the first is put

    cdef int put(self, Piece piece, int32_t row) except -1

    cdef inline Piece* place(self, Piece piece, int way) noexcept:
        cdef uint64_t bits = (piece.first + piece.tag) * 0x9E3779B97F4A7C15ULL
        bits = (bits ^ bits >> 32 ^ (piece.middle + 3 * piece.last)) * 0xD6E8FEB86659FD93ULL
        return self.places + (bits >> (64 - PIECE_BITS) ^ way)

    cdef inline int32_t find_at(self, Piece piece, int way) noexcept:
        if self.places == NULL:
            return 0
        cdef Piece* kept = self.place(piece, way)
        cdef uint64_t differences = (kept.first ^ piece.first) | (kept.middle ^ piece.middle)
        differences |= (kept.last ^ piece.last) | (kept.tag ^ piece.tag)
        return kept.row * (differences == 0)

    cdef inline int32_t find(self, Piece piece) noexcept:
        """The row, or 0, which is the bias's."""
        return self.find_at(piece, 0) or self.find_at(piece, 1)

    cdef inline void find_all(self, Piece* pieces, Py_ssize_t count) noexcept:
        """Sets their rows. Nothing here waits for a row, so the reads overlap."""
        cdef Py_ssize_t i
        for i in range(count):
            pieces[i].row = self.find_at(pieces[i], 0) | self.find_at(pieces[i], 1)
