"""The rows of short categories and tokens that came before, so that no name need be built."""

cimport cython
from libc.string cimport memset

from stream_perceptron._core.table cimport first_cache_line

memset(ONES_THEN_ZEROS, 0xFF, LONGEST_PIECE)


@cython.final
cdef class Pieces:
    """A cache with two places for each piece, which later ones may take. It changes no result."""

    cdef int put(self, Piece piece, int32_t row) except -1:
        """The row must keep this name for good."""
        if not piece.tag:
            return 0
        if self.places == NULL:
            self.table = Table(sizeof(Piece))
            self.table.reserve((1 << PIECE_BITS) + 2)
            self.places = <Piece*>first_cache_line(self.table)
        piece.row = row
        cdef bint goes_beside = self.place(piece, 0).tag and not self.place(piece, 1).tag
        self.place(piece, goes_beside)[0] = piece
        return 0
