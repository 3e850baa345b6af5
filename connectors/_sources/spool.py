"""Keeps a finite source on disk, to read it again or in a random order."""

import contextlib
import logging
import pickle
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from crc32c import crc32c

from stream_perceptron._errors import ConnectorError
from stream_perceptron._state.positions import Position, Positions
from stream_perceptron.connectors._batch import (
    Decoder,
    EventBatch,
    Events,
    Headers,
    Records,
    Times,
)

from .source import Plan, Source

log = logging.getLogger("stream_perceptron")

BATCH = 256  # records
FILL_WAIT = 0.1  # seconds


class Spooled(NamedTuple):
    value: Any
    id: int | str
    place: str
    key: bytes | None
    headers: Headers
    time: float | None
    decoder: int  # each file has its own, since each has its own header


class Spool(Source):
    """The first pass is passed on as it comes, unless it has to be shuffled.

    Only this process ever sees the file, which has no name, so pickle is safe here.
    """

    can_rewind = True

    def __init__(self, inner: Source, seed: int | None, pass_number: Callable[[], int]) -> None:
        self.inner, self.seed, self.pass_number = inner, seed, pass_number
        self.name, self.stream = inner.name, f"shuffle:{inner.identity()}"
        self.file = tempfile.TemporaryFile()  # noqa: SIM115 - closed with the source
        self.offsets: dict[str, array[int]] = {}
        self.decoders: list[Decoder] = []
        # The position before each stream's last record, and that record's checksum. Together they
        # tell these records from any others.
        self.before_last: Positions = {}
        self.last: dict[str, int] = {}
        self.order: Any = None
        self.taken = 0

    def open(self, plan: Plan) -> bool:
        saved = plan.positions.get(self.stream)
        positions = dict(saved["of"]) if saved else {}
        self.inner.open(replace(plan, positions=positions, replays=True, is_spooled=True))
        if saved is None:
            return False
        # The saved order holds only for the very same records. Format 1 did not save the last.
        self.inner.rewind(positions, 1)
        while not self.inner.ended:
            self._fill(FILL_WAIT)
        resumed: bool = (self.before_last, self.last) == (saved["of"], saved.get("last", self.last))
        if not resumed:
            log.warning("%s has changed since it was shuffled: taking all of it as new", self.name)
        self._arrange(self.pass_number() if resumed else 1)
        self.taken = saved["taken"] if resumed else 0
        return resumed

    def rewind(self, positions: Positions, pass_number: int) -> None:
        self._arrange(pass_number)
        if self.before_last:
            positions[self.stream] = self._position(0)

    def _position(self, taken: int) -> Position:
        return {"of": self.before_last, "last": self.last, "taken": taken}

    def _arrange(self, pass_number: int) -> None:
        import numpy as np

        streams = [self.offsets[stream] for stream in sorted(self.offsets)]
        self.order = np.concatenate([np.empty(0, np.int64), *streams])
        if self.seed is not None:
            # numpy promises that this generator's stream never changes.
            np.random.RandomState([self.seed % 2**32, pass_number]).shuffle(self.order)
        self.taken, self.ended = 0, False

    def _fill(self, timeout: float) -> EventBatch | None:
        batch = self.inner.read(timeout)
        if batch is None or batch.start == batch.stop:
            return batch
        try:
            self._write(batch)
        except OSError as error:
            raise ConnectorError(f"cannot spool {self.name}: {error.strerror}") from None
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise ConnectorError(f"cannot spool {self.name}: {error}") from None
        records, last = batch.records, batch.stop - 1
        if records.position_after is not None:
            position = records.position_after(last)
            position.pop("torn", None)  # any change at all makes the source new
            self.before_last[records.stream + records.file] = position
            self.last[records.stream + records.file] = crc32c(records.values[last] or b"")
        return batch

    def _write(self, batch: EventBatch) -> None:
        records = batch.records
        if not self.decoders or self.decoders[-1] is not batch.decoder:
            self.decoders.append(batch.decoder)
        offsets = self.offsets.setdefault(records.stream, array("q"))
        for i in range(batch.start, batch.stop):
            offsets.append(self.file.tell())
            spooled = (  # a plain tuple, which is quicker to pickle than a Spooled
                *(records.values[i], records.id(i), records.place(i)),
                None if records.keys is None else records.keys[i],
                () if records.headers is None else records.headers[i],
                None if records.times is None else records.times[i],
                len(self.decoders) - 1,
            )
            pickle.dump(spooled, self.file)
        self.file.flush()

    def read(self, timeout: float) -> EventBatch | None:
        if self.order is None:
            batch = self._fill(timeout)
            if self.seed is None:
                self.ended = self.inner.ended
                return batch
            if self.inner.ended:
                self._arrange(1)
            return None
        rows = []
        for offset in self.order[self.taken : self.taken + BATCH].tolist():
            self.file.seek(offset)
            rows.append(Spooled._make(pickle.load(self.file)))
        if not rows:
            self.ended = True
            return None
        first, self.taken = self.taken, self.taken + len(rows)
        records = _records(self.stream, rows)
        if self.before_last:
            records = replace(records, position_after=lambda taken: self._position(first + taken))
        if len(self.decoders) == 1:
            return EventBatch.decode(records, self.decoders[0])
        return EventBatch.decode(records, _Mixed(self.stream, rows, self.decoders))

    def share_read(self) -> float | None:
        return None if self.order is None else self.taken / max(len(self.order), 1)

    def ready(self) -> bool:
        return self.inner.ready()

    def lag(self) -> dict[tuple[str, int], int]:
        return self.inner.lag()

    def skipped(self) -> int:
        return self.inner.skipped()

    def close(self) -> None:
        self.inner.close()
        with contextlib.suppress(OSError):  # a full disk has been reported already
            self.file.close()


def _records(stream: str, rows: Sequence[Spooled]) -> Records:
    values, ids, places, keys, headers, times, _ = zip(*rows, strict=True)
    return Records(
        stream=stream,
        values=values,
        id=ids.__getitem__,
        place=places.__getitem__,
        keys=keys,
        headers=headers,
        times=None if times.count(None) == len(times) else times,
    )


class _Mixed(Decoder):
    """Decodes one batch whose records come from several files, each by its own file's decoder."""

    def __init__(self, stream: str, rows: Sequence[Spooled], decoders: list[Decoder]) -> None:
        shares: defaultdict[int, list[Spooled]] = defaultdict(list)
        places = []
        for row in rows:
            places.append((row.decoder, len(shares[row.decoder])))
            shares[row.decoder].append(row)
        batches = {
            number: EventBatch.decode(_records(stream, share), decoders[number])
            for number, share in shares.items()
        }
        self._places = [(batches[number], index) for number, index in places]

    def events(self, records: Records) -> Events:
        return [batch.events[index] for batch, index in self._places]

    def times(self, records: Records, events: Events) -> Times | None:
        if all(batch.times is None for batch, _ in self._places):
            return None
        return [batch.times[index] if batch.times else None for batch, index in self._places]

    def document(self, records: Records, index: int) -> dict[Any, Any] | None:
        batch, within = self._places[index]
        return batch.decoder.document(batch.records, within)

    def written(self, records: Records, index: int) -> dict[str, str]:
        batch, within = self._places[index]
        return batch.decoder.written(batch.records, within)

    def declared(self) -> dict[str, str]:
        batch, _ = self._places[0]
        return batch.decoder.declared()
