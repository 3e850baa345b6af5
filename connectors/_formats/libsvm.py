"""libsvm: `LABEL INDEX:VALUE …`, with optional `qid:` and `#` comments."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from stream_perceptron._errors import BadEvent

from .format import Framed, LineFormat
from .labels import Labels
from .others import unread_format
from .text import parse_libsvm

LABEL = "label"


class Libsvm(LineFormat):
    def __init__(self, name: str, label: str | None) -> None:
        super().__init__(name)
        self._parse = partial(parse_libsvm, label or LABEL, Labels(name))

    def frame_lines(self, lines: Sequence[bytes], first: int, last: bool) -> Framed:
        lines = [b"\n" if line.lstrip().startswith(b"#") else line for line in lines]
        return super().frame_lines(lines, first, last)

    def decode(self, record: bytes) -> dict[str, Any]:
        try:
            return self._parse(record)
        except BadEvent:
            if other := unread_format(record):
                raise BadEvent(f"the line is in {other}", "malformed") from None
            raise
