from typing import Any

import numpy as np
from numpy.typing import NDArray

STATISTICS: np.dtype[np.void]
BAND_MIDDLES: NDArray[np.float64]

def unite(
    saved_names: list[dict[str, Any]], limit: int
) -> tuple[dict[str, Any], list[NDArray[np.int32]], int]: ...
def look_up(
    saved: dict[str, Any], saved_wanted: dict[str, Any], limit: int
) -> NDArray[np.int32]: ...
def refresh_scales(statistics: NDArray[np.void]) -> None: ...
