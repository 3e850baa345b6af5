from typing import final

@final
class Encoder: ...  # used from Cython only: see encoder.pxd
