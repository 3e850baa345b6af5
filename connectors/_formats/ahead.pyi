from collections.abc import Sequence
from typing import Any, Self, final

from stream_perceptron._events.fields import Fields

@final
class ScanAhead:
    def __new__(cls, fields: Fields) -> Self: ...
    def start(self, records: Sequence[Any]) -> None: ...
