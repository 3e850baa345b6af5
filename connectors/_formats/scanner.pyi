from typing import Any, final

from stream_perceptron._events.event import Event
from stream_perceptron._events.fields import Fields

def features_of(parts: list[str | None], record: bytes) -> dict[str, Any]: ...

@final
class Scanner:
    def __new__(cls, fields: Fields) -> Scanner: ...
    def scan(self, record: bytes) -> Event | dict[str, Any]: ...
