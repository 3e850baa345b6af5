"""Kafka addresses and client settings. Imports no client, and never shows a setting's value."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

URL = re.compile(r"kafka://([\w.:,\[\]-]+)/([\w.,-]+)", re.ASCII)
ENVIRONMENT_PREFIX = "STREAM_PERCEPTRON_KAFKA_"
CLIENTS = ("kafka-python", "librdkafka")

# kafka-python's name for each setting that librdkafka calls something else.
LIBRDKAFKA_NAMES = {
    "sasl_plain_username": "sasl_username",
    "sasl_plain_password": "sasl_password",
    "ssl_cafile": "ssl_ca_location",
    "ssl_certfile": "ssl_certificate_location",
    "ssl_keyfile": "ssl_key_location",
    "ssl_password": "ssl_key_password",
    "sasl_mechanism": "sasl_mechanisms",
}
# The guarantees rest on these.
RESERVED = {
    *("acks", "auto_offset_reset", "enable_auto_commit", "enable_idempotence", "group_id"),
    *("isolation_level", "partition_assignment_strategy", "transactional_id"),
    *("key_deserializer", "value_deserializer", "key_serializer", "value_serializer"),
}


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
        raise ValueError("a Kafka address takes no credentials or settings: use --kafka-config")
    found = URL.fullmatch(url)
    if not found or not all(found[2].split(",")):
        raise ValueError(f"a Kafka address is kafka://HOST:PORT/TOPIC, not {url!r}")
    return Address(found[1], list(dict.fromkeys(found[2].split(","))))


@dataclass(frozen=True)
class KafkaOptions:
    client: str = "kafka-python"
    given: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if self.client not in CLIENTS:
            raise ValueError(f"the Kafka client is {' or '.join(CLIENTS)}, not {self.client!r}")

    def settings(self) -> dict[str, Any]:
        """Those given and then those in the environment, under kafka-python's names."""
        environment = {
            name.removeprefix(ENVIRONMENT_PREFIX): value
            for name, value in os.environ.items()
            if name.startswith(ENVIRONMENT_PREFIX)
            and name.removeprefix(ENVIRONMENT_PREFIX) not in ("CLIENT", "CONFIG")
        }
        ours = {theirs: ours for ours, theirs in LIBRDKAFKA_NAMES.items()}
        settings: dict[str, Any] = {}
        for spelling, value in [*self.given.items(), *environment.items()]:
            name = spelling.lower().replace(".", "_")
            if name in RESERVED:
                raise ValueError(f"the Kafka setting {name} cannot be changed")
            if name == "sasl_jaas_config":
                login = re.findall(r"""(username|password)\s*=\s*(["'])(.*?)\2""", value)
                if not login:
                    raise ValueError("sasl.jaas.config needs a quoted username and password")
                for key, _, secret in login:
                    settings[f"sasl_plain_{key}"] = secret
            elif name != "bootstrap_servers":  # the address names them
                settings[ours.get(name, name)] = value
        return settings


def read_properties(path: Path) -> dict[str, str]:
    """A file of `name=value` lines, as Kafka's own tools take."""
    settings = {}
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text") from None
    numbered = enumerate(map(str.strip, lines), 1)
    for number, line in numbered:
        if line and not line.startswith(("#", "!")):
            while line.endswith("\\"):  # continued, as sasl.jaas.config usually is
                line = line[:-1] + next(numbered, (0, ""))[1]
            found = re.fullmatch(r"([\w.]+)\s*=\s*(.*)", line)
            if not found:
                raise ValueError(f"{path} line {number} is not NAME=VALUE")
            settings[found[1]] = found[2]
    return settings


@dataclass(frozen=True, kw_only=True)
class Group:
    """A group of workers that learn one model. Its state is in the topic `NAME-state`.

    Parameters
    ----------
    name
        The Kafka consumer group.
    start_from
        A state file whose model a new group starts from. A group that exists ignores it.

    """

    name: str
    start_from: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w.-]{1,200}", self.name, re.ASCII):
            raise ValueError("a group's name has only letters, digits, '.', '_' and '-'")
