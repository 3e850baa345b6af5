"""Refuses topics that are not keyed by the entity, whose past no one worker would then have."""

from collections import Counter
from collections.abc import Mapping

from stream_perceptron._core.scoring.selection import id_as_text
from stream_perceptron._errors import ConnectorError
from stream_perceptron._events.event import Event, Path
from stream_perceptron._events.fields import KEY
from stream_perceptron._text import option
from stream_perceptron.connectors._batch import Decoder, EventBatch
from stream_perceptron.connectors._kafka.source import topic_of

RECORDS_TO_CHECK = 100  # of each topic, from where this process starts to read
TOLERATED_STRAYS = 2


class KeyCheck:
    """`decoders` are by topic, and put a record's key into its document."""

    def __init__(self, field: str, decoders: Mapping[str, Decoder]) -> None:
        self._field, self._decoders = field, decoders
        self._checked: Counter[str] = Counter()
        self._strays: Counter[str] = Counter()

    def examine(self, batch: EventBatch) -> None:
        topic, records = topic_of(batch.records.stream), batch.records
        count = min(RECORDS_TO_CHECK - self._checked[topic], len(records.values))
        if not count or not self._decoders[topic].is_ready(records):
            return
        for index in range(count):
            if isinstance(event := batch.events[index], Event):
                document = self._decoders[topic].document(records, index) or {}
                key, entity = document.get(KEY), Path(self._field).find(document, None)
                if entity is None and batch.holds_labels:
                    # Most labels lack the entity, but the event's id, or no key, is surely wrong.
                    is_stray = key is None or id_as_text(key) == id_as_text(event.id)
                else:
                    is_stray = id_as_text(key) != id_as_text(entity)
                self._checked[topic] += 1
                self._strays[topic] += is_stray
        if self._strays[topic] > max(self._checked[topic] / 2, TOLERATED_STRAYS):
            raise ConnectorError(
                f"in a group, {option('entities', self._field)} needs topics whose records have "
                f"that field as their key, and {topic!r} has other keys"
            )
