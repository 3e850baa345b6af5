from typing import final

@final
class Weights: ...  # used from Cython only: see weights.pxd
