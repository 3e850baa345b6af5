"""An Avro container file, a block at a time, as JSON lines.

Its records get the same values as those of a topic with the same schema.
"""

import json
import os
from collections.abc import Iterator
from typing import Any

import fastavro

from stream_perceptron._errors import ConnectorError

from .format import Chunks
from .registry.avro import avro_stream_reader
from .registry.schemas import Schema

CHUNK_BYTES = 2**18


class AvroLines(Chunks):
    def __init__(self, path: str) -> None:
        self._path, self._size = path, os.path.getsize(path)
        self._file = open(path, "rb")  # noqa: SIM115 - closed with this
        self._lines = self._read_all()

    def read(self, timeout: float) -> bytes:
        chunk = bytearray()
        try:
            for line in self._lines:
                chunk += line
                if len(chunk) >= CHUNK_BYTES:
                    break
        except Exception as error:  # fastavro and its codecs raise many types for damaged bytes
            cause = str(error) or "it is cut off or damaged"
            raise ConnectorError(f"cannot read {self._path} as Avro: {cause:.300}") from None
        self.share_read = self._file.tell() / max(self._size, self._file.tell(), 1)
        return bytes(chunk)

    def close(self) -> None:
        self._file.close()

    def _read_all(self) -> Iterator[bytes]:
        if self._file.peek(4)[:4] != b"Obj\x01":
            raise ValueError("it does not start as an Avro container does")
        blocks: Any = fastavro.block_reader(self._file)
        read_record = avro_stream_reader(Schema("AVRO", blocks.metadata["avro.schema"], []), {})
        for block in blocks:
            if block.num_records > len(block.bytes_.getbuffer()):
                raise ValueError("a block claims more records than it has bytes")
            for _ in range(block.num_records):
                # Unlike msgspec, the json module keeps an infinity, which then costs its record.
                yield json.dumps(read_record(block.bytes_)).encode() + b"\n"
            if block.bytes_.read(1):
                raise ValueError("a block has bytes left over")
