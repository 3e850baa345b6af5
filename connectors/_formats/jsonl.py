"""JSON lines: one object to a line, or to a Kafka record."""

import codecs
import re
from collections.abc import Callable
from typing import Any

import msgspec

from stream_perceptron._errors import BadEvent, ConnectorError
from stream_perceptron._events.event import Event
from stream_perceptron._events.fields import Fields
from stream_perceptron._text import option

from .format import Framed, LineFormat
from .layout import LayoutDecoder

_decode = msgspec.json.Decoder(dict).decode
NOT_JSON = re.compile(rb'"([^"]{0,100})"\s*:\s*(NaN|-?Infinity)')
WHOLE_DOCUMENT = re.compile(rb"\s*(\[\s*$|\{\s*$|\[\s*\{)")
# Records decoded as dicts before a layout is taken from one.
RELEARN_AFTER = 4096


class JsonLines(LineFormat):
    def __init__(self, name: str, fields: Fields) -> None:
        super().__init__(name)
        self.fields = fields
        self.at_start = True

    def quick_decoder(self) -> Callable[[bytes], dict[str, Any] | Event]:
        fields = self.fields
        # Late labels keep whole records, which a layout does not give.
        if fields.id is not None or fields.time is not None:
            return _decode
        return LayoutDecoder(fields.label, fields.weight, RELEARN_AFTER).decode

    def frame_lines(self, lines: list[bytes], first: int, last: bool) -> Framed:
        framed = super().frame_lines(lines, first, last)
        if self.at_start and framed.records:
            self.at_start = False
            # Some lines of an indented document are objects too, and would be misread as events.
            if WHOLE_DOCUMENT.match(framed.records[0]):
                raise ConnectorError(
                    f"{self.name} is a JSON array or indented JSON, not one object per line: "
                    "`jq -c '.[]'` converts an array, and `jq -c .` indented objects"
                )
        return framed

    def decode(self, record: bytes) -> dict[str, Any]:
        try:
            return _decode(record.removeprefix(codecs.BOM_UTF8))
        except RecursionError:
            raise BadEvent("the event is nested more than 32 deep", "limit") from None
        except msgspec.ValidationError as error:
            if "out of range" in str(error):
                raise BadEvent("a number is beyond ±1e100") from None
            raise _malformed(record, f"an event is a JSON object: {error}") from None
        except msgspec.DecodeError as error:
            if found := NOT_JSON.search(record):
                field, word = found[1].decode(errors="replace"), found[2].decode()
                raise BadEvent(f"{field!r} is {word}, which JSON does not allow") from None
            raise _malformed(record, str(error)) from None


def _malformed(record: bytes, cause: str) -> BadEvent:
    """Raises UnicodeDecodeError if that is the better explanation."""
    is_json = record.decode().lstrip().startswith(("{", "["))
    return BadEvent(
        cause if is_json else f"{cause} ({option('format', 'csv')} or libsvm?)", "malformed"
    )
