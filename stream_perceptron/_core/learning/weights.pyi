from typing import final

from .cells import Cells

@final
class Weights:
    steps: int
    @property
    def cells(self) -> Cells: ...
    @property
    def is_averaged(self) -> bool: ...
    @property
    def has_variances(self) -> bool: ...
