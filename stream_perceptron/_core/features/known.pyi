from typing import final

@final
class KnownFields: ...  # used from Cython only: see known.pxd
