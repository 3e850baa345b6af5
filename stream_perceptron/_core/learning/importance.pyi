from typing import final

@final
class Importance: ...  # used from Cython only: see importance.pxd
