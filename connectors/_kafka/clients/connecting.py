"""Starting a client of kafka-python, and saying why that failed."""

import contextlib
import difflib
from collections.abc import Iterator
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.net.sasl.oauth import AbstractTokenProvider

from stream_perceptron._errors import ConnectorError
from stream_perceptron._text import printable
from stream_perceptron.connectors._kafka.settings import KafkaOptions
from stream_perceptron.connectors._kafka.tokens import MskIam, OAuth, token_supply

from .interface import Unreachable
from .internals import Connections

KNOWN = (
    KafkaAdminClient.DEFAULT_CONFIG | KafkaConsumer.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG
)
COMMON = {
    "client_id": "stream-perceptron",
    "bootstrap_timeout_ms": 10_000,
    "reconnect_backoff_max_ms": 2_000,
    "allow_auto_create_topics": False,
    # A frozen broker closes no connection. These two decide how soon its successor is found.
    "request_timeout_ms": 10_000,
    "metadata_max_age_ms": 5_000,
}
UNANSWERED = (errors.KafkaConnectionError, errors.KafkaTimeoutError, errors.RequestTimedOutError)


class TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, issuer: OAuth | MskIam, servers: str) -> None:
        self.issuer, self.supply = issuer, token_supply(issuer, servers)
        self.supply()  # here a failure has a caller to tell

    def token(self) -> str:
        return self.supply().text

    def extensions(self) -> dict[str, str]:
        return dict(self.issuer.extensions)


def connect(
    kind: Any,
    servers: str,
    options: KafkaOptions,
    connections: Connections | None = None,
    **defaults: Any,
) -> Any:
    given = {name: _typed(name, value, options) for name, value in options.settings().items()}
    _refuse_incomplete_sign_in(given)
    if isinstance(issuer := given.get("sasl_oauth_token_provider"), OAuth | MskIam):
        given["sasl_oauth_token_provider"] = TokenProvider(issuer, servers)
    connections = connections or Connections()
    settings = COMMON | {"kafka_client": connections} | defaults | given
    settings = {name: value for name, value in settings.items() if name in kind.DEFAULT_CONFIG}
    try:
        return kind(bootstrap_servers=servers.split(","), **settings)
    except (errors.KafkaError, OSError, ValueError, AssertionError) as error:
        message = _why_not(servers, error, list(connections.failures.values()), given)
        connections.abandon()
        for name, value in given.items():
            if "password" in name and value:
                message = message.replace(str(value), "…")
        raise Unreachable(printable(message)) from None


def _refuse_incomplete_sign_in(given: dict[str, Any]) -> None:
    mechanism = given.get("sasl_mechanism") or ""
    if given.get("security_protocol", "").startswith("SASL"):
        if not mechanism:
            raise ValueError("a security.protocol with SASL needs a sasl.mechanism")
        has_login = given.get("sasl_plain_username") and given.get("sasl_plain_password")
        if mechanism.startswith(("PLAIN", "SCRAM")) and not has_login:
            raise ValueError(f"{mechanism} needs sasl.username and sasl.password")


def _why_not(
    servers: str, error: Exception, causes: list[BaseException], given: dict[str, Any]
) -> str:
    mechanism = given.get("sasl_mechanism")
    for cause in causes:
        if isinstance(cause, errors.UnsupportedSaslMechanismError):
            return f"Kafka at {servers} does not offer the sasl.mechanism {mechanism}"
        if isinstance(cause, errors.SaslAuthenticationFailedError):
            wrong = "the token" if mechanism == "OAUTHBEARER" else "the user name or the password"
            return f"Kafka at {servers} refused the credentials: {wrong} is wrong for {mechanism}"
        if isinstance(cause, errors.IllegalSaslStateError):
            return f"Kafka at {servers} expects no sign-in: check the port and security.protocol"
        if "CERTIFICATE_VERIFY_FAILED" in str(cause):
            reason = str(cause).partition("verify failed: ")[2].partition(" (_ssl")[0]
            return (
                f"the certificate of Kafka at {servers} is not trusted ({reason}): "
                "ssl.ca.location names a PEM file of the authorities to trust"
            )
        if "SSL" in str(cause) or "Handshake failed" in str(cause):
            return f"TLS with Kafka at {servers} failed, so check security.protocol: {cause}"
    if not isinstance(error, errors.KafkaTimeoutError):
        return f"cannot connect to Kafka at {servers}: {describe(error)}"
    for cause in causes:
        if not isinstance(cause, UNANSWERED):
            return f"cannot connect to Kafka at {servers}: {describe(cause)}"
    return f"cannot reach Kafka at {servers}"


def _typed(name: str, value: Any, options: KafkaOptions) -> Any:
    if name not in KNOWN and options.client == "kafka-python":
        close = difflib.get_close_matches(name, KNOWN, 1)
        hint = f"; try {close[0]}" if close else ""
        raise ValueError(f"unknown Kafka setting {name}{hint}")
    default = KNOWN.get(name)
    if not isinstance(value, str):
        return value
    if name in ("security_protocol", "sasl_mechanism"):
        return value.upper()
    if name == "api_version":
        if not value.replace(".", "").isdecimal():
            raise ValueError("the Kafka setting api_version is a version, such as 2.7")
        return tuple(int(part) for part in value.split(".") if part)
    if isinstance(default, bool):
        if value.lower() not in ("true", "false"):
            raise ValueError(f"the Kafka setting {name} is true or false")
        return value.lower() == "true"
    if isinstance(default, int | float) or name.endswith("_bytes"):
        if not value.isdecimal():
            raise ValueError(f"the Kafka setting {name} is a whole number")
        return int(value)
    return value


def describe(error: BaseException) -> str:
    text = str(error)
    return text if type(error).__name__ in text else f"{type(error).__name__}: {text}"


@contextlib.contextmanager
def failures(doing: str, kind: type[ConnectorError] = ConnectorError) -> Iterator[None]:
    try:
        yield
    except errors.KafkaError as error:
        raise kind(f"cannot {doing}: {describe(error)}") from None
