"""libsvm: `LABEL INDEX:VALUE …`, with optional `qid:` and `#` comments."""

from collections.abc import Sequence
from typing import Any

from stream_perceptron._errors import BadEvent
from stream_perceptron._events.event import Extractor

from .format import Expected, Framed, LineFormat
from .labels import Labels
from .others import unread_format
from .text import LibsvmScanner, Lines, parse_libsvm

LABEL = "label"


class Libsvm(LineFormat):
    def __init__(self, name: str, expected: Expected) -> None:
        super().__init__(name)
        self._label_name = expected.fields.label or LABEL
        self._labels = Labels(name, is_legacy=expected.is_legacy)

    def frame_lines(self, lines: Sequence[bytes], first: int, last: bool) -> Framed:
        if type(lines) is not Lines or lines.may_contain(b"#"):
            lines = [b"\n" if line.lstrip().startswith(b"#") else line for line in lines]
        return super().frame_lines(lines, first, last)

    def new_scanner(self, extractor: Extractor) -> LibsvmScanner | None:
        """None if an option names an index, which the scanner would take for a feature."""
        label_name, *_ = extractor.part_names
        names = filter(None, [*extractor.part_names, *self.partition])
        if label_name != self._label_name or any(name.isdecimal() for name in names):
            return None
        return LibsvmScanner(extractor, self, self._labels)

    def decode(self, record: bytes) -> dict[str, Any]:
        try:
            return parse_libsvm(self._label_name, self._labels, record)
        except BadEvent:
            if other := unread_format(record):
                raise BadEvent(f"the line is in {other}", "malformed") from None
            raise
