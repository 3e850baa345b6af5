from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from stream_perceptron._events.fields import Fields

from .text import Scanner

PER_UNIT: float

@final
class JsonScanner(Scanner):
    def __init__(self, fields: Fields) -> None: ...

@final
class ElementSplitter:
    def __new__(cls, name: str) -> Self: ...
    def feed(self, chunk: bytes) -> tuple[list[bytes], list[int]]: ...
    def finish(self) -> None: ...

def decimal_lines(millionths: NDArray[np.int64]) -> bytes: ...
def object_lines(keys: list[bytes], values: list[bytes], rows: int) -> bytes: ...
