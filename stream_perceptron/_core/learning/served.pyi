from typing import final

@final
class Served: ...  # used from Cython only: see served.pxd
