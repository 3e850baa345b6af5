from collections.abc import Callable, Sequence
from typing import Any, Self, final

from stream_perceptron._errors import BadEvent
from stream_perceptron._events.event import Event, EventSequence
from stream_perceptron._events.extractor import Extractor
from stream_perceptron.connectors._batch import Events, Skipped, Times

from .ahead import ScanAhead

@final
class LazyEvents(EventSequence):
    def __new__(
        cls,
        records: Sequence[Any],
        ahead: ScanAhead | None,
        quickly: Callable[[bytes], dict[str, Any] | Event] | None,
        carefully: Callable[[Any], dict[str, Any] | None],
        extractor: Extractor,
        beside: Callable[[int], dict[str, Any]] | None = None,
    ) -> Self: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Event | BadEvent | Skipped: ...
    def all(self) -> list[Event | BadEvent | Skipped]: ...

def with_own_times(times: Times, events: Events) -> Times: ...
