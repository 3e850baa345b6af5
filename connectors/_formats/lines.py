"""Cuts a stream of bytes into lines, without ever holding an oversized one."""

import codecs
import io

from stream_perceptron.connectors._batch import MAX_RECORD, Oversized

from .others import check_first_line


class LineSplitter:
    """Every line that it gives ends in a single line feed, however it ended in the file."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.partial = bytearray()
        self.at_start = True
        self.after_return = self.skipping = False

    def feed(self, chunk: bytes) -> list[bytes]:
        if self.after_return:
            chunk = chunk.removeprefix(b"\n")
        self.after_return = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        lines = io.BytesIO(chunk).readlines()
        rest = lines.pop() if lines and not chunk.endswith(b"\n") else b""
        if lines and self.skipping:
            self.skipping = False
            del lines[0]
        elif lines and self.partial:
            lines[0] = self._whole(bytes(self.partial) + lines[0])
            self.partial.clear()
        if not self.skipping:
            self.partial += rest
        if len(self.partial) > MAX_RECORD:
            lines.append(Oversized(self.partial[:1000] + b"\n"))
            self.partial.clear()
            self.skipping = True
        if lines and self.at_start:
            self.at_start = False
            check_first_line(self.name, lines[0])
            lines[0] = type(lines[0])(lines[0].removeprefix(codecs.BOM_UTF8))
        return lines

    def finish(self) -> list[bytes]:
        """The last line, if the input ended without a line feed."""
        self.after_return = False
        if not self.partial or (self.at_start and codecs.BOM_UTF8.startswith(self.partial)):
            return []
        return self.feed(b"\n")

    @staticmethod
    def _whole(line: bytes) -> bytes:
        return line if len(line) <= MAX_RECORD + 1 else Oversized(line[:1000] + b"\n")
