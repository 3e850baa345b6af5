"""Takes events as a trainer does, but learns nothing from those in a range of time."""

from stream_perceptron._core.scoring.trainer import Trainer
from stream_perceptron._errors import BadEvent
from stream_perceptron._events.event import Event
from stream_perceptron._events.times import TimeRange, is_within
from stream_perceptron.connectors._batch import EventBatch, Skipped


class Skipper:
    def __init__(self, trainer: Trainer, ranges: list[TimeRange]) -> None:
        self._trainer, self._ranges = trainer, ranges

    def take(
        self, batch: EventBatch, start: int, stop: int
    ) -> tuple[int, BadEvent | Skipped | None]:
        """As `Trainer.take`, which it stands in for. It may stop short, at the edge of a range."""
        times = batch.times or ()
        known = [time for time in times[start:stop] if time is not None]
        first, last = min(known, default=0), max(known, default=0)
        if not known or all(last < since or until < first for since, until in self._ranges):
            return self._trainer.take(batch, start, stop)
        end = start
        while end < stop and not is_within(times[end], self._ranges):
            end += 1
        if end > start:
            return self._trainer.take(batch, start, end)
        while end < stop and is_within(times[end], self._ranges):
            event = batch.events[end]
            if not isinstance(event, Event):
                return end, event
            try:
                id_ = batch.records.id(end) if event.id is None else event.id
                self._trainer.pass_over(id_, event.features, event.label)
            except BadEvent as error:
                return end, error
            self._trainer.tally.others["skipped"] += 1
            end += 1
        return end, None
