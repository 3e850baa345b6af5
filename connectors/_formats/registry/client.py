"""Asks the registry, through Confluent's client, and tells an outage from a refusal."""

import contextlib
import re
import ssl
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any
from uuid import UUID

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from stream_perceptron._errors import ConnectorError
from stream_perceptron._text import option

from .schemas import (
    MOST_REFERENCES,
    MOST_SCHEMA_SIZE,
    Reference,
    Schema,
    Unreachable,
    UnusableSchema,
)

TIMEOUT = 5  # seconds
# The registry's own codes, which a proxy's "not found" or a wrong path does not have.
NO_SUCH_SUBJECT, NO_SUCH_VERSION, NO_SUCH_SCHEMA = 40401, 40402, 40403
# Imports of these are never registered, since every Protobuf library has them.
BUILT_IN = ("google/protobuf/", "google/type/", "confluent/")


class Forbidden(ConnectorError):
    """The registry refuses the credentials, at least for this request."""


class Client:
    """Fetches schemas. Raises Unreachable for an outage, and UnusableSchema for a refusal."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.url = str(settings["url"])
        if "@" in self.url:
            raise ValueError(
                "a registry's URL takes no credentials: "
                f"put basic.auth.user.info in {option('kafka_config')}"
            )
        if not all(url.strip().startswith(("http://", "https://")) for url in self.url.split(",")):
            raise ValueError(f"a registry's URL starts with http:// or https://, not {self.url!r}")
        try:
            self._client = SchemaRegistryClient(_for_the_client(settings))
        except (ValueError, TypeError, OSError) as error:
            raise ValueError(f"cannot use the settings of the Schema Registry: {error}") from None

    def schema(self, schema_id: int | UUID, subject: str | None) -> Schema:
        """A number is another schema in each context of a registry. The subject tells which."""
        if isinstance(schema_id, UUID):
            return _checked(self._ask(lambda: self._client.get_schema_by_guid(str(schema_id))))
        if schema_id < 0:
            raise UnusableSchema("the registry does not know this id")
        if subject is not None:
            # A writer may name its subjects otherwise than by topic.
            with contextlib.suppress(UnusableSchema, Forbidden):
                schema = _checked(self._ask(lambda: self._client.get_schema(schema_id, subject)))
                if schema.references:
                    context = self._ask(lambda: self._context(schema_id, subject))
                    return _in_context(schema, context)
                return schema
        return _checked(self._ask(lambda: self._client.get_schema(schema_id)))

    def _context(self, schema_id: int, subject: str) -> str:
        """Such as ":.east:", or "" for the default context."""
        try:
            versions = self._client.get_schema_versions(schema_id, subject)
        except SchemaRegistryError as error:
            if error.http_status_code in (403, 404, 405, 501):  # not every registry has this route
                return ""
            raise
        return _context_of(versions[0].subject or "") if versions else ""

    def references(self, schema: Schema) -> dict[str, Schema]:
        """All that a schema refers to, by name, each after those that it refers to in turn."""
        found: dict[str, Schema] = {}
        begun: set[str] = set()

        def visit(reference: Reference) -> None:
            name, subject, version = reference
            if name in begun or (schema.kind == "PROTOBUF" and name.startswith(BUILT_IN)):
                return
            begun.add(name)
            if len(begun) > MOST_REFERENCES:
                raise UnusableSchema(f"it refers to more than {MOST_REFERENCES} others")
            answer = self._ask(lambda: self._client.get_version(subject, version, deleted=True))
            other = _in_context(_checked(answer.schema), _context_of(subject))
            for inner in other.references:
                visit(inner)
            found[name] = other

        for reference in schema.references:
            visit(reference)
        return found

    def _ask(self, question: Callable[[], Any]) -> Any:
        try:
            return question()
        except SchemaRegistryError as error:
            raise self._explained(error.http_status_code, error.error_code) from None
        except Exception as error:  # of the network, or from an answer that is not the API's
            if _is_caused_by(error, ssl.SSLCertVerificationError):
                raise ConnectorError(
                    f"the certificate of the Schema Registry at {self.url} is not trusted: "
                    f"set schema.registry.ssl.ca.location in {option('kafka_config')}"
                ) from None
            # Only its kind, since the text may quote a header that holds a secret.
            raise Unreachable(type(error).__name__) from None

    def _explained(self, status: int, code: int | None) -> Exception:
        if code == NO_SUCH_SCHEMA:
            return UnusableSchema("the registry does not know this id")
        if code in (NO_SUCH_SUBJECT, NO_SUCH_VERSION):
            return UnusableSchema("it refers to a schema that the registry does not have")
        if status in (401, 403):
            return Forbidden(
                f"the Schema Registry at {self.url} refuses the credentials (HTTP {status}): "
                f"they are basic.auth.user.info or bearer.auth.* in {option('kafka_config')}"
            )
        if status < HTTPStatus.REQUEST_TIMEOUT:  # such as "not found", and not an overload
            return Unreachable(f"HTTP {status}; is that the whole URL of its Confluent API?")
        return Unreachable(f"HTTP {status}")


def _for_the_client(settings: Mapping[str, Any]) -> dict[str, Any]:
    # Waiting and retrying are the caller's, which must stay free to stop.
    config = {"timeout": TIMEOUT, **settings, "max.retries": 0}
    config["timeout"] = float(config["timeout"])
    config.pop("basic.auth.credentials.source", None)  # Java's client needs it, and this refuses it
    if "bearer.auth.token" in config:
        config.setdefault("bearer.auth.credentials.source", "STATIC_TOKEN")
    if "bearer.auth.credentials.source" in config:  # only Confluent Cloud looks at these
        config.setdefault("bearer.auth.logical.cluster", "")
        config.setdefault("bearer.auth.identity.pool.id", "")
    return config


def _checked(answer: Any) -> Schema:
    if not answer.schema_str:
        raise Unreachable("its answer holds no schema")
    if len(answer.schema_str) > MOST_SCHEMA_SIZE:
        raise UnusableSchema("it is larger than 1 MiB")
    references = [Reference(r.name, r.subject, r.version) for r in answer.references or ()]
    return Schema(answer.schema_type or "AVRO", answer.schema_str, references)


def _context_of(subject: str) -> str:
    found = re.match(r":\.[^:]+:", subject)
    return found[0] if found else ""


def _in_context(schema: Schema, context: str) -> Schema:
    """A reference that names no context means that of the schema which makes it."""
    references = [
        each if each.subject.startswith(":.") else each._replace(subject=context + each.subject)
        for each in schema.references
    ]
    return schema._replace(references=references)


def _is_caused_by(error: BaseException | None, kind: type[BaseException]) -> bool:
    while error is not None and not isinstance(error, kind):
        error = error.__cause__ or error.__context__
    return error is not None
