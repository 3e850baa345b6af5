from typing import final

@final
class Blend: ...  # used from Cython only: see blend.pxd
