from typing import final

@final
class Scaler: ...  # used from Cython only: see scaler.pxd
