from typing import Self, final

from stream_perceptron._events.event import Extractor

from .format import Format
from .text import Scanner

__all__ = ["ElementSplitter", "JsonScanner", "object_lines"]

@final
class JsonScanner(Scanner):
    def __init__(self, extractor: Extractor, format: Format) -> None: ...

@final
class ElementSplitter:
    def __new__(cls, name: str) -> Self: ...
    def feed(self, chunk: bytes) -> tuple[list[bytes], list[int]]: ...
    def finish(self) -> None: ...

def object_lines(keys: list[bytes], values: list[bytes], rows: int) -> bytes: ...
