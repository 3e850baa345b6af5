"""The formats, and which one a source is read in. A new format is a row in `FORMATS`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

from stream_perceptron._errors import ConnectorError
from stream_perceptron._text import missing_extra, option

from .arff import Arff
from .delimited import Delimited
from .format import Chunks, Expected, Format
from .jsonl import JsonLines
from .libsvm import Libsvm
from .others import VOWPAL_WABBIT

COMPRESSED = (".gz", ".gzip", ".bz2", ".xz", ".zst", ".zstd")
DELIMITER_NAMES = {"space": " ", "tab": "\t", "\\t": "\t"}


@dataclass(frozen=True)
class Reading:
    """How the user says that records are written. None leaves it to the file."""

    format: str | None = None
    columns: list[str] | None = None
    decimal_comma: bool = False
    encoding: str | None = None
    delimiter: str | None = None  # a space stands for any run of spaces and tabs

    @classmethod
    def checked(
        cls,
        format: str | None = None,
        columns: Sequence[str] | None = None,
        decimal_comma: bool = False,
        encoding: str | None = None,
        delimiter: str | None = None,
    ) -> "Reading":
        if format is not None and format not in FORMATS:
            raise ValueError(f"the format is one of {', '.join(FORMATS)}, not {format!r}")
        if columns is not None:
            listed = columns.split(",") if isinstance(columns, str) else columns
            columns = [name.strip() for name in listed]
        if encoding is not None:
            _check_encoding(encoding)
        if delimiter is not None:
            delimiter = _checked_delimiter(delimiter)
        if format is None and (columns is not None or delimiter is not None):
            format = "csv"
        return cls(format, columns, decimal_comma, encoding, delimiter)

    def format_for(self, path: str) -> str:
        if self.format is None and _extension(path) == ".vw":
            raise ConnectorError(f"{path} is in {VOWPAL_WABBIT}")
        chosen = self.format or named_format(path) or "jsonl"
        is_for_csv = self.columns is not None or self.delimiter is not None or self.decimal_comma
        if is_for_csv and chosen != "csv":
            raise ValueError(
                f"{option('delimiter')}, {option('columns')} and {option('decimal_comma')} "
                "apply only to CSV"
            )
        return chosen


def _check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise ValueError(
            f"{option('encoding')} is a name such as cp1252, latin-1 or utf-16, not {encoding!r}"
        ) from None


def _checked_delimiter(given: str) -> str:
    delimiter = DELIMITER_NAMES.get(given.lower(), given)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
        raise ValueError(
            f"{option('delimiter')} is space, tab or one ASCII character other than a quote, "
            f"not {given!r}"
        )
    return delimiter


class FormatKind(NamedTuple):
    extensions: tuple[str, ...]
    new: Callable[[str, Reading, Expected], Format]
    unit: str = "line"  # what a record's place is counted in
    open_binary: Callable[[str, Expected], Chunks] | None = None  # for a file that is not text


def _json(name: str, reading: Reading, expected: Expected) -> Format:
    return JsonLines(name, expected.fields, expected.needs_label)


def _csv(name: str, reading: Reading, expected: Expected) -> Delimited:
    return Delimited(name, expected, reading.columns, reading.delimiter, reading.decimal_comma)


def _libsvm(name: str, reading: Reading, expected: Expected) -> Format:
    return Libsvm(name, expected)


def _arff(name: str, reading: Reading, expected: Expected) -> Format:
    return Arff(name, expected)


def _open_parquet(path: str, expected: Expected) -> Chunks:
    try:
        from .parquet import ParquetChunks
    except ImportError:
        raise ConnectorError(missing_extra("Parquet", "parquet", "pyarrow")) from None
    # An old model's position is a checksum of JSON that has the partition's fields in it.
    partition = expected.partition if expected.is_legacy else {}
    return ParquetChunks(path, partition, expected.takes_rows and not partition)


def _open_avro(path: str, expected: Expected) -> Chunks:
    try:
        from .avro_file import AvroLines
    except ImportError:
        raise ConnectorError(missing_extra("Avro", "registry", "fastavro")) from None
    return AvroLines(path)


FORMATS = {
    "jsonl": FormatKind((".jsonl", ".ndjson", ".json"), _json),
    "csv": FormatKind((".csv", ".tsv", ".tab", ".data"), _csv),
    "libsvm": FormatKind((".libsvm", ".svm", ".svmlight"), _libsvm),
    "arff": FormatKind((".arff",), _arff),
    "parquet": FormatKind((".parquet", ".parq", ".pq"), _json, "row", _open_parquet),
    "avro": FormatKind((".avro",), _json, "record", _open_avro),
}


def named_format(path: str) -> str | None:
    """The format that a file's extension names, under that of any compression."""
    extension = _extension(path)
    return next((name for name, kind in FORMATS.items() if extension in kind.extensions), None)


def _extension(path: str) -> str:
    name = PurePath(path.lower())
    return PurePath(name.stem).suffix if name.suffix in COMPRESSED else name.suffix


def file_format(chosen: str, reading: Reading, name: str, expected: Expected) -> Format:
    format = FORMATS[chosen].new(name, reading, expected)
    format.encoding, format.is_of_file = reading.encoding, True
    format.partition = expected.partition
    return format


def check_for_topics(reading: Reading) -> None:
    if reading.format not in (None, "jsonl", "csv", "libsvm"):
        raise ValueError(f"records from Kafka are JSON, CSV or libsvm, not {reading.format}")
    if reading.format == "csv" and reading.columns is None:
        raise ValueError(f"a topic has no header, so CSV needs {option('columns')}")
    if reading.encoding is not None:
        raise ValueError(f"records from Kafka are UTF-8: {option('encoding')} is for files")
    reading.format_for("")


def topic_format(reading: Reading, name: str, expected: Expected) -> Format:
    """For records that come framed. The reading has passed `check_for_topics`."""
    if reading.format != "csv":
        return FORMATS[reading.format or "jsonl"].new(name, reading, expected)
    format = _csv(name, reading, expected)
    format.take_given_names()
    return format
