from typing import final

from .cells import Cells

@final
class Weights:
    steps: int
    @property
    def cells(self) -> Cells: ...
