"""Confluent's framing, a zero byte and a schema id, and a reader for each id that was met."""

import importlib.util
import logging
import math
import time
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from stream_perceptron._errors import BadEvent, ConnectorError
from stream_perceptron._json import decode_json_value
from stream_perceptron._text import missing_extra, option

from .schemas import Reader, Unreachable, UnusableSchema

if TYPE_CHECKING:
    from .client import Client

log = logging.getLogger("stream_perceptron")

PREFIX = 5  # bytes
RETRY_AFTER = 1.0  # seconds
WARN_EVERY = 60.0
LONGEST_FETCHING = 2.0  # seconds at a time, so that the loop goes on beating
ASK_AGAIN_AFTER = 10.0  # seconds; a replica of the registry may learn of a new id late
PACKAGES = ("'confluent-kafka[avro,protobuf]'", "grpcio-tools")
MODULES = ("confluent_kafka", "authlib", "fastavro", "google.protobuf", "grpc_tools")


def is_framed(record: bytes | None) -> bool:
    """No text starts with a zero byte."""
    return record is not None and len(record) >= PREFIX and record[0] == 0


class Registry:
    """Only `fetch_schemas` talks to the registry, so decoding never waits."""

    def __init__(self, url: str | None, settings: Mapping[str, Any]) -> None:
        """The settings may hold the URL too. That one is not used until a record needs it."""
        self._settings = dict(settings) | ({"url": url} if url else {})
        self.has_url = bool(self._settings.get("url"))
        self._client = self._connect() if url else None
        self._readers: dict[bytes, Reader] = {}  # by prefix
        self._refusals: dict[bytes, tuple[str, float]] = {}  # the cause, and when it was found
        self._failed_at = self._warned_at = -math.inf
        self._was_complete = True  # the last call of `fetch_schemas`

    def _connect(self) -> "Client":
        if not all(map(_is_installed, MODULES)):
            raise ConnectorError(missing_extra("a Schema Registry", "registry", *PACKAGES))
        from .client import Client

        return Client(self._settings)

    def fetch_schemas(self, records: Iterable[bytes | None]) -> bool:
        """Whether the registry has answered for each of these. If not, ask again."""
        prefixes = {record[:PREFIX] for record in records if record} - self._readers.keys()
        started = time.monotonic()
        if self._was_complete:  # else many unknown ids could keep one batch waiting for ever
            self._refusals = {
                prefix: (cause, since)
                for prefix, (cause, since) in self._refusals.items()
                if started - since < ASK_AGAIN_AFTER
            }
        self._was_complete = False
        wanted = sorted(p for p in prefixes if is_framed(p) and p not in self._refusals)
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
            self._readers[prefix] = _reader(self._client, _schema_id(prefix))
        except UnusableSchema as cause:
            self._refusals[prefix] = f"{cause!s:.300}", time.monotonic()
        except Unreachable as cause:
            self._failed_at = time.monotonic()
            if self._failed_at - self._warned_at > WARN_EVERY:
                self._warned_at = self._failed_at
                log.warning("waiting for the Schema Registry at %s: %s", self._client.url, cause)
            return False
        if self._warned_at > -math.inf:
            self._warned_at = -math.inf
            log.info("the Schema Registry answers again")
        return True

    def decode(self, record: bytes) -> Any:
        """The value of a framed record, in the types that JSON has. Raises BadEvent."""
        read = self._readers.get(record[:PREFIX])
        if read is None:
            raise BadEvent(self._why_no_reader(record[:PREFIX]), "malformed")
        try:
            return read(record[PREFIX:])
        except BadEvent:
            raise
        except Exception as error:  # the libraries raise whatever the bytes happen to cause
            cause = str(error) or type(error).__name__
            message = f"the record does not fit schema {_schema_id(record)}: {cause:.200}"
            raise BadEvent(message, "malformed") from None

    def _why_no_reader(self, prefix: bytes) -> str:
        if not self.has_url:
            return (
                f"the record names schema {_schema_id(prefix)} of a Schema Registry: "
                f"give {option('schema_registry', 'URL')}"
            )
        cause, _ = self._refusals.get(prefix, ("the registry has no usable one", 0.0))
        return f"schema {_schema_id(prefix)}: {cause}"


def _reader(client: "Client", schema_id: int) -> Callable[[bytes], Any]:
    schema = client.schema(schema_id)
    if schema.kind == "JSON":
        return decode_json_value
    if schema.kind == "AVRO":
        from .avro import avro_reader

        return avro_reader(schema, client.references(schema))
    if schema.kind == "PROTOBUF":
        from .protobuf import protobuf_reader

        return protobuf_reader(schema, client.references(schema))
    raise UnusableSchema(f"its type is {schema.kind!r:.40}, not Avro, Protobuf or JSON Schema")


def _schema_id(record: bytes) -> int:
    return int.from_bytes(record[1:PREFIX], signed=True)


def _is_installed(name: str) -> bool:
    try:
        return importlib.util.find_spec(name) is not None
    except ModuleNotFoundError:  # its parent is missing too
        return False
