from collections.abc import Callable, Sequence
from typing import Any, Self, final

@final
class LazyEvents:
    def __new__(
        cls,
        records: Sequence[bytes],
        quickly: Callable[[bytes], Any],
        carefully: Callable[[Sequence[bytes]], Any],
    ) -> Self: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Any: ...
