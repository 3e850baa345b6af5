from typing import final

@final
class Calibration: ...  # used from Cython only: see calibration.pxd
