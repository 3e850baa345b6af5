"""Keeps a finite source on disk, to read it again or in a random order."""

import contextlib
import pickle
import tempfile
from array import array
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from stream_perceptron._errors import ConnectorError

from .source import Batch, Plan, Positions, Source

BATCH = 256


class Spool(Source):
    """The first pass is passed on as it comes, unless it has to be shuffled.

    Only this process ever sees the file, which has no name, so pickle is safe here.
    """

    can_rewind = True

    def __init__(self, inner: Source, seed: int | None, pass_number: Callable[[], int]) -> None:
        self.inner, self.seed, self.pass_number = inner, seed, pass_number
        self.name, self.fields = inner.name, inner.fields
        self.layout, self.kafka = inner.layout, inner.kafka
        self.lane = f"shuffle:{getattr(inner, 'lane', inner.name)}"  # a file's is its real path
        self.file = tempfile.TemporaryFile()  # noqa: SIM115 - closed with the source
        self.offsets: dict[str, array[int]] = {}
        self.identity: Positions = {}
        self.order: Any = None
        self.taken = 0

    def open(self, plan: Plan) -> bool:
        saved = plan.positions.get(self.lane)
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
            positions[self.lane] = {"of": self.identity, "taken": 0}

    def _arrange(self, pass_number: int) -> None:
        import numpy as np

        lanes = [self.offsets[lane] for lane in sorted(self.offsets)]
        self.order = np.concatenate([np.empty(0, np.int64), *lanes])
        if self.seed is not None:
            # numpy promises that this generator's stream never changes.
            np.random.RandomState([self.seed % 2**32, pass_number]).shuffle(self.order)
        self.taken, self.ended = 0, False

    def _fill(self, timeout: float) -> Batch | None:
        batch = self.inner.read(timeout)
        if batch is not None:
            if batch.records:
                self.decode = batch.decode
            offsets = self.offsets.setdefault(batch.lane, array("q"))
            try:
                for i in range(batch.start, batch.stop):
                    offsets.append(self.file.tell())
                    pickle.dump((batch.records[i], batch.id(i), batch.place(i)), self.file)
                self.file.flush()
            except OSError as error:
                raise ConnectorError(f"cannot spool {self.name}: {error.strerror}") from None
            except (pickle.PicklingError, TypeError, AttributeError) as error:
                raise ConnectorError(f"cannot spool {self.name}: {error}") from None
            if batch.cursor is not None and batch.records:
                self.identity[batch.lane] = batch.cursor(batch.stop - 1)
        return batch

    def read(self, timeout: float) -> Batch | None:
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

        def cursor(taken: int) -> dict[str, Any]:
            return {"of": self.identity, "taken": first + taken}

        records, ids, places = columns
        return Batch(
            self.lane,
            records,
            self.decode,
            ids.__getitem__,
            places.__getitem__,
            cursor if self.identity else None,
        )

    def progress(self) -> float | None:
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
