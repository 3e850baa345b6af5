"""Kafka addresses and client settings. Imports no client, and never shows a setting's value."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from stream_perceptron._text import option

from . import dialects

URL = re.compile(r"kafka://([\w.:,\[\]-]+)/([\w.,-]+)", re.ASCII)
ENVIRONMENT_PREFIX = "STREAM_PERCEPTRON_KAFKA_"
CLIENTS = ("kafka-python", "librdkafka")
REGISTRY_PREFIXES = ("schema_registry_", "basic_auth_", "bearer_auth_")


class Address(NamedTuple):
    servers: str
    topics: list[str]

    @property
    def topic(self) -> str:
        if len(self.topics) > 1:
            raise ValueError(f"expected one topic, not {', '.join(self.topics)}")
        return self.topics[0]


def is_kafka(location: object) -> bool:
    return isinstance(location, str) and location.startswith("kafka://")


def parse_address(url: str) -> Address:
    if "@" in url or "?" in url:
        raise ValueError(
            f"a Kafka address takes no credentials or settings: use {option('kafka_config')}"
        )
    found = URL.fullmatch(url)
    if not found or not all(found[2].split(",")):
        raise ValueError(f"a Kafka address is kafka://HOST:PORT/TOPIC, not {url!r}")
    return Address(found[1], list(dict.fromkeys(found[2].split(","))))


@dataclass(frozen=True)
class KafkaOptions:
    """The client library to use, and the settings that the user gave for it."""

    client: str = "kafka-python"
    given: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if self.client not in CLIENTS:
            raise ValueError(f"the Kafka client is {' or '.join(CLIENTS)}, not {self.client!r}")

    def settings(self) -> dict[str, Any]:
        """Those for the brokers, under kafka-python's names."""
        settings: dict[str, Any] = {}
        for spelling, value in self._lines():
            if not spelling.startswith(REGISTRY_PREFIXES):
                settings |= dialects.spelled_out(spelling, value)
        dialects.resolve_key_stores(settings)
        dialects.resolve_tokens(settings)
        return settings

    def registry_settings(self) -> dict[str, Any]:
        """Those for a Schema Registry, such as `url` and `basic.auth.user.info`."""
        return {
            name.removeprefix("schema_registry_").replace("_", "."): value
            for name, value in self._lines()
            if name.startswith(REGISTRY_PREFIXES)
        }

    def _lines(self) -> list[tuple[str, Any]]:
        """Those given, and then those in the environment, which override them."""
        lines = list(self.given.items())
        for variable, value in os.environ.items():
            name = variable.removeprefix(ENVIRONMENT_PREFIX)
            if name != variable and name not in ("CLIENT", "CONFIG"):
                lines.append((name, value))
        return [(name.lower().replace(".", "_"), value) for name, value in lines]


@dataclass(frozen=True, kw_only=True)
class Group:
    """A group of workers that learn one model. Its state is in the topic `NAME-state`.

    Parameters
    ----------
    name
        The Kafka consumer group.
    start_from
        A state file whose model a new group starts from. A group that exists ignores it.

    Examples
    --------
    Give it to `feed`, as in `feed(model, source, group=group)`, on each machine.

    >>> group = Group(name="fraud", start_from="history.state")
    >>> group.name
    'fraud'

    """

    name: str
    start_from: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w.-]{1,200}", self.name, re.ASCII):
            raise ValueError("a group's name has only letters, digits, '.', '_' and '-'")
