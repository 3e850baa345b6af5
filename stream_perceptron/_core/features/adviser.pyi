from typing import final

@final
class Adviser: ...  # used from Cython only: see adviser.pxd
