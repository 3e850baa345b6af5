"""Parquet, a few thousand rows at a time.

Events come straight from the columns where those are flat. A row is written as JSON for whatever
else needs it: a nested column, a doubtful value, a transform or a dead letter.
"""

import contextlib
import io
import re
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from crc32c import crc32c

from stream_perceptron._core.columns import MOST_COLUMNS, Column, RowEvents
from stream_perceptron._errors import ConnectorError
from stream_perceptron._events.envelopes import CHANGE_MARKS
from stream_perceptron._events.event import Extractor
from stream_perceptron.connectors._batch import MAX_RECORD, Oversized

from .arrow import as_column, is_flat, json_lines, text_offsets
from .format import Chunks, Rows
from .json import object_lines

BATCH_ROWS = 8192
JSON_BATCH_ROWS = 2048  # how a number is spelled depends on its batch, so positions depend on this
VALUES_A_ROW = 64  # a batch has fewer rows if they are wider than this
RENDERED_ROWS = 128  # at once, where one is asked for as JSON
VALUE_BYTES = 16  # in memory or as JSON, besides any text
BATCH_BYTES = 64 * 2**20
CHUNK_BYTES = 2**20  # of JSON, that are made at once
MOST_VALUES = 2**20  # in a row
BUFFER_BYTES = 2**16  # for each column; without a buffer, pyarrow reads a whole row group at once
SMALL_DICTIONARY_BYTES = 2**12  # in the file; every batch gets a copy of its dictionaries
LONGEST_PLAIN_ROW = MAX_RECORD // 8  # bytes of text; JSON's escapes make them up to six times more
PANDAS_INDEX = re.compile(r"__index_level_\d+__")


class _AboutToRead(Exception):
    """Stops pyarrow once it has checked a row group's columns."""


class _Unread(io.FileIO):
    def read(self, size: int | None = -1, /) -> bytes:
        raise _AboutToRead


class ParquetRows(Rows):
    """A batch whose columns are all flat."""

    def __init__(self, batch: Any, rendered_rows: int) -> None:
        self._batch, self._rendered_rows = batch, rendered_rows
        self._lines: dict[int, bytes] = {}  # of the rows rendered last
        self._columns: dict[str, Column] = {}
        self._is_plain = True
        checksums = np.full(len(batch), crc32c(msgspec.json.encode(batch.schema.names)), np.uint64)
        for name, array in zip(batch.schema.names, batch.columns, strict=True):
            self._columns[name], is_plain = as_column(array)
            self._columns[name].add_to_checksums(checksums)
            self._is_plain &= is_plain
        self.checksums = checksums.data

    def events(self, extractor: Extractor, partition: Mapping[str, Any]) -> RowEvents | None:
        constants = {
            name: _constant(value, len(self))
            for name, value in partition.items()
            if name not in self._columns
        }
        columns = self._columns | constants
        longest_row = sum(column.longest_text for column in columns.values())
        if not self._is_plain or longest_row > LONGEST_PLAIN_ROW or len(columns) > MOST_COLUMNS:
            return None
        if not columns.keys().isdisjoint(CHANGE_MARKS):
            return None
        return RowEvents(columns, len(self), extractor.part_names)

    def __len__(self) -> int:
        return len(self._batch)

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return self._line(range(len(self))[index])
        rows = range(len(self))[index]
        if len(rows) == len(self):
            return self
        return ParquetRows(self._batch[index], self._rendered_rows) if rows else []

    def _line(self, row: int) -> bytes:
        if row not in self._lines:
            first = row - row % self._rendered_rows
            text = _as_json(self._batch.slice(first, self._rendered_rows), {})
            self._lines = dict(enumerate(text.splitlines(keepends=True), first))
        line = self._lines[row]
        return line if len(line) <= MAX_RECORD + 1 else Oversized.start_of(line)


def _constant(value: Any, n_rows: int) -> Column:
    is_text = value is None or type(value) is str
    entry = Column.of_texts([value]) if is_text else Column(np.array([value]))
    return entry.take(np.zeros(n_rows, np.intp))


def _as_json(batch: Any, partition: Mapping[str, Any]) -> bytes:
    names = batch.schema.names
    constants = {name: value for name, value in partition.items() if name not in names}
    keys = [msgspec.json.encode(name) for name in (*names, *constants)]
    values = [json_lines(array) for array in batch.columns]
    values += [(msgspec.json.encode(value) + b"\n") * len(batch) for value in constants.values()]
    return object_lines(keys, values, len(batch))


