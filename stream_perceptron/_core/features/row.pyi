from collections.abc import Callable
from typing import Any, final

@final
class Nodes:
    def __new__(cls, decode: Callable[[bytes], dict[str, Any]]) -> Nodes: ...

@final
class Row:
    def as_dict(self) -> dict[str, Any]: ...
