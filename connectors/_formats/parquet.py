"""Parquet, a few rows at a time, as JSON lines.

So its rows have the checksums, the limits and the dead letters of any other file's.
"""

import contextlib
import io
import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from stream_perceptron._errors import ConnectorError
from stream_perceptron.connectors._batch import MAX_RECORD

from .arrow import json_lines
from .format import Chunks
from .json import object_lines

BATCH_ROWS = 2048
BATCH_VALUES = 2**17
BATCH_BYTES = 64 * 2**20
CHUNK_BYTES = 2**20
MOST_VALUES = 2**20  # in a row
BUFFER_BYTES = 2**16  # for each column; without a buffer, pyarrow reads a whole row group at once
PANDAS_INDEX = re.compile(r"__index_level_\d+__")


class _AboutToRead(Exception):
    pass


class _Unread(io.FileIO):
    def read(self, size: int | None = -1, /) -> bytes:
        raise _AboutToRead


class ParquetLines(Chunks):
    def __init__(self, path: str, partition: Mapping[str, Any]) -> None:
        self._path, self._partition = path, partition
        self._source = pa.OSFile(path)
        self._chunks = self._read_all()

    def read(self, timeout: float) -> bytes:
        try:
            return next(self._chunks, b"")
        except (pa.ArrowException, UnicodeDecodeError) as error:
            raise ConnectorError(f"cannot read {self._path} as Parquet: {error}") from None

    def close(self) -> None:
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

    def _read_all(self) -> Iterator[bytes]:
        file, rows_read = self._open(), 0
        names = file.schema_arrow.names
        if len(set(names)) < len(names):
            raise ConnectorError(f"{self._path} has two columns of one name: {names!r:.500}")
        for group in range(file.num_row_groups):
            self._check_columns(file.metadata, group)
            rows, row_bytes = self._batch_size(file.metadata, group)
            for batch in file.iter_batches(rows, row_groups=[group], use_threads=False):
                rows_read += len(batch)
                self.share_read = rows_read / max(file.metadata.num_rows, rows_read, 1)
                yield from self._lines(batch, row_bytes)

    def _lines(self, batch: Any, row_bytes: int) -> Iterator[bytes]:
        names = [name for name in batch.schema.names if not PANDAS_INDEX.fullmatch(name)]
        constants = {name: value for name, value in self._partition.items() if name not in names}
        keys = [msgspec.json.encode(name) for name in (*names, *constants)]
        if not keys:
            return
        step = max(CHUNK_BYTES // row_bytes, 1)
        for start in range(0, len(batch), step):
            part = batch.slice(start, step)
            values = [json_lines(part.column(name)) for name in names]
            values += [(msgspec.json.encode(v) + b"\n") * len(part) for v in constants.values()]
            yield object_lines(keys, values, len(part))

    def _check_columns(self, metadata: Any, group: int) -> None:
        """Asked about a damaged column, pyarrow aborts the process. About to read it, it raises."""
        with _Unread(self._path) as unread, contextlib.suppress(_AboutToRead):
            file = pq.ParquetFile(unread, metadata=metadata, buffer_size=1, pre_buffer=False)
            next(file.iter_batches(1, [group], use_threads=False), None)

    def _batch_size(self, metadata: Any, group: int) -> tuple[int, int]:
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
        row_bytes = max(stored, 0) + 16 * values
        for column in columns:
            if column.physical_type == "BYTE_ARRAY" and column.has_dictionary_page:
                longest = self._longest_text(metadata, group, column)
                row_bytes += longest * max(column.num_values // rows, 1)
        return max(min(BATCH_ROWS, BATCH_VALUES // values, BATCH_BYTES // row_bytes), 1), row_bytes

    def _longest_text(self, metadata: Any, group: int, column: Any) -> int:
        """A dictionary stores once a text that every row may repeat, so a size says too little."""
        path = column.path_in_schema
        if column.total_uncompressed_size < BATCH_BYTES // BATCH_ROWS:
            return 0
        file = self._open(metadata=metadata, read_dictionary=[path])
        first = next(file.iter_batches(1, [group], [path], use_threads=False), None)
        if first is None or not first.num_columns:
            return 0
        array = first.column(0)
        while pa.types.is_nested(array.type):
            array = array.field(0) if pa.types.is_struct(array.type) else array.values
        if not pa.types.is_dictionary(array.type):
            return 0
        return max(map(len, array.dictionary.cast(pa.large_binary()).to_pylist()), default=0)
