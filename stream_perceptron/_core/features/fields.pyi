from typing import final

@final
class Fields: ...  # used from Cython only: see fields.pxd
