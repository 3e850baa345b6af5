"""The rows of short categories and tokens that came before, so that no name need be built."""

cimport cython
from libc.string cimport memset

memset(ONES_THEN_ZEROS, 0xFF, LONGEST_PIECE)


@cython.final
cdef class Pieces:
    """A cache with one place for each piece, which a later one may take. It changes no result."""

    cdef int put(self, Piece piece, int32_t row) except -1:
        """The row must keep this name for good."""
        if not piece.tag:
            return 0
        if self.table is None:
            self.table = Table(sizeof(Piece))
            self.table.reserve(1 << PIECE_BITS)
        piece.row = row
        self.place(piece)[0] = piece
        return 0
