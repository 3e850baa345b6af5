from typing import Any, final

from stream_perceptron._core.learning.cells import Cells

from .member import Member

@final
class Bayes(Member):
    def __init__(self, spec: dict[str, Any], features: Any, memory: Any, settings: Any) -> None: ...
    @property
    def cells(self) -> Cells: ...
