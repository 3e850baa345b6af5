"""From records to events: a format or a schema decodes each, and the extractor takes it apart."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from stream_perceptron._errors import BadEvent
from stream_perceptron._events.event import Extractor
from stream_perceptron._events.fields import Fields
from stream_perceptron._events.transform import Transform
from stream_perceptron._text import option
from stream_perceptron.connectors._batch import Decoder, Events, Oversized, Records, Times

from .format import Format
from .keys import KeyFields
from .registry import Registry, is_framed, with_header_ids
from .text import LazyEvents, ScanAhead, Scanner, with_own_times

Decode = Callable[[bytes], Mapping[str, Any] | None]

BINARY = re.compile(rb"[\x00-\x08\x0e-\x1f]")  # control characters, which text does not have


@dataclass(frozen=True)
class Decoding:
    """All that says how a record becomes an event, besides its format."""

    fields: Fields
    unwrap: str | None = None
    transform: Transform | None = None
    decode: Decode | None = None  # the user's own, in place of the format's
    registry: Registry | None = None  # only a topic has one
    # The rest comes from the run's plan.
    needs_id: bool = False
    needs_time: bool = False
    topic: str | None = None
    is_legacy: bool = False


class FormatDecoder(Decoder):
    """Decodes the records of one file or topic, by the quickest way that gives the same events."""

    def __init__(self, format: Format, decoding: Decoding) -> None:
        fields, registry = decoding.fields, decoding.registry
        self._format, self._decoding = format, decoding
        # A join transforms a record itself, once it knows that it is an event and not a label.
        transform = None if decoding.needs_id else decoding.transform
        self._extractor = Extractor(
            fields, decoding.unwrap, transform, decoding.needs_id, decoding.needs_time
        )
        self._without_envelope = Extractor(Fields(), decoding.unwrap)
        self._reads_times = decoding.needs_time and fields.time is not None
        self._keys: KeyFields | None = None
        self._value_schemas: Registry | None = None
        if registry is not None:
            topic, is_legacy = decoding.topic, decoding.is_legacy
            keys = KeyFields(fields, registry.for_subject(f"{topic}-key", is_legacy))
            self._keys = keys if keys.is_needed else None
            if decoding.decode is None:
                self._value_schemas = registry.for_subject(f"{topic}-value", is_legacy)
        self._has_schemas = self._value_schemas is not None and self._value_schemas.has_url
        self.needs_keys = self._keys is not None or self._has_schemas  # a header may name a schema
        self._skips_tombstones = self._has_schemas or decoding.unwrap is not None
        self._last_batch: tuple[Records, Records] | None = None
        self._scanner: Scanner | None = None
        self._ahead: ScanAhead | None = None
        is_flat = self._extractor.is_flat and not format.partition
        if is_flat and decoding.decode is None and self._keys is None:
            self._scanner = format.new_scanner(self._extractor)
            if (second := format.new_scanner(self._extractor)) is not None:
                self._ahead = ScanAhead(second)

    def is_ready(self, records: Records) -> bool:
        records = self._with_schema_ids(records)
        if self._keys is not None and not self._keys.fetch_schemas(records):
            return False
        schemas = self._value_schemas
        return schemas is None or not schemas.has_url or schemas.fetch_schemas(records.values)

    def _with_schema_ids(self, records: Records) -> Records:
        """Remembers its last answer, since `document` asks again for each record of a batch."""
        if not self._has_schemas:
            return records
        if self._last_batch is None or self._last_batch[0] is not records:
            self._last_batch = records, with_header_ids(records)
        return self._last_batch[1]

    def events(self, records: Records) -> Events:
        records = self._with_schema_ids(records)
        beside = None if self._keys is None else partial(self._keys.read, records)
        values, ahead = records.values, self._ahead
        if ahead is not None:
            ahead.start(values)
        events = LazyEvents(values, ahead, self._scanner, self._decode, self._extractor, beside)
        # Times order the streams, and so are needed before any event's turn.
        return events.all() if self._reads_times else events

    def times(self, records: Records, events: Events) -> Times | None:
        if not self._reads_times:
            return records.times
        return with_own_times(records.times or [None] * len(records.values), events)

    def document(self, records: Records, index: int) -> dict[str, Any] | None:
        records = self._with_schema_ids(records)
        try:
            whole = self._decode(records.values[index])
            event = None if whole is None else self._without_envelope.extract(whole)
            if whole is None or event is None:
                return None
            document: dict[str, Any] = event.features
            outside = self._extractor.find_outside(whole)
            if self._keys is not None:
                outside |= self._keys.read(records, index)
            return outside | document
        except BadEvent:
            return None

    @property
    def delimiter(self) -> str | None:
        return self._format.delimiter

    def written(self, records: Records, index: int) -> dict[str, str]:
        record = records.values[index]
        is_plain = type(record) is bytes and self._decoding.decode is None
        return self._format.written(record) if is_plain else {}

    def declared(self) -> dict[str, str]:
        return self._format.declared()

    def _decode(self, record: bytes | None) -> dict[str, Any] | None:
        """None for a record that is to be skipped."""
        if record is None:
            if self._skips_tombstones:
                return None
            raise BadEvent("the record has no value (a tombstone)", "malformed")
        if type(record) is Oversized:
            raise BadEvent("the record is larger than 8 MiB", "limit")
        if self._value_schemas is not None and is_framed(record):
            document = self._value_schemas.decode(record)
            if document is None or type(document) is dict:
                return document
            raise BadEvent(f"the record is {document!r:.40}, and has no fields", "malformed")
        if (decode := self._decoding.decode) is not None:
            is_line = self._decoding.registry is None
            return _decode_with(decode, record.removesuffix(b"\n") if is_line else record)
        try:
            return self._format.document(record)
        except UnicodeDecodeError:
            error = self._format.not_text()
        except BadEvent as rejection:
            error = rejection
        if self._value_schemas is not None and not self._has_schemas and BINARY.search(record):
            error = BadEvent(
                f"{error}; if it is Avro or Protobuf with its schema id in a header, give "
                f"{option('schema_registry', 'URL')}",
                error.reason,
            )
        raise error


def _decode_with(decode: Decode, record: bytes) -> dict[str, Any] | None:
    try:
        document = decode(record)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise BadEvent(f"the decode function raised {cause:.300}", "malformed") from None
    if document is not None and not isinstance(document, Mapping):
        kind = type(document).__name__
        raise BadEvent(f"the decode function gave a {kind}, not a dict", "malformed")
    return None if document is None else dict(document)  # a copy, since extracting uses it up
