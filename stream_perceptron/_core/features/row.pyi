from typing import final

@final
class Row: ...  # used from Cython only: see row.pxd
