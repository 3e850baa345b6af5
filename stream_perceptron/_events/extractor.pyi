from typing import Any, Self, final

from .event import Event
from .fields import VALUE as VALUE
from .fields import Fields
from .transform import Transform

@final
class Field:
    def __new__(cls, name: str) -> Self: ...

@final
class Extractor:
    def __new__(
        cls,
        fields: Fields,
        unwrap: str | None = None,
        transform: Transform | None = None,
        needs_id: bool = False,
        needs_time: bool = False,
    ) -> Self: ...
    @property
    def is_flat(self) -> bool: ...
    @property
    def checks_parts(self) -> bool: ...
    def finish(self, event: Event) -> Event | None: ...
    def find_outside(self, document: dict[str, Any]) -> dict[str, Any]: ...
    def split(self, document: dict[str, Any]) -> Event: ...
    def extract(
        self, document: dict[str, Any], beside: dict[str, Any] | None = None
    ) -> Event | None: ...
