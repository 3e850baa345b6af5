from typing import Any, final

from .member import Member

def width_for(classes: int) -> int: ...
def slots_for(bits: int, classes: int) -> int: ...

@final
class Associations(Member):
    def __init__(self, spec: dict[str, Any], features: Any, memory: Any, settings: Any) -> None: ...
