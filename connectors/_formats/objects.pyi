import numpy as np
from numpy.typing import NDArray

PER_UNIT: float

def decimal_lines(millionths: NDArray[np.int64]) -> bytes: ...
def object_lines(keys: list[bytes], values: list[bytes], rows: int) -> bytes: ...
