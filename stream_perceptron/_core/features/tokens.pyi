# Used from Cython only: see tokens.pxd.
