from collections.abc import Callable, Sequence
from typing import Any, Self, final

@final
class Layout: ...  # used from Cython only

@final
class LayoutDecoder:
    def __new__(cls, label: str | None, weight: str | None, patience: int) -> Self: ...

@final
class LazyEvents:
    def __new__(
        cls,
        records: Sequence[bytes],
        decoder: LayoutDecoder,
        carefully: Callable[[Sequence[bytes]], Any],
    ) -> Self: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Any: ...
