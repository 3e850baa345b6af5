"""From records to events: a format or a schema decodes each, and the extractor takes it apart."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from stream_perceptron._errors import BadEvent
from stream_perceptron._events.event import EventSequence, Extractor
from stream_perceptron._events.fields import Fields
from stream_perceptron._events.transform import Transform
from stream_perceptron._text import option
from stream_perceptron.connectors._batch import Decoder, Events, Oversized, Records, Times

from .format import Format, Rows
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
    where: list[str] | None = None
    # The rest comes from the run's plan.
    needs_id: bool = False
    needs_time: bool = False
    patterns: Mapping[str, str | None] | None = None
    entities: Sequence[str] = ()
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
            fields,
            decoding.unwrap,
            transform,
            needs_id=decoding.needs_id,
            needs_time=decoding.needs_time,
            where=decoding.where,
            patterns=decoding.patterns,
            entities=decoding.entities,
            is_legacy=decoding.is_legacy,
        )
        self._without_envelope = Extractor(Fields(), decoding.unwrap, is_legacy=decoding.is_legacy)
        self._reads_times = decoding.needs_time and fields.time is not None
        self._keys: KeyFields | None = None
        self._value_schemas: Registry | None = None
        if registry is not None:
            topic, is_legacy = decoding.topic, decoding.is_legacy
            key_schemas = registry.for_subject(f"{topic}-key", is_legacy)
            keys = KeyFields(fields, key_schemas, self._extractor.names)
            self._keys = keys if keys.is_needed else None
            if decoding.decode is None:
                self._value_schemas = registry.for_subject(f"{topic}-value", is_legacy)
        self._has_schemas = self._value_schemas is not None and self._value_schemas.has_url
        self.needs_keys = self._keys is not None or self._has_schemas  # a header may name a schema
        self._skips_tombstones = self._has_schemas or decoding.unwrap is not None
        self._last_batch: tuple[Records, Records] | None = None
        self._can_scan = self._extractor.is_flat and decoding.decode is None and self._keys is None

    @cached_property
    def _scanner(self) -> Scanner | None:
        return self._format.new_scanner(self._extractor) if self._can_scan else None

    @cached_property
    def _ahead(self) -> ScanAhead | None:
        scanner = self._format.new_scanner(self._extractor) if self._can_scan else None
        return None if scanner is None else ScanAhead(scanner)

    def _ready_events(self, values: Sequence[Any]) -> EventSequence | None:
        """Those that the loop's thread need not scan."""
        if self._can_scan and isinstance(values, Rows):
            return values.events(self._extractor, self._format.partition)
        return None if self._ahead is None else self._ahead.start(values)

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
        if not records.values:  # a scanner of CSV needs the header, which may not have come yet
            return []
        records = self._with_schema_ids(records)
        beside = None if self._keys is None else partial(self._keys.read, records)
        values, ready = records.values, self._ready_events(records.values)
        events = LazyEvents(values, ready, self._scanner, self._decode, self._extractor, beside)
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
            if whole is None:
                return None
            outside = self._extractor.find_outside(whole)  # first, as extracting uses `whole` up
            if (event := self._without_envelope.extract(whole)) is None:
                return None
            document: dict[str, Any] = event.features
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
