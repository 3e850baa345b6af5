"""libsvm: `LABEL INDEX:VALUE …`, with optional `qid:` and `#` comments."""

from typing import Any

from . import Format, Framed
from .cells import parse_libsvm

LABEL = "label"


class Libsvm(Format):
    def frame(self, lines: list[bytes], first: int, last: bool) -> Framed:
        lines = [b"\n" if line.lstrip().startswith(b"#") else line for line in lines]
        return super().frame(lines, first, last)

    def decode_one(self, record: bytes) -> dict[str, Any]:
        return parse_libsvm(record, self.fields.label or LABEL)
