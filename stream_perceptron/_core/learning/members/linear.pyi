from typing import Any, final

from stream_perceptron._core.learning.memory import Memory
from stream_perceptron._core.learning.weights import Weights

from .member import Member

@final
class Linear(Member):
    def __init__(
        self, spec: dict[str, Any], features: Any, memory: Memory, settings: Any
    ) -> None: ...
    @property
    def weights(self) -> Weights: ...
