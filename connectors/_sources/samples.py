"""A source made of any iterable of (x, y)."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from stream_perceptron._errors import BadEvent, ConnectorError
from stream_perceptron._events.event import Event
from stream_perceptron._state.positions import Positions
from stream_perceptron.connectors._batch import Decoder, EventBatch, Events, Records

from .source import Plan, Source


class Samples(Source):
    name = "samples"

    def __init__(self, samples: Iterable[Any]) -> None:
        self.samples, self.count = samples, 0
        self.decoder = SampleDecoder()
        self.can_rewind = not isinstance(samples, Iterator)
        # Anything but a list may be live: reading ahead would wait, and take what is not used.
        self.batch_size = 256 if isinstance(samples, Sequence) else 1

    def open(self, plan: Plan) -> bool:
        self.rewind({}, 1)
        return False

    def rewind(self, positions: Positions, pass_number: int) -> None:
        self.iterator, self.count, self.ended = iter(self.samples), 0, False
        self.is_repeat = pass_number > 1

    def read(self, timeout: float) -> EventBatch | None:
        samples = list(itertools.islice(self.iterator, self.batch_size))
        if not samples:
            if self.is_repeat and not self.count:
                raise ConnectorError("the samples can be read only once: pass iter(samples)")
            self.ended = True
            return None
        first, self.count = self.count + 1, self.count + len(samples)
        records = Records(
            stream=self.name,
            values=samples,
            id=lambda index: first + index,
            place=lambda index: f"sample {first + index}",
        )
        return EventBatch.decode(records, self.decoder)

    def share_read(self) -> float | None:
        if isinstance(self.samples, Sequence) and self.samples:
            return self.count / len(self.samples)
        return None


class SampleDecoder(Decoder):
    def events(self, records: Records) -> Events:
        return [_event(sample) for sample in records.values]

    def times(self, records: Records, events: Events) -> None:
        return None

    def document(self, records: Records, index: int) -> dict[Any, Any] | None:
        event = _event(records.values[index])
        if isinstance(event, Event) and isinstance(event.features, dict):
            return event.features
        return None


def _event(sample: Any) -> Event | BadEvent:
    match sample:
        case (x, y):
            return Event(x, y)
        case (x, y, dict(options)):  # river's datasets give keyword arguments this way
            return Event(x, y, options.get("w"))
        case (x, y, weight):
            return Event(x, y, weight)
    return BadEvent(f"a sample is (x, y) or (x, y, w), not {sample!r:.60}", "malformed")
