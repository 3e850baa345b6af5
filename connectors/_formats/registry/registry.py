"""Confluent's framing, which names a record's schema, and a reader for each id that was met."""

import copy
import dataclasses
import importlib.util
import logging
import math
import time
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any
from uuid import UUID

from stream_perceptron._errors import BadEvent, ConnectorError
from stream_perceptron._json import decode_json_value
from stream_perceptron._text import missing_extra, option
from stream_perceptron.connectors._batch import Records

from .schemas import Reader, Unreachable, UnusableSchema

if TYPE_CHECKING:
    from .client import Client

log = logging.getLogger("stream_perceptron")

# A framed record's first byte says how it names its schema, and so how long its prefix is.
BY_NUMBER, BY_GUID, GLUE = 0, 1, 3
GLUE_COMPRESSIONS = (0, 5)  # its second byte: none, or zlib
PREFIX_SIZES = {BY_NUMBER: 5, BY_GUID: 17, GLUE: 18}
RETRY_AFTER = 1.0  # seconds
WARN_EVERY = 60.0
LONGEST_FETCHING = 2.0  # seconds at a time, so that the loop goes on beating
ASK_AGAIN_AFTER = 10.0  # seconds; a replica of the registry may learn of a new id late
PACKAGES = ("'confluent-kafka[avro,protobuf]'", "grpcio-tools")
MODULES = ("confluent_kafka", "authlib", "fastavro", "google.protobuf", "grpc_tools")


def is_framed(record: bytes | None) -> bool:
    """Whether the record starts by naming a schema. No text starts with one of these bytes."""
    if not record or record[0] not in PREFIX_SIZES:
        return False
    return len(record) >= PREFIX_SIZES[record[0]] and (
        record[0] != GLUE or record[1] in GLUE_COMPRESSIONS
    )


def with_header_ids(records: Records) -> Records:
    """Moves each schema id that a header holds to the front of its value or key."""
    if not records.headers or not any(records.headers):
        return records

    def framed(parts: Iterable[bytes | None], name: str) -> list[bytes | None]:
        ids = (dict(headers).get(name) for headers in records.headers or ())
        return [i + p if i and type(p) is bytes else p for i, p in zip(ids, parts, strict=True)]

    values = framed(records.values, "__value_schema_id")
    keys = records.keys and framed(records.keys, "__key_schema_id")
    return dataclasses.replace(records, values=values, keys=keys)


