"""A model's settings, as one value."""

from dataclasses import dataclass
from typing import Any, Literal

DEFAULT_MAX_FEATURES = 2**20
DEFAULT_MAX_MEMORY = 2**30


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What the compiled core runs by: checked, and with one spelling for each meaning."""

    classes: Any = None
    class_weight: Literal["balanced"] | dict[Any, float] | None = None
    threshold: float | None = None
    max_features: int = DEFAULT_MAX_FEATURES
    max_memory: int = DEFAULT_MAX_MEMORY
    text: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    fit_bias: bool = True
    uniform: bool = False
    seed: int = 0
    scale: bool = True
    linear: bool = False
