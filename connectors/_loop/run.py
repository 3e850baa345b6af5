"""Everything that changes as a model is fed, and so everything that a checkpoint holds."""

import base64
import logging
import threading
import time
from collections import Counter
from typing import Any

from stream_perceptron._budget import Budget
from stream_perceptron._errors import BadEvent
from stream_perceptron._monitor.watched import Gauge, Watched
from stream_perceptron.connectors._labels.joiner import Joiner, LateLabels
from stream_perceptron.connectors._sinks.file import Sink
from stream_perceptron.connectors._sources.source import Batch, Positions, Source

from .report import Report, mistakes_per_pass, summarize

log = logging.getLogger("stream_perceptron")

SLICE = 256  # events learned under the lock, between chances for a request to take it
STUCK_AFTER = 120  # seconds
GRACE = 10  # seconds that Kafka gets to confirm, after a signal
MOST_FILES = 1000  # whose positions are remembered
LOGGED_AT_ONCE = 10  # rejections; after these, one every few seconds
LOG_EVERY = 5


class Run(Watched):
    def __init__(
        self, model: Any, source: Source, budget: Budget, late: LateLabels | None, window: int
    ) -> None:
        super().__init__(model, window)
        self.source = source
        trainer, fields = self.trainer, source.fields
        trainer.label_field, trainer.id_field = fields.label, fields.id
        trainer.weight_field, trainer.time_field = fields.weight, fields.time
        self.joiner = trainer.joiner = Joiner(trainer, late) if late else None
        self.set_budget(budget)
        self.strict = False
        self.predictions: Sink | None = None
        self.dead_letters: Sink | None = None

        self.positions: Positions = {}
        self.reached: dict[str, tuple[Batch, int]] = {}  # turned into cursors only when needed
        self.pass_starts: list[list[int]] = []  # records, labelled and mistakes before each pass
        self.pass_number = 0  # within the present source
        self.stopped: str | None = None
        self.inherited: Counter[str] = Counter()  # the tally at the start of this process
        self.group_totals: Counter[str] | None = None
        self.committed: Counter[str] | None = None  # in a group, this worker's share of those

        self.unfinished: Batch | None = None  # the rest of one that the budget cut short
        self.stop = threading.Event()
        self.gives_up_at: float | None = None
        self.opened = self.is_reading = False
        self.beat = time.monotonic()
        self.store_gauges: Any = list
        self.log_allowance, self.logged_at = float(LOGGED_AT_ONCE), self.beat

    def set_budget(self, budget: Budget) -> None:
        self.budget = budget
        self.trainer.stops_when_spent = budget.on_budget == "stop"
        self.tally.set_budget(budget.max_mistakes, budget.per)

    def take(self, batch: Batch) -> None:
        """Learns the batch, up to the event that spends the budget."""
        trainer, events, at = self.trainer, batch.events, batch.start
        letters: list[dict[str, Any]] = []
        if self.joiner is not None:
            self.joiner.batch = batch
        try:
            while at < batch.stop and not trainer.halted:
                with self.lock:
                    at, error = trainer.run(events, at, min(at + SLICE, batch.stop), batch.id)
                    if error is not None:
                        self._reject(batch, at, error, letters)
                        at += 1
        finally:
            batch.start = at
            self.unfinished = batch if at < batch.stop else None
            if batch.cursor is not None:
                self.reached[batch.lane] = batch, at
            if self.predictions is not None and trainer.predictions:
                written, trainer.predictions = trainer.predictions, []
                self.predictions.write(written)
            if self.dead_letters is not None and letters:
                self.dead_letters.write(letters)

    def _reject(
        self, batch: Batch, index: int, error: BadEvent, letters: list[dict[str, Any]]
    ) -> None:
        place = batch.place(index)
        if self.strict:
            raise BadEvent(f"{place}: {error}", error.reason)
        self.tally.others[f"rejected/{error.reason}"] += 1
        now = time.monotonic()
        earned, self.logged_at = (now - self.logged_at) / LOG_EVERY, now
        self.log_allowance = min(self.log_allowance + earned, LOGGED_AT_ONCE)
        if self.log_allowance >= 1:
            self.log_allowance -= 1
            more = " (further ones are logged at a limited rate)" * (self.log_allowance < 1)
            log.warning("rejected %s: %s%s", place, error, more)
        if self.dead_letters is not None:
            letter = {"id": batch.id(index), "place": place, "reason": error.reason}
            letters.append(letter | {"cause": str(error)} | _original(batch.records[index]))

    def keep_waiting(self) -> bool:
        """Asked again and again by whoever waits out an outage."""
        self.beat = time.monotonic()
        if self.stop.is_set() and self.gives_up_at is None:
            self.gives_up_at = self.beat + GRACE
        return self.gives_up_at is None or self.beat < self.gives_up_at

    def replace_model(self, learned: dict[str, Any]) -> None:
        with self.lock:
            labels = self.model._labels()
            self.model._restore(learned)
            self.tally.relabel(labels)
            self.trainer.rename()

    def settled_positions(self) -> Positions:
        for lane, (batch, taken) in self.reached.items():
            assert batch.cursor is not None
            self.positions.pop(lane, None)
            self.positions[lane] = batch.cursor(taken)
        self.reached.clear()
        for lane in [lane for lane in self.positions if lane.startswith("file:")][:-MOST_FILES]:
            del self.positions[lane]
        return self.positions

    def totals(self) -> list[int]:
        """Records, labelled events and mistakes."""
        others = self.tally.others
        rejected = sum(count for key, count in others.items() if key.startswith("rejected/"))
        return [self.tally.events + rejected, self.tally.labelled, self.tally.mistakes]

    def begin_pass(self, number: int) -> None:
        with self.lock:
            # A source that gave nothing was no pass.
            if not self.pass_starts or self.this_pass()[0]:
                self.pass_starts.append(self.totals())
            self.pass_number = number

    def this_pass(self) -> list[int]:
        return [now - then for now, then in zip(self.totals(), self.pass_starts[-1], strict=True)]

    def report(self) -> Report:
        with self.lock:
            counts = self.lifetime_counts()
            return summarize(
                self.model,
                counts,
                self.trainer.labels,
                counts_updates=self.trainer.counts_updates,
                mistakes_per_pass=mistakes_per_pass(self.pass_starts, counts),
                stopped=self.stopped,
                frozen=self.frozen,
                waiting=counts.get("waiting", len(self.joiner.events)) if self.joiner else None,
            )

    @property
    def frozen(self) -> bool:
        return self.tally.spent and not self.trainer.stops_when_spent

    def dump(self) -> dict[str, Any]:
        return {
            "tally": self.tally.dump(),
            "positions": self.settled_positions(),
            "pass_starts": self.pass_starts,
            "pass_number": self.pass_number,
            "stopped": self.stopped,
            "waiting": None if self.joiner is None else self.joiner.dump(),
        }

    def restore(self, saved: dict[str, Any]) -> None:
        self.tally.restore(saved["tally"])
        self.set_budget(self.budget)
        self.inherited = self.tally.counts()
        self.positions = dict(saved["positions"])
        self.pass_starts = [[int(a), int(b), int(c)] for a, b, c in saved["pass_starts"]]
        self.pass_number = int(saved["pass_number"])
        if self.joiner is not None and saved["waiting"] is not None:
            self.joiner.restore([saved["waiting"]])

    def own_counts(self) -> Counter[str]:
        return self.tally.counts() - self.inherited if self.committed is None else self.committed

    def lifetime_counts(self) -> Counter[str]:
        return self.tally.counts() if self.group_totals is None else self.group_totals

    def alive(self) -> bool:
        return time.monotonic() - self.beat < STUCK_AFTER

    def ready(self) -> bool:
        return self.opened and self.source.ready()

    def gauges(self) -> list[Gauge]:
        gauges: list[Gauge] = [
            ("passes", {}, len(self.pass_starts)),
            ("frozen", {}, self.frozen),
            ("source_up", {}, self.ready()),
            *self.store_gauges(),
        ]
        if (limit := self.budget.max_mistakes) is not None:
            left = self.tally.budget_left() or 0
            if self.group_totals is not None:
                left = max(limit - self.group_totals["charged"], 0)
            gauges += [("budget_limit", {}, limit), ("budget_left", {}, left)]
        if self.joiner is not None:
            gauges.append(("waiting_events", {}, len(self.joiner.events)))
            gauges.append(("waiting_labels", {}, len(self.joiner.labels)))
        for (topic, partition), lag in self.source.lag().items() if self.opened else ():
            gauges.append(("consumer_lag", {"topic": topic, "partition": str(partition)}, lag))
        return gauges


def _original(record: Any) -> dict[str, str | None]:
    if not isinstance(record, bytes):
        return {"original": None if record is None else repr(record)}
    try:
        return {"original": record.decode().removesuffix("\n")}
    except UnicodeDecodeError:
        return {"original_base64": base64.b64encode(record.removesuffix(b"\n")).decode()}
