from typing import Self, final

@final
class Memory:
    def __new__(cls, limit: int) -> Self: ...
