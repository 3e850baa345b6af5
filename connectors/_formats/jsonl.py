"""JSON: one object to a line, to a Kafka record, or to an element of an array."""

import codecs
import re
from collections.abc import Sequence
from typing import Any

from stream_perceptron._errors import BadEvent, ConnectorError
from stream_perceptron._events.event import Extractor
from stream_perceptron._events.fields import Fields
from stream_perceptron._json import decode_json
from stream_perceptron._text import option

from .format import Framed, LineFormat
from .json import ElementSplitter, JsonScanner
from .others import VOWPAL_WABBIT, check_not_arff, is_vowpal_wabbit

ARRAY = re.compile(rb"\s*\[\s*[{\]]")
MAY_BE_ARRAY = re.compile(rb"\s*(\[\s*)?")
LONGEST_OPENING = 4096  # bytes before an array's first element


class JsonLines(LineFormat):
    def __init__(self, name: str, fields: Fields) -> None:
        super().__init__(name)
        self.fields, self.at_start = fields, True
        self.opening: bytes | None = b""  # the first bytes, until they tell lines from an array
        self.elements: ElementSplitter | None = None

    def new_scanner(self, extractor: Extractor) -> JsonScanner:
        return JsonScanner(self.fields)

    def frame(self, chunk: bytes) -> Framed:
        if self.opening is not None:
            opening = self.opening + chunk
            if len(opening) < LONGEST_OPENING and _may_be_array(opening):
                self.opening = opening
                return Framed([], [])
            self.opening = None
            chunk = opening.removeprefix(codecs.BOM_UTF8)
            if ARRAY.match(chunk):
                self.elements = ElementSplitter(self.name)
        if self.elements is None:
            return super().frame(chunk)
        if not chunk:
            self.elements.finish()
        return Framed(*self.elements.feed(chunk))

    def frame_lines(self, lines: Sequence[bytes], first: int, last: bool) -> Framed:
        framed = super().frame_lines(lines, first, last)
        if self.at_start and framed.records and not self.ends_mid_line:
            self.at_start = False
            check_not_arff(self.name, framed.records[0])
            # Some lines of an indented document are objects too, and would be misread as events.
            if framed.records[0].strip() in (b"{", b"["):
                raise ConnectorError(
                    f"{self.name} is indented JSON, and neither an array of objects nor one "
                    "object per line: `jq -c .` converts objects, and `jq -c '.rows[]'` an array "
                    "under the key rows"
                )
        return framed

    def decode(self, record: bytes) -> dict[str, Any]:
        try:
            return decode_json(record)
        except BadEvent as error:
            if error.reason != "malformed":
                raise
            record.decode()  # another encoding is the better explanation, if that is the cause
            if record.lstrip().startswith((b"{", b"[")):
                raise
            raise BadEvent(self._not_json(record, error), "malformed") from None

    def _not_json(self, record: bytes, error: BadEvent) -> str:
        if is_vowpal_wabbit(record):
            return f"the line is in {VOWPAL_WABBIT}"
        if self.is_of_file:
            return f"{error} ({option('format', 'csv')} or libsvm?)"
        return f"{error} ({option('format', 'csv')} with {option('columns')}, or libsvm?)"


def _may_be_array(opening: bytes) -> bool:
    text = opening.removeprefix(codecs.BOM_UTF8)
    return codecs.BOM_UTF8.startswith(opening) or bool(MAY_BE_ARRAY.fullmatch(text))
