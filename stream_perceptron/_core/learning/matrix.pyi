from typing import final

@final
class LabelCache: ...  # used from Cython only: see matrix.pxd
