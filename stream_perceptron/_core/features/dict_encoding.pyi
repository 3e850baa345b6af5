# Used from Cython only: see dict_encoding.pxd.
