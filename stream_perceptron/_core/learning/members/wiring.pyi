from typing import final

@final
class Wiring: ...  # used from Cython only: see wiring.pxd
