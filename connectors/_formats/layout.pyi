from typing import Any, Self, final

@final
class Layout: ...  # used from Cython only

@final
class LayoutDecoder:
    def __new__(cls, label: str | None, weight: str | None, patience: int) -> Self: ...
    def decode(self, record: bytes) -> Any: ...
