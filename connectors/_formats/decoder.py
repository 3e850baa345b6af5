"""From records to events: a format decodes each one, and the extractor takes it apart."""

from typing import Any

from stream_perceptron._errors import BadEvent
from stream_perceptron._events.event import Event
from stream_perceptron._events.extractor import Extractor
from stream_perceptron._events.fields import Fields
from stream_perceptron.connectors._batch import Events, Oversized, Records, Times

from .events import LazyEvents
from .format import Format


class FormatDecoder:
    def __init__(self, format: Format, fields: Fields, needs_id: bool, needs_time: bool) -> None:
        self.format, self.decode_quickly = format, format.quick_decoder()
        self.extractor = Extractor(fields, needs_id, needs_time)
        self.reads_times = needs_time and fields.time is not None

    def events(self, records: Records) -> Events:
        events = LazyEvents(records.values, self.decode_quickly, self._decode, self.extractor)
        if self.reads_times:  # they order the streams, and so are needed before any event's turn
            return [events[index] for index in range(len(events))]
        return events

    def times(self, records: Records, events: Events) -> Times | None:
        if not self.reads_times:
            return records.times
        times = list(records.times or [None] * len(records.values))
        for index in range(len(times)):
            event = events[index]
            if isinstance(event, Event) and event.time is not None:
                times[index] = event.time
        return times

    def document(self, records: Records, index: int) -> dict[str, Any] | None:
        try:
            return self._decode(records.values[index])
        except BadEvent:
            return None

    def _decode(self, record: bytes | None) -> dict[str, Any]:
        if record is None:
            raise BadEvent("the record has no value (a tombstone)", "malformed")
        if type(record) is Oversized:
            raise BadEvent("the record is larger than 8 MiB", "limit")
        try:
            return self.format.decode(record)
        except UnicodeDecodeError:
            raise BadEvent("the record is not UTF-8 text", "malformed") from None
