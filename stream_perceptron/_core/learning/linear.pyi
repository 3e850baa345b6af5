from typing import Any, final

from .member import Member
from .memory import Memory
from .weights import Weights

@final
class Linear(Member):
    def __init__(
        self, spec: dict[str, Any], features: Any, memory: Memory, settings: Any
    ) -> None: ...
    @property
    def weights(self) -> Weights: ...
