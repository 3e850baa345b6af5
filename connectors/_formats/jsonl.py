"""JSON: one object to a line, to a Kafka record, or to an element of an array."""

import codecs
import re
from collections.abc import Sequence
from typing import Any

from stream_perceptron._errors import BadEvent, ConnectorError
from stream_perceptron._events.event import Extractor
from stream_perceptron._events.fields import Fields
from stream_perceptron._json import decode_json, decode_json_value
from stream_perceptron._text import option
from stream_perceptron.connectors._batch import Oversized

from .format import Framed, LineFormat
from .json import ElementSplitter, JsonScanner
from .others import check_not_arff, table_layout, unread_format

ARRAY = re.compile(rb"\s*\[\s*[{\]]")
MAY_BE_ARRAY = re.compile(rb"\s*(\[\s*)?")
# Perhaps after a code fence, a comment or an assignment on the same line.
ARRAY_OPENING = re.compile(rb"\s*(?:```\w*|/\*.*?\*/|[\w .]{1,80}=)?\s*\[\s*(?:\{|$)")
LONGEST_OPENING = 4096  # bytes before an array's first element


class JsonLines(LineFormat):
    def __init__(self, name: str, fields: Fields, needs_label: bool = False) -> None:
        super().__init__(name)
        self.label = fields.label if needs_label else None
        self.has_seen_object, self.n_records, self.first_record = False, 0, b""
        self.opening: bytes | None = b""  # the first bytes, until they tell lines from an array
        self.elements: ElementSplitter | None = None

    def new_scanner(self, extractor: Extractor) -> JsonScanner:
        return JsonScanner(extractor, self)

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
        if not self.has_seen_object and not self.ends_mid_line:
            self._check_opening_lines(framed)
        if framed.records and not self.n_records:
            self.first_record = framed.records[0]
        self.n_records += len(framed.records)
        if last and self.n_records == 1:
            self._check_not_a_table(self.first_record)
        return framed

    def _check_opening_lines(self, framed: Framed) -> None:
        """Some lines of an indented document are objects too, and would be misread as events."""
        for index, (record, line) in enumerate(zip(*framed, strict=True)):
            is_first = not (self.n_records or index)
            if is_first:
                check_not_arff(self.name, record)
            if record.strip() == b"{" or (is_first and record.strip() == b"["):
                raise ConnectorError(
                    f"{self.name} is indented JSON, and neither an array of objects nor one "
                    "object per line: `jq -c .` converts objects, and `jq -c '.rows[]'` an array "
                    "under the key rows"
                )
            if ARRAY_OPENING.match(record):
                raise ConnectorError(
                    f"{self.name} has text before the JSON array that starts on line {line}, such "
                    "as a comment or a code fence: remove that text, and any after the array"
                )
            if record.lstrip().startswith(b"{"):
                self.has_seen_object = True
                return

    def _check_not_a_table(self, only_record: bytes) -> None:
        if type(only_record) is Oversized:
            raise ConnectorError(
                f"{self.name} is one line of over 8 MiB, and no array: save a JSON object to a line"
            )
        try:
            layout = table_layout(decode_json(only_record), self.label)
        except BadEvent:
            return
        if layout is not None:
            raise ConnectorError(f"{self.name} is a whole table in one JSON object, with {layout}")

    def is_surely_whole(self, record: bytes) -> bool:
        try:
            return type(decode_json_value(record)) in (dict, list, str)
        except BadEvent:
            return False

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
        if other := unread_format(record):
            return f"the line is in {other}"
        if record.lstrip().startswith(b'"['):
            return "the line is JSON inside a JSON string: `jq -c 'fromjson[]'` unpacks its array"
        if self.is_of_file:
            return f"{error} ({option('format', 'csv')} or libsvm?)"
        return f"{error} ({option('format', 'csv')} with {option('columns')}, or libsvm?)"


def _may_be_array(opening: bytes) -> bool:
    text = opening.removeprefix(codecs.BOM_UTF8)
    return codecs.BOM_UTF8.startswith(opening) or bool(MAY_BE_ARRAY.fullmatch(text))
