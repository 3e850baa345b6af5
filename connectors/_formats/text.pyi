from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self, final, overload

from typing_extensions import disjoint_base

from stream_perceptron._errors import BadEvent
from stream_perceptron._events.event import Event, EventSequence, Extractor
from stream_perceptron.connectors._batch import Events, Skipped, Times

from .format import Format

__all__ = [
    "Columns",
    "CsvScanner",
    "LazyEvents",
    "LibsvmScanner",
    "Lines",
    "ScanAhead",
    "Scanner",
    "are_rows",
    "id_value",
    "label_value",
    "number_value",
    "parse_libsvm",
    "split_quoted",
    "with_own_times",
]

@final
class Lines(Sequence[bytes]):
    @property
    def has_blank(self) -> bool: ...
    def __new__(cls, head: bytes, chunk: bytes) -> Self: ...
    def __len__(self) -> int: ...
    @overload
    def __getitem__(self, index: int, /) -> bytes: ...
    @overload
    def __getitem__(self, index: slice, /) -> list[bytes]: ...
    def __iter__(self) -> Iterator[bytes]: ...
    def may_contain(self, text: bytes) -> bool: ...
    def pieces(self) -> tuple[bytes, memoryview]: ...

@disjoint_base
class Scanner:
    def __init__(self, extractor: Extractor, format: Format) -> None: ...
    def scan(self, record: bytes) -> Event | None: ...

@final
class ScanAhead:
    def __new__(cls, scanner: Scanner) -> Self: ...
    def start(self, records: Sequence[Any]) -> EventSequence | None: ...

@final
class LazyEvents(EventSequence):
    def __new__(
        cls,
        records: Sequence[Any],
        ready: EventSequence | None,
        scanner: Scanner | None,
        decode: Callable[[Any], dict[str, Any] | None],
        extractor: Extractor,
        beside: Callable[[int], dict[str, Any]] | None = None,
    ) -> Self: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Event | BadEvent | Skipped: ...
    def all(self) -> list[Event | BadEvent | Skipped]: ...

def with_own_times(times: Times, events: Events) -> Times: ...

@final
class Columns:
    def __new__(
        cls,
        names: list[str],
        kinds: list[str],
        delimiter: str,
        decimal_comma: bool,
        ends_in_semicolon: bool,
        labels: Mapping[str, Any],
    ) -> Self: ...
    def from_cells(self, cells: list[bytes]) -> dict[str, Any]: ...

@final
class CsvScanner(Scanner):
    def __init__(
        self, extractor: Extractor, format: Format, columns: Columns, header: bytes
    ) -> None: ...

@final
class LibsvmScanner(Scanner):
    def __init__(self, extractor: Extractor, format: Format, labels: Mapping[str, Any]) -> None: ...

def are_rows(lines: Lines, delimiter: str) -> bool: ...
def id_value(text: str) -> int | str: ...
def number_value(text: str) -> float | None: ...
def split_quoted(row: bytes, delimiter: str, strict: bool) -> list[bytes] | None: ...
def parse_libsvm(label_field: str, labels: Mapping[str, Any], line: bytes) -> dict[str, Any]: ...
def label_value(text: str) -> Any: ...
