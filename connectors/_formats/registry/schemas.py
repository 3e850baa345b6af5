"""What the client and the readers share: a schema, the limits, and values as JSON has them."""

import base64
from collections.abc import Callable
from typing import Any, NamedTuple

from stream_perceptron._errors import BadEvent

MOST_SCHEMA_SIZE = 2**20  # characters
MOST_REFERENCES = 200
MOST_NESTED_VALUES = 100_000  # that a record's repeated parts may grow to

Reader = Callable[[bytes], Any]  # takes a record without its prefix


class Reference(NamedTuple):
    name: str
    subject: str
    version: int


class Schema(NamedTuple):
    kind: str  # AVRO, PROTOBUF or JSON
    text: str
    references: list[Reference]


class UnusableSchema(Exception):
    """The registry has answered, and the records of this schema have to be rejected."""


class Unreachable(Exception):
    """The registry has not answered, and has to be asked again."""


class Allowance:
    """Counts what one record expands to, since a few bytes can declare a huge array."""

    def __init__(self) -> None:
        self.left = MOST_NESTED_VALUES

    def spend(self, values: int) -> None:
        self.left -= values
        if self.left < 0:
            message = f"the record has over {MOST_NESTED_VALUES:,} nested values, or nests too deep"
            raise BadEvent(message, "limit")


def as_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
