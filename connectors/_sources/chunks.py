"""The bytes of a file or a pipe, a chunk at a time: decompressed, and in UTF-8."""

import bz2
import codecs
import io
import lzma
import os
import queue
import re
import sys
import threading
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from stream_perceptron.connectors._formats.format import Chunks

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# In bytes. A batch this small stays in the processor's cache, and a state can keep its predictions.
CHUNK = 2**18
CHUNKS_AHEAD = 8  # that are read from a pipe before the loop takes them
GZIP_WINDOW = 16 + zlib.MAX_WBITS  # the 16 asks zlib for gzip's header and checksum
FAILURES = (OSError, EOFError, UnicodeError, zlib.error, lzma.LZMAError, zstd.ZstdError)

# What cannot be decoded becomes a lone surrogate, and so costs its record, not the file.
MARK_UNDECODABLE = "stream_perceptron.mark"
codecs.register_error(MARK_UNDECODABLE, lambda error: ("\udcff", error.end))


class _GzipDecompressor:
    """As the other decompressors, which keep their unused input. `GzipFile` gives tiny chunks."""

    def __init__(self) -> None:
        self._zlib = zlib.decompressobj(GZIP_WINDOW)
        self.eof, self.unused_data = False, b""

    def decompress(self, data: bytes, most: int) -> bytes:
        chunk = self._zlib.decompress(self._zlib.unconsumed_tail + data, most)
        self.eof, self.unused_data = self._zlib.eof, self._zlib.unused_data
        return chunk


# By a pattern for the first bytes of a file.
DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    rb"\x1f": _GzipDecompressor,
    # With the mark of a block or of the end, since a text may start with BZh.
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90|$)": bz2.BZ2Decompressor,
    rb"\xfd7zXZ": partial(lzma.LZMADecompressor, lzma.FORMAT_XZ),
    # A frame, or a skippable frame.
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": zstd.ZstdDecompressor,
}
LONGEST_SIGNATURE = 10


def _decompressed(file: io.BufferedReader) -> Iterator[bytes]:
    start = file.peek(LONGEST_SIGNATURE)
    for signature, new_decompressor in DECOMPRESSORS.items():
        if re.match(signature, start):
            return _streams(file, new_decompressor)
    return iter(lambda: file.read1(CHUNK), b"")


def _streams(file: io.BufferedReader, new_decompressor: Callable[[], Any]) -> Iterator[bytes]:
    """Compressed streams that follow each other, perhaps with zeros between them.

    The standard library's file classes end in silence at a later stream that they cannot start.
    """
    decompressor = None
    while data := file.read1(CHUNK):
        while data:
            if decompressor is None:
                if not (data := data.lstrip(b"\0")):
                    break
                decompressor = new_decompressor()
            chunk, data = decompressor.decompress(data, CHUNK), b""
            while chunk:
                yield chunk
                chunk = b"" if decompressor.eof else decompressor.decompress(b"", CHUNK)
            if decompressor.eof:
                data, decompressor = decompressor.unused_data, None
    if decompressor is not None:
        raise EOFError("Compressed file ended before the end-of-stream marker was reached")


class FileChunks(Chunks):
    def __init__(self, path: str) -> None:
        self._file = open(path, "rb")  # noqa: SIM115 - closed with this
        self._chunks = _decompressed(self._file)
        self._size = os.fstat(self._file.fileno()).st_size

    def read(self, timeout: float) -> bytes:
        chunk = next(self._chunks, b"")
        self.share_read = self._file.tell() / max(self._size, self._file.tell(), 1)
        return chunk

    def close(self) -> None:
        self._file.close()


class PipeChunks(Chunks):
    """Reads in a thread, so that a silent pipe holds up neither checkpoints nor signals."""

    def __init__(self, path: str) -> None:
        self._chunks: queue.Queue[bytes | Exception] = queue.Queue(CHUNKS_AHEAD)
        threading.Thread(target=self._pump, args=(path,), name="pipe", daemon=True).start()

    def _pump(self, path: str) -> None:
        try:
            # Not sys.stdin, whose lock a blocked thread would hold while the interpreter ends.
            with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
                for chunk in _decompressed(file):
                    self._chunks.put(chunk)
            self._chunks.put(b"")
        except Exception as error:
            self._chunks.put(error)

    def read(self, timeout: float) -> bytes | None:
        try:
            chunk = self._chunks.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(chunk, Exception):
            raise chunk
        return chunk


class Transcoded(Chunks):
    def __init__(self, inner: FileChunks | PipeChunks, encoding: str) -> None:
        self._inner = inner
        self._decoder = codecs.getincrementaldecoder(encoding)(MARK_UNDECODABLE)
        self._has_ended = False

    def read(self, timeout: float) -> bytes | None:
        if self._has_ended:
            return b""
        chunk = self._inner.read(timeout)
        if chunk is None:
            return None
        self._has_ended, self.share_read = not chunk, self._inner.share_read
        text = self._decoder.decode(chunk, final=self._has_ended)
        return text.encode(errors="surrogatepass") or None

    def close(self) -> None:
        self._inner.close()
