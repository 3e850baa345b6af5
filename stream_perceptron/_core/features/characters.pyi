# Used from Cython only: see characters.pxd.
