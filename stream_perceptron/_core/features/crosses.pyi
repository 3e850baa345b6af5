from typing import final

@final
class Cross: ...  # used from Cython only: see crosses.pxd
