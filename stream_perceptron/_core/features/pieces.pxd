cimport cython
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy

from stream_perceptron._core.table cimport Table, start_reading

from .fields cimport Field


cdef enum:
    PIECE_BITS = 14
    LONGEST_PIECE = 16


cdef struct Piece:
    uint64_t first, last  # between them they hold all of its bytes
    uint32_t tag  # its field, that field's role, and its size; 0 if it cannot be kept
    int32_t row


cdef inline uint64_t four_bytes(const char* at) noexcept nogil:
    cdef uint32_t word
    memcpy(&word, at, 4)
    return word


cdef inline uint32_t tag_of(const Field* field, Py_ssize_t size) noexcept nogil:
    return <uint32_t>field.index << 8 | <uint32_t>field.role << 5 | size


cdef inline Piece piece_of(const Field* field, const char* text, Py_ssize_t size) noexcept nogil:
    """Reads that overlap cover any size with no loop, whose length would be hard to guess."""
    cdef const unsigned char* codes = <const unsigned char*>text
    cdef Py_ssize_t inner = size >> 3 << 2
    cdef uint32_t tag = tag_of(field, size)
    if not 0 < size <= LONGEST_PIECE or field.index < 0:
        return Piece(0, 0, 0, 0)
    if size < 4:
        return Piece(codes[0] | codes[size >> 1] << 8 | codes[size - 1] << 16, 0, tag, 0)
    return Piece(
        four_bytes(text) << 32 | four_bytes(text + inner),
        four_bytes(text + size - 4) << 32 | four_bytes(text + size - 4 - inner),
        tag,
        0,
    )


cdef char[2 * LONGEST_PIECE] ONES_THEN_ZEROS


cdef inline Piece padded_piece_of(const Field* field, const char* text,
                                  Py_ssize_t size) noexcept nogil:
    """For text that has LONGEST_PIECE readable bytes, where no branch on its size is needed."""
    cdef uint64_t[2] words, masks
    if size > LONGEST_PIECE or field.index < 0:
        return Piece(0, 0, 0, 0)
    memcpy(words, text, LONGEST_PIECE)
    memcpy(masks, &ONES_THEN_ZEROS[LONGEST_PIECE - size], LONGEST_PIECE)
    return Piece(words[0] & masks[0], words[1] & masks[1], tag_of(field, size), 0)


@cython.final
cdef class Pieces:
    cdef Table table

    cdef int put(self, Piece piece, int32_t row) except -1

    cdef inline Piece* place(self, Piece piece) noexcept:
        cdef uint64_t bits = (piece.first + piece.tag) * 0x9E3779B97F4A7C15ULL
        bits = (bits ^ bits >> 32 ^ piece.last) * 0xD6E8FEB86659FD93ULL
        return <Piece*>self.table.data + (bits >> (64 - PIECE_BITS))

    cdef inline void prefetch(self, Piece piece) noexcept:
        if self.table is not None:
            start_reading(self.place(piece))

    cdef inline int32_t find(self, Piece piece) noexcept:
        """The row, or 0, which is the bias's."""
        if self.table is None:
            return 0
        cdef Piece* kept = self.place(piece)
        cdef uint64_t differences = (kept.first ^ piece.first) | (kept.last ^ piece.last)
        return kept.row * (differences | (kept.tag ^ piece.tag) == 0)
