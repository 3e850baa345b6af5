from typing import final

@final
class Roster: ...  # used from Cython only: see roster.pxd
