from collections.abc import Mapping
from typing import Self, final

from stream_perceptron._core.scoring import Trainer
from stream_perceptron._errors import BadEvent
from stream_perceptron._events.transform import Transform
from stream_perceptron._state.waiting import SavedWaiting, Waiting
from stream_perceptron.connectors._batch import EventBatch, Skipped

from .settings import LateLabels

MAX_WAITING_BYTES: int
FUTURE: int

@final
class Joiner:
    skip: list[tuple[float, float]]
    def __new__(
        cls, trainer: Trainer, settings: LateLabels, transform: Transform | None
    ) -> Self: ...
    @property
    def events(self) -> Mapping[str, Waiting]: ...
    @property
    def labels(self) -> Mapping[str, Waiting]: ...
    @property
    def has_met_a_label(self) -> bool: ...
    def clear(self) -> None: ...
    def take(
        self, batch: EventBatch, start: int, stop: int
    ) -> tuple[int, BadEvent | Skipped | None]: ...
    def tick(self, idle: bool) -> None: ...
    def finish(self) -> None: ...
    def dump(self) -> SavedWaiting: ...
    def restore(self, parts: list[SavedWaiting], shards: int = 1) -> None: ...
