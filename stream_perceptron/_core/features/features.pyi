from typing import final

@final
class Features: ...  # used from Cython only: see features.pxd
