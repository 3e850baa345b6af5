from typing import Any, Self, final

from .event import Event
from .fields import Fields

@final
class Extractor:
    def __new__(cls, fields: Fields, needs_id: bool = False, needs_time: bool = False) -> Self: ...
    def split(self, document: dict[str, Any]) -> Event: ...
    def extract(self, document: dict[str, Any]) -> Event: ...
