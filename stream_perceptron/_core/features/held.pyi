from typing import final

@final
class HeldEvent: ...  # used from Cython only: see held.pxd
