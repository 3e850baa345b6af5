"""Keeps a finite source on disk, to read it again or in a random order."""

import contextlib
import pickle
import tempfile
from array import array
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from stream_perceptron._errors import ConnectorError
from stream_perceptron._state.positions import Position, Positions
from stream_perceptron.connectors._batch import EventBatch, Records

from .source import Plan, Source

BATCH = 256


class Spool(Source):
    """The first pass is passed on as it comes, unless it has to be shuffled.

    Only this process ever sees the file, which has no name, so pickle is safe here.
    """

    can_rewind = True

    def __init__(self, inner: Source, seed: int | None, pass_number: Callable[[], int]) -> None:
        self.inner, self.seed, self.pass_number = inner, seed, pass_number
        self.name = inner.name
        self.stream = f"shuffle:{getattr(inner, 'stream', inner.name)}"  # a file's is its real path
        self.file = tempfile.TemporaryFile()  # noqa: SIM115 - closed with the source
        self.offsets: dict[str, array[int]] = {}
        self.identity: Positions = {}
        self.order: Any = None
        self.taken = 0

    def open(self, plan: Plan) -> bool:
        saved = plan.positions.get(self.stream)
        positions = dict(saved["of"]) if saved else {}
        self.inner.open(replace(plan, positions=positions, replays=True))
        if saved is None:
            return False
        # The saved order holds only for the very same records.
        self.inner.rewind(positions, 1)
        while not self.inner.ended:
            self._fill(0.1)
        resumed: bool = self.identity == saved["of"]
        self._arrange(self.pass_number() if resumed else 1)
        self.taken = saved["taken"] if resumed else 0
        return resumed

    def rewind(self, positions: Positions, pass_number: int) -> None:
        self._arrange(pass_number)
        if self.identity:
            positions[self.stream] = {"of": self.identity, "taken": 0}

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
        if batch is not None:
            records = batch.records
            if records.values:
                self.decoder = batch.decoder
            offsets = self.offsets.setdefault(records.stream, array("q"))
            try:
                for i in range(batch.start, batch.stop):
                    offsets.append(self.file.tell())
                    pickle.dump((records.values[i], records.id(i), records.place(i)), self.file)
                self.file.flush()
            except OSError as error:
                raise ConnectorError(f"cannot spool {self.name}: {error.strerror}") from None
            except (pickle.PicklingError, TypeError, AttributeError) as error:
                raise ConnectorError(f"cannot spool {self.name}: {error}") from None
            if records.position_after is not None and records.values:
                self.identity[records.stream] = records.position_after(batch.stop - 1)
        return batch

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
            rows.append(pickle.load(self.file))
        if not rows:
            self.ended = True
            return None
        columns: list[Sequence[Any]] = list(zip(*rows, strict=True))
        first, self.taken = self.taken, self.taken + len(rows)

        def position_after(taken: int) -> Position:
            return {"of": self.identity, "taken": first + taken}

        values, ids, places = columns
        records = Records(
            stream=self.stream,
            values=values,
            id=ids.__getitem__,
            place=places.__getitem__,
            position_after=position_after if self.identity else None,
        )
        return EventBatch.decode(records, self.decoder)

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
