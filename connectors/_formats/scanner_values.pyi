# Used from Cython only: see scanner_values.pxd.