class ParquetChunks(Chunks):
    """Gives Rows if it may and the file is flat, and otherwise JSON with the partition in it."""

    def __init__(self, path: str, partition: Mapping[str, Any], may_give_rows: bool) -> None:
        self._path, self._partition, self._may_give_rows = path, partition, may_give_rows
        self._source = pa.OSFile(path)
        self._chunks = self._read_all()

    def read(self, timeout: float) -> bytes | Rows:
        try:
            return next(self._chunks, b"")
        except (pa.ArrowException, UnicodeDecodeError, KeyError) as error:
            # The last two come from a column's damaged name.
            raise ConnectorError(f"cannot read {self._path} as Parquet: {error}") from None

    def close(self) -> None:
        self._chunks.close()  # waits for the batch that is being read
        self._source.close()

    def _open(self, **options: Any) -> Any:
        return pq.ParquetFile(
            self._source,
            buffer_size=BUFFER_BYTES,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",  # nanoseconds would wrap the year 9999 around
            page_checksum_verification=True,
            **options,
        )

    def _read_all(self) -> Generator[bytes | Rows, None, None]:
        file, rows_read = self._open(), 0
        schema, metadata = file.schema_arrow, file.metadata
        if len(set(schema.names)) < len(schema):
            raise ConnectorError(f"{self._path} has two columns of one name: {schema.names!r:.500}")
        names = [name for name in schema.names if not PANDAS_INDEX.fullmatch(name)]
        if not names:
            return
        gives_rows = self._may_give_rows and all(is_flat(schema.field(n).type) for n in names)
        most_rows = BATCH_ROWS if gives_rows else JSON_BATCH_ROWS
        for group in range(metadata.num_row_groups):
            self._check_columns(metadata, group)
            batch_rows, row_bytes = self._batch_size(metadata, group, most_rows)
            if gives_rows:
                coded = _with_small_dictionaries(metadata.row_group(group))
                file = self._open(metadata=metadata, read_dictionary=coded)
            step = max(CHUNK_BYTES // row_bytes, 1)
            batches = file.iter_batches(batch_rows, row_groups=[group], use_threads=False)
            for batch in _prefetched(batches):
                rows_read += len(batch)
                self.share_read = rows_read / max(metadata.num_rows, rows_read, 1)
                named = batch.select(names) if len(names) < len(schema) else batch
                if gives_rows:
                    yield ParquetRows(named, min(step, RENDERED_ROWS))
                else:
                    for start in range(0, len(batch), step):
                        yield _as_json(named.slice(start, step), self._partition)

    def _check_columns(self, metadata: Any, group: int) -> None:
        """Asked about a damaged column, pyarrow aborts the process. About to read it, it raises."""
        with _Unread(self._path) as unread, contextlib.suppress(_AboutToRead):
            file = pq.ParquetFile(unread, metadata=metadata, buffer_size=1, pre_buffer=False)
            next(file.iter_batches(1, [group], use_threads=False), None)

    def _batch_size(self, metadata: Any, group: int, most_rows: int) -> tuple[int, int]:
        """How many rows to read at once, and about how many bytes each may take."""
        row_group = metadata.row_group(group)
        rows = max(row_group.num_rows, 1)
        columns = [row_group.column(index) for index in range(row_group.num_columns)]
        values = max(sum(column.num_values for column in columns) // rows, 1)
        stored = sum(column.total_uncompressed_size for column in columns) // rows
        if values > MOST_VALUES or stored > MAX_RECORD:
            raise ConnectorError(
                f"{self._path} has rows of {values:,} values in {stored:,} bytes, in row group "
                f"{group + 1}: the limits are {MOST_VALUES:,} values and 8 MiB"
            )
        row_bytes = max(stored, 0) + VALUE_BYTES * values
        for column in columns:
            may_repeat_a_long_text = column.total_uncompressed_size >= BATCH_BYTES // most_rows
            if _has_text_dictionary(column) and may_repeat_a_long_text:
                longest = self._longest_text(metadata, group, column)
                row_bytes += longest * max(column.num_values // rows, 1)
        batch_rows = min(most_rows, most_rows * VALUES_A_ROW // values, BATCH_BYTES // row_bytes)
        return max(batch_rows, 1), row_bytes

    def _longest_text(self, metadata: Any, group: int, column: Any) -> int:
        """A dictionary stores once a text that every row may repeat, so a size says too little."""
        path = column.path_in_schema
        file = self._open(metadata=metadata, read_dictionary=[path])
        first = next(file.iter_batches(1, [group], [path], use_threads=False), None)
        if first is None or not first.num_columns:
            return 0
        array = first.column(0)
        while pa.types.is_nested(array.type):
            array = array.field(0) if pa.types.is_struct(array.type) else array.values
        if not pa.types.is_dictionary(array.type) or not len(array.dictionary):
            return 0
        return int(np.diff(text_offsets(array.dictionary)).max())


def _prefetched(batches: Iterator[Any]) -> Iterator[Any]:
    """Another thread reads the next batch, without the GIL, while the last one is learned."""
    with ThreadPoolExecutor(1, "parquet") as thread:
        coming = thread.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, batches, None)
            yield batch


def _has_text_dictionary(column: Any) -> bool:
    return bool(column.physical_type == "BYTE_ARRAY" and column.has_dictionary_page)


def _with_small_dictionaries(row_group: Any) -> list[str]:
    """The columns of text whose entries are best read once, and not for each row."""
    columns = (row_group.column(index) for index in range(row_group.num_columns))
    return [
        column.path_in_schema
        for column in columns
        if _has_text_dictionary(column)
        if column.data_page_offset - column.dictionary_page_offset < SMALL_DICTIONARY_BYTES
    ]
