# Used from Cython only: see row_encoding.pxd.
