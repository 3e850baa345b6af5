from typing import final

@final
class Pieces: ...  # used from Cython only: see pieces.pxd
