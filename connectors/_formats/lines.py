"""Cuts a stream of bytes into lines, without ever holding an oversized one."""

import codecs
from collections.abc import Sequence

from stream_perceptron.connectors._batch import MAX_RECORD, Oversized

from .others import check_first_line
from .text import Lines


class LineSplitter:
    """Every line that it gives ends in a single line feed, however it ended in the file."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.partial = bytearray()
        self.at_start = True
        self.after_return = self.skipping = False

    def feed(self, chunk: bytes) -> Sequence[bytes]:
        if self.after_return:
            chunk = chunk.removeprefix(b"\n")
        self.after_return = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if self.skipping:
            _, line_feed, chunk = chunk.partition(b"\n")
            self.skipping = not line_feed
        lines: Sequence[bytes] = []
        if end := chunk.rfind(b"\n") + 1:
            lines = Lines(bytes(self.partial), chunk)
            self.partial.clear()
            if len(lines[0]) > MAX_RECORD + 1:  # only the first can be longer than a chunk
                lines = [Oversized.start_of(lines[0]), *lines[1:]]
        self.partial += chunk[end:]
        if len(self.partial) > MAX_RECORD:
            lines = [*lines, Oversized.start_of(self.partial)]
            self.partial.clear()
            self.skipping = True
        if lines and self.at_start:
            self.at_start = False
            check_first_line(self.name, lines[0])
            lines = [type(lines[0])(lines[0].removeprefix(codecs.BOM_UTF8)), *lines[1:]]
        return lines

    def finish(self) -> Sequence[bytes]:
        """The last line, if the input ended without a line feed."""
        self.after_return = False
        if not self.partial or (self.at_start and codecs.BOM_UTF8.startswith(self.partial)):
            return []
        return self.feed(b"\n")
