from collections.abc import Iterable
from typing import Any, final

MOST_CLASSES: int

def class_key(label: Any) -> Any: ...
def class_keys(labels: Iterable[Any]) -> list[Any]: ...

@final
class Classes:
    def __init__(self, declared: Iterable[Any] | None = None) -> None: ...
