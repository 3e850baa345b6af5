"""JSON lines: one object to a line, or to a Kafka record."""

import codecs
import contextlib
import re
from collections.abc import Sequence
from typing import Any

import msgspec

from stream_perceptron._errors import BadEvent, ConnectorError
from stream_perceptron.connectors._sources.source import Fields

from . import Format, Framed
from .layout import LayoutDecoder
from .lines import Oversized

_decode = msgspec.json.Decoder(dict).decode
NOT_JSON = re.compile(rb'"([^"]{0,100})"\s*:\s*(NaN|-?Infinity)')
WHOLE_DOCUMENT = re.compile(rb"\s*(\[\s*$|\{\s*$|\[\s*\{)")
# Records decoded as dicts before a layout is taken from one. More than the audit looks at.
RELEARN_AFTER = 4096


class JsonLines(Format):
    def __init__(self, name: str, fields: Fields) -> None:
        super().__init__(name, fields)
        self.at_start = True
        self.decode_quickly = LayoutDecoder(fields.label, fields.weight, RELEARN_AFTER).decode

    def frame(self, lines: list[bytes], first: int, last: bool) -> Framed:
        framed = super().frame(lines, first, last)
        if self.at_start and framed.records:
            self.at_start = False
            # Some lines of an indented document are objects too, and would be misread as events.
            if WHOLE_DOCUMENT.match(framed.records[0]):
                raise ConnectorError(
                    f"{self.name} is a JSON array or indented JSON, not one object per line: "
                    "`jq -c '.[]'` converts an array, and `jq -c .` indented objects"
                )
        return framed

    def decode_all(self, records: Sequence[bytes]) -> list[Any]:
        with contextlib.suppress(ValueError, TypeError, RecursionError):
            if Oversized not in set(map(type, records)):
                return list(map(_decode, records))
        return super().decode_all(records)

    def decode_one(self, record: bytes | None) -> dict[str, Any]:
        if record is None:
            raise BadEvent("the record has no value (a tombstone)", "malformed")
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
    return BadEvent(cause if is_json else f"{cause} (--format csv or libsvm?)", "malformed")
