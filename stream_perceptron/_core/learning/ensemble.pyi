from typing import Any

from typing_extensions import disjoint_base

@disjoint_base
class Ensemble:
    def __init__(self, spec: dict[str, Any], members: list[Any], features: Any) -> None: ...
    @property
    def members(self) -> list[Any]: ...
