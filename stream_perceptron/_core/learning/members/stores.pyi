from typing import final

# Used from Cython only: see stores.pxd.
@final
class HashedRows: ...

@final
class Examples: ...
