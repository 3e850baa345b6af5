"""What every sink does, and the JSON that they all write."""

import re
from abc import ABC, abstractmethod
from typing import Any

import msgspec

from stream_perceptron._errors import ConnectorError
from stream_perceptron._text import plain

ENCODER = msgspec.json.Encoder(enc_hook=plain)
# JSON escapes the other control characters.
UNESCAPED_CONTROL = re.compile(rb"\x7f|\xc2[\x80-\x9f]")


def for_terminal(json: bytes) -> bytes:
    """The same JSON, with nothing in it that a terminal would obey."""
    return UNESCAPED_CONTROL.sub(lambda found: b"\\u%04x" % found[0][-1], json)


class OutputClosed(ConnectorError):
    """Whoever read our output has gone, as `head` does."""


class OutputBlocked(ConnectorError):
    """Whoever reads our output took nothing more in the time that a signal allows."""


class Sink(ABC):
    @abstractmethod
    def write(self, items: list[dict[str, Any]]) -> None:
        """Sends the items on their way. Blocks while the sink's buffer is full."""

    @abstractmethod
    def confirm(self) -> None:
        """Returns once all that was written is safe, or raises ConnectorError."""

    def unsent(self) -> bytes | None:
        """After a failure: the JSON lines that are not safe, or None if it cannot tell."""
        return None

    @abstractmethod
    def close(self) -> None: ...
