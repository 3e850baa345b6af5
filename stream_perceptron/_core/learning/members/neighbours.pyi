from typing import Any, final

from .member import Member

@final
class Neighbours(Member):
    def __init__(self, spec: dict[str, Any], features: Any, memory: Any, settings: Any) -> None: ...
