from collections.abc import Callable, Sequence
from typing import Any, Self, final

@final
class Layout:
    def __new__(cls, keys: list[str], label: str | None, weight: str | None) -> Self: ...
    def decode(self, records: Sequence[bytes], otherwise: Callable[[bytes], Any]) -> list[Any]: ...
