from typing import final

@final
class Ages: ...  # used from Cython only: see ages.pxd
