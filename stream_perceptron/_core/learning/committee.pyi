from typing import final

@final
class Committee: ...  # used from Cython only: see committee.pxd
