from collections.abc import Iterable
from typing import NamedTuple, Self, final

class FieldHealth(NamedTuple):
    name: str
    present: float
    usually_present: float | None
    shift: float | None
    median: float | None
    usual_median: float | None

@final
class FieldWatch:
    def __new__(cls) -> Self: ...
    def ignore(self, names: Iterable[str]) -> None: ...
    def health(self) -> list[FieldHealth]: ...
