# Used from Cython only: see moments.pxd.