class Registry:
    """Only `fetch_schemas` talks to the registry, so decoding never waits."""

    def __init__(self, url: str | None, settings: Mapping[str, Any]) -> None:
        """The settings may hold the URL too. That one is not used until a record needs it."""
        self._settings = dict(settings) | ({"url": url} if url else {})
        self.has_url = bool(self._settings.get("url"))
        self._client = self._connect() if url else None
        self._subject: str | None = None
        self._old_reading = False
        self._readers: dict[bytes, Reader] = {}  # by prefix
        self._refusals: dict[bytes, tuple[str, float]] = {}  # the cause, and when it was found
        self._failed_at = -math.inf
        self._warned_at: float | None = None  # of the present outage
        self._was_complete = True  # the last call of `fetch_schemas`

    def for_subject(self, subject: str, old_reading: bool = False) -> "Registry":
        """For one topic's values or keys, whose ids may mean other schemas than another topic's.

        `old_reading` is for a model from before format 3, which knew fewer declared types.
        """
        registry = copy.copy(self)
        registry._subject, registry._old_reading = subject, old_reading
        registry._readers, registry._refusals = {}, {}
        return registry

    def _connect(self) -> "Client":
        if not all(map(_is_installed, MODULES)):
            raise ConnectorError(missing_extra("a Schema Registry", "registry", *PACKAGES))
        from .client import Client

        return Client(self._settings)

    def fetch_schemas(self, records: Iterable[bytes | None]) -> bool:
        """Whether the registry has answered for each of these. If not, ask again."""
        prefixes = {_prefix(record) for record in records if record} - self._readers.keys()
        started = time.monotonic()
        # Refusals expire only between batches. Otherwise a batch with many unknown ids could be
        # asked about for ever.
        if self._was_complete:
            self._refusals = {
                prefix: (cause, since)
                for prefix, (cause, since) in self._refusals.items()
                if started - since < ASK_AGAIN_AFTER
            }
        self._was_complete = False
        wanted = sorted(
            p for p in prefixes if is_framed(p) and p[0] != GLUE and p not in self._refusals
        )
        if wanted and started - self._failed_at < RETRY_AFTER:
            return False
        for prefix in wanted:
            if time.monotonic() - started > LONGEST_FETCHING or not self._fetch(prefix):
                return False
        self._was_complete = True
        return True

    def _fetch(self, prefix: bytes) -> bool:
        self._client = self._client or self._connect()
        try:
            self._readers[prefix] = self._new_reader(self._client, _schema_id(prefix))
        except UnusableSchema as cause:
            self._refusals[prefix] = f"{cause!s:.300}", time.monotonic()
        except Unreachable as cause:
            self._failed_at = time.monotonic()
            if self._warned_at is None or self._failed_at - self._warned_at > WARN_EVERY:
                self._warned_at = self._failed_at
                log.warning("waiting for the Schema Registry at %s: %s", self._client.url, cause)
            return False
        if self._warned_at is not None:
            self._warned_at = None
            log.info("the Schema Registry answers again")
        return True

    def decode(self, record: bytes) -> Any:
        """The value of a framed record, in the types that JSON has. Raises BadEvent."""
        prefix = _prefix(record)
        read = self._readers.get(prefix)
        if read is None:
            raise BadEvent(self._why_no_reader(prefix), "malformed")
        try:
            return read(record[len(prefix) :])
        except BadEvent:
            raise
        except Exception as error:  # the libraries raise whatever the bytes happen to cause
            cause = str(error) or type(error).__name__
            message = f"the record does not fit schema {_schema_id(prefix)}: {cause:.200}"
            raise BadEvent(message, "malformed") from None

    def _why_no_reader(self, prefix: bytes) -> str:
        if prefix[0] == GLUE:
            return (
                f"the record names schema {UUID(bytes=prefix[2:])} of AWS Glue's registry, which "
                "is not read: decode it in Python, with open_source(…, decode=…)"
            )
        if not self.has_url:
            return (
                f"the record names schema {_schema_id(prefix)} of a Schema Registry: "
                f"give {option('schema_registry', 'URL')}"
            )
        cause, _ = self._refusals.get(prefix, ("the registry has no usable one", 0.0))
        return f"schema {_schema_id(prefix)}: {cause}"

    def _new_reader(self, client: "Client", schema_id: int | UUID) -> Reader:
        schema = client.schema(schema_id, self._subject)
        if schema.kind == "JSON":
            return decode_json_value
        if schema.kind == "AVRO":
            from .avro import avro_reader

            return avro_reader(schema, client.references(schema), self._old_reading)
        if schema.kind == "PROTOBUF":
            from .protobuf import protobuf_reader

            return protobuf_reader(schema, client.references(schema), self._old_reading)
        raise UnusableSchema(f"its type is {schema.kind!r:.40}, not Avro, Protobuf or JSON Schema")


def _prefix(record: bytes) -> bytes:
    return record[: PREFIX_SIZES.get(record[0], 1)]


def _schema_id(prefix: bytes) -> int | UUID:
    if prefix[0] == BY_GUID:
        return UUID(bytes=prefix[1:])
    return int.from_bytes(prefix[1:], signed=True)


def _is_installed(name: str) -> bool:
    try:
        return importlib.util.find_spec(name) is not None
    except ModuleNotFoundError:  # its parent is missing too
        return False
