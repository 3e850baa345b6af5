"""libsvm: `LABEL INDEX:VALUE …`, with optional `qid:` and `#` comments."""

from typing import Any

from .cells import parse_libsvm
from .format import Framed, LineFormat

LABEL = "label"


class Libsvm(LineFormat):
    def __init__(self, name: str, label: str) -> None:
        super().__init__(name)
        self.label = label

    def frame_lines(self, lines: list[bytes], first: int, last: bool) -> Framed:
        lines = [b"\n" if line.lstrip().startswith(b"#") else line for line in lines]
        return super().frame_lines(lines, first, last)

    def decode(self, record: bytes) -> dict[str, Any]:
        return parse_libsvm(record, self.label)
