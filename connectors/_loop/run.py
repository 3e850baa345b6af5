"""Everything that changes as a model is fed, and so everything that a checkpoint holds."""

import contextlib
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import msgspec

from stream_perceptron._budget import Budget
from stream_perceptron._core.scoring import COMPARED, Ranking, Trainer, final_counts
from stream_perceptron._entities import Entities
from stream_perceptron._errors import BadEvent
from stream_perceptron._events.times import TimeRange
from stream_perceptron._events.transform import Transform
from stream_perceptron._model import LinearModel
from stream_perceptron._monitor.status import Gauge, Status, status_of
from stream_perceptron._predictor import Predictor
from stream_perceptron._state.checkpoint import (
    Checkpoint,
    SavedRun,
    Totals,
    WallTimes,
    pack_checkpoint,
)
from stream_perceptron._state.envelope import refusing_damage
from stream_perceptron._state.input import InputSettings
from stream_perceptron._state.model import SavedModel, blank_model, dump_model, overwrite_model
from stream_perceptron._state.positions import Positions
from stream_perceptron._state.settings import dump_settings
from stream_perceptron.connectors._batch import EventBatch, Records, Skipped
from stream_perceptron.connectors._formats.format import NotText
from stream_perceptron.connectors._labels.joiner import Joiner
from stream_perceptron.connectors._labels.settings import LateLabels
from stream_perceptron.connectors._waiting.store import WaitingStore

from .bookmarks import Bookmarks
from .last_line import LastLine
from .report import Report, lifetime_ranking, mistakes_per_pass, summarize

SLICE = 256  # events learned under the lock, between chances for a request to take it
LABEL_EXPECTED_WITHIN = 1000  # records

OnRejection = Callable[[Records, int, BadEvent], None]


class Run:
    """Only the loop's thread changes a run. `status` and `predictor` are for other threads."""

    def __init__(
        self,
        trainer: Trainer,
        inputs: InputSettings,
        budget: Budget,
        late_labels: LateLabels | None = None,
        transform: Transform | None = None,
        waiting_store: WaitingStore | None = None,
    ) -> None:
        self._trainer, self._tally, self._inputs = trainer, trainer.tally, inputs
        self._lock = threading.RLock()  # held while the model or the tally changes
        self._transform, self._waiting_store = transform, waiting_store
        self._joiner = None
        if late_labels is not None:
            delay = inputs.label_delay
            self._joiner = Joiner(trainer, late_labels, transform, waiting_store, delay)
        self._set_entities(inputs)
        self._evicted_before = 0  # entities, by earlier processes
        self._records_taken = 0  # by this process
        self._bookmarks = Bookmarks({})
        self._pass_starts: list[Totals] = []
        self._pass_number = 0  # within the present source
        self._is_changing = False
        self._last_line = LastLine()
        self._inherited: Counter[str] = Counter()  # the tally at the start of this process
        self._last_event_at = time.monotonic()
        self._last_record_time: float | None = None  # the same by the wall clock, to be saved
        self._set_budget(budget)
        self._mark_as_saved()

    @property
    def inputs(self) -> InputSettings:
        return self._inputs

    @property
    def budget(self) -> Budget:
        return self._budget

    @property
    def pass_number(self) -> int:
        return self._pass_number

    @property
    def passes(self) -> int:
        """The passes over all sources. A file that was rewritten starts a new pass."""
        return len(self._pass_starts)

    @property
    def may_take_again(self) -> bool:
        return self._last_line.checkpoint is not None

    @property
    def labels(self) -> list[Any]:
        return self._trainer.labels

    @property
    def is_halted(self) -> bool:
        return self._trainer.halted

    @property
    def is_frozen(self) -> bool:
        return self._tally.budget.spent and not self._trainer.stops_when_spent

    def _set_budget(self, budget: Budget) -> None:
        self._budget = budget
        self._trainer.stops_when_spent = budget.on_budget == "stop"
        self._tally.budget.set(budget.max_mistakes, budget.per)

    def _set_entities(self, inputs: InputSettings) -> None:
        """Starts with no entity remembered."""
        model, fields, spans, entities = self._trainer.model, inputs.entities, None, None
        if fields:
            entities = Entities(fields, inputs.entity_spans, model)
            fields, spans = entities.fields, entities.spans
        self._trainer.entities = entities
        self._inputs = msgspec.structs.replace(self._inputs, entities=fields, entity_spans=spans)
        self._set_extractor()

    def _set_extractor(self) -> None:
        """A request is read as the model's own events were."""
        model = self._trainer.model
        is_ours = isinstance(model, LinearModel)
        self._extractor = self._inputs.extractor(
            self._transform,
            datetimes=model.datetime if is_ours else None,
            is_legacy=is_ours and model._vectorizer.is_legacy,
        )

    @property
    def is_whole(self) -> bool:
        """False once an exception has cut a change short. Half an event must not be saved."""
        return not self._is_changing

    @contextlib.contextmanager
    def _changing(self) -> Iterator[None]:
        with self._lock:
            self._is_changing = True
            yield
            self._is_changing = False

    # Learning

    def skip(self, ranges: list[TimeRange]) -> None:
        """From now on, events whose time lies in one of these are only predicted."""
        self._inputs = msgspec.structs.replace(self._inputs, skip=ranges)
        self._trainer.skip = ranges

    def take(self, batch: EventBatch, on_rejection: OnRejection) -> int:
        """Learns the batch, up to the event that spends the budget. Returns where it got to."""
        at, taker = batch.start, self._joiner or self._trainer
        self._last_line.note(batch)
        try:
            while at < batch.stop and not self.is_halted:
                with self._changing():
                    at, reason = taker.take(batch, at, min(at + SLICE, batch.stop))
                if isinstance(reason, BadEvent):
                    on_rejection(batch.records, at, reason)
                if reason is not None:
                    with self._changing():
                        self._count_no_event(reason)
                        at += 1
        finally:
            self._bookmarks.move(batch.records, at)
            self._has_moved = True
            self._records_taken += at - batch.start
        if at > batch.start:
            self._last_event_at, self._last_record_time = time.monotonic(), time.time()
        return at

    def _count_no_event(self, reason: BadEvent | Skipped) -> None:
        """For a record that was rejected or skipped."""
        counts = self._tally.others
        counts[f"rejected/{reason.reason}" if isinstance(reason, BadEvent) else "skipped"] += 1
        if isinstance(reason, NotText):
            counts["not_text"] += 1

    def prepare_to_take_again(self) -> None:
        """Keeps a checkpoint of this moment, since the next record may be only half written."""
        if not self._last_line.was_kept_in_this_run:
            with self._lock:
                self._last_line.keep(pack_checkpoint(self._checkpoint(None, None)))

    def hand_over_predictions(self) -> list[dict[str, Any]]:
        return self._trainer.hand_over_predictions()

    def collect_lost_labels(self) -> None:
        """From now on, `hand_over_lost_labels` gives a dead letter for each."""
        if self._joiner is not None:
            self._joiner.keeps_lost = True

    def hand_over_lost_labels(self) -> list[dict[str, Any]]:
        return [] if self._joiner is None else self._joiner.hand_over_lost()

    def check_room(self) -> None:
        """Raises StateError if the disk takes no more waiting events, and memory has run short."""
        if self._waiting_store is not None:
            self._waiting_store.check_room()

    def count_lost_offsets(self, count: int) -> None:
        with self._lock:
            self._tally.others["skipped_offsets"] += count

    def let_time_pass(self, is_idle: bool) -> None:
        if self._joiner is not None:
            with self._changing():
                self._joiner.tick(is_idle)

    def stop_waiting_for_labels(self) -> None:
        if self._joiner is not None:
            with self._changing():
                self._joiner.finish()

    # Passes and positions

    def positions(self) -> Positions:
        return self._bookmarks.positions()

    def start_at(self, positions: Positions, is_continued: bool) -> None:
        """Takes the positions at which the source has opened."""
        self._has_moved = self._has_moved or positions != self.positions()
        self._bookmarks = Bookmarks(positions)
        if not (is_continued and self._pass_starts):
            self._begin_pass(1)

    def start_next_pass(self, positions: Positions) -> None:
        self._bookmarks, self._has_moved = Bookmarks(positions), True
        self._last_line = LastLine()
        self._begin_pass(self._pass_number + 1)
        with self._lock:
            if self._joiner is not None:
                self._joiner.clear()
            if self._trainer.entities is not None:  # or an event would see its own future
                self._trainer.entities.clear()
                self._evicted_before = 0

    def _begin_pass(self, number: int) -> None:
        with self._lock:
            # A source that gave nothing was no pass.
            if not self._pass_starts or self.this_pass().records:
                self._pass_starts.append(self._totals())
            self._pass_number = number

    def this_pass(self) -> Totals:
        now, then = self._totals(), self._pass_starts[-1]
        return Totals(*(total - before for total, before in zip(now, then, strict=True)))

    def _totals(self) -> Totals:
        tally = self._tally
        rejected = sum(n for key, n in tally.others.items() if key.startswith("rejected/"))
        return Totals(tally.events + rejected, tally.labelled, tally.mistakes)

    # Checkpoints

    def has_changed(self) -> bool:
        """Whether the run differs from the last snapshot, if only by events that timed out."""
        has_counted = self._tally.others.total() != self._others_when_saved
        return self._has_moved or has_counted or self.newly_labelled() > 0

    def newly_labelled(self) -> int:
        return self._tally.labelled - self._counts_when_saved["labelled"]

    def _mark_as_saved(self) -> None:
        self._counts_when_saved = self._tally.counts()
        self._others_when_saved, self._has_moved = self._tally.others.total(), False

    @contextlib.contextmanager
    def snapshot(self, stopped: str | None) -> Iterator[tuple[Checkpoint, Counter[str]]]:
        """A checkpoint, valid only within the block, and the counts since the last snapshot."""
        with self._lock:
            checkpoint = self._checkpoint(stopped, self._last_line.checkpoint)
            new_counts = self._tally.counts() - self._counts_when_saved
            self._mark_as_saved()
            yield checkpoint, new_counts

    def _checkpoint(self, stopped: str | None, before_last_line: bytes | None) -> Checkpoint:
        saved = SavedRun(
            budget=self._budget,
            tally=self._tally.dump(),
            positions=self.positions(),
            pass_starts=self._pass_starts,
            pass_number=self._pass_number,
            stopped=stopped,
            waiting=None if self._joiner is None else self._joiner.dump(),
            before_last_line=before_last_line,
        )
        entities = self._trainer.entities
        return Checkpoint(
            model=self._dump_model(),
            input=self._inputs,
            entities=None if entities is None else entities.dump(),
            run=saved,
            times=WallTimes(self._last_record_time, self._tally.dump_moments()),
        )

    def _dump_model(self) -> SavedModel:
        return dump_model(self._trainer.model)

    def restore(self, checkpoint: Checkpoint) -> None:
        """Takes on the checkpoint's model, and its run if it has one."""
        with self._changing():
            self._restore_model(checkpoint)
            self._restore_entities(checkpoint)
            if not self._trainer.learns:  # so that its answers say which events are let through
                saved = checkpoint.input
                self._trainer.select(saved.blocks, saved.let_through, ask=None, has_default=False)
            if checkpoint.run is not None:
                self._restore_run(checkpoint.run)
            if checkpoint.times is not None:
                with refusing_damage(checkpoint.name):
                    self._restore_times(checkpoint.times)

    def _restore_model(self, checkpoint: Checkpoint) -> None:
        model = self._trainer.model
        old_labels = model._labels()
        blank = blank_model(checkpoint.model, checkpoint.name)
        if dump_settings(blank) != dump_settings(model):
            model = blank  # a followed state was replaced by that of another model
        overwrite_model(model, checkpoint.model)
        self._trainer.switch_to(model, old_labels)
        self._set_extractor()

    def _restore_entities(self, checkpoint: Checkpoint) -> None:
        if not checkpoint.input.entities and self._trainer.learns:
            return  # `resume` has allowed the run to begin its own
        with refusing_damage(checkpoint.name):
            self._set_entities(checkpoint.input)
            if (entities := self._trainer.entities) is not None:
                entities.restore(checkpoint.entities)
                self._evicted_before = entities.evicted

    def _restore_run(self, saved: SavedRun) -> None:
        self._tally.restore(saved.tally)
        self._set_budget(saved.budget)
        self._inherited = self._tally.counts()
        self._bookmarks = Bookmarks(saved.positions)
        self._last_line = LastLine(saved.before_last_line)
        self._pass_starts, self._pass_number = list(saved.pass_starts), saved.pass_number
        if self._joiner is not None and saved.waiting is not None:
            self._joiner.restore([saved.waiting])
        self._mark_as_saved()
        self._has_moved = True  # the budget, or the reason for stopping, may be new

    def _restore_times(self, times: WallTimes) -> None:
        self._tally.restore_moments(times.moments)
        self._last_record_time = times.last_record
        if times.last_record is not None:
            self._last_event_at = time.monotonic() - max(time.time() - times.last_record, 0)

    # For watchers

    def predictor(self) -> Predictor:
        return Predictor(self._trainer, self._extractor, self._lock)

    def status(self, with_model: bool) -> Status:
        with self._lock:
            status = status_of(self._trainer, self._last_event_at, with_model)
            own = Counter(self.own_counts())
            if (entities := self._trainer.entities) is not None:
                own["entities_evicted"] = entities.evicted - self._evicted_before
            return replace(
                status,
                own=own,
                lifetime=final_counts(self._lifetime_counts()),
                ranking=self._lifetime_ranking() if with_model else status.ranking,
                compared_ranking=self._lifetime_ranking(COMPARED) if with_model else Ranking(),
                gauges=status.gauges + self._gauges(),
                label_outcomes=self._joiner.outcome_names if self._joiner else (),
                pass_number=self._pass_number if self._budget.max_passes > 1 else None,
            )

    def _gauges(self) -> list[Gauge]:
        gauges: list[Gauge] = [
            ("passes", {}, self.passes),
            ("frozen", {}, self.is_frozen),
        ]
        if self._trainer.learns:
            is_overdue = self._records_taken >= LABEL_EXPECTED_WITHIN
            gauges.append(("labels_missing", {}, is_overdue and not self._has_met_a_label()))
        if (limit := self._budget.max_mistakes) is not None:
            gauges += [("budget_limit", {}, limit), ("budget_left", {}, self._budget_left(limit))]
        if self._joiner is not None:
            gauges.append(("waiting_events", {}, self._joiner.waiting))
            gauges.append(("waiting_labels", {}, len(self._joiner.labels)))
        if self._waiting_store is not None:
            gauges += self._waiting_store.gauges()
        if (entities := self._trainer.entities) is not None:
            gauges += [("entities", {}, len(entities)), ("entity_bytes", {}, entities.nbytes)]
        return gauges

    def _has_met_a_label(self) -> bool:
        """Whether this process has read a label. A default label does not count."""
        if self._joiner is not None:
            return self._joiner.has_met_a_label
        return self._tally.labelled > self._inherited["labelled"]

    def report(
        self, stopped: str | None, doubts: Sequence[str] = (), is_label_in_doubt: bool = False
    ) -> Report:
        with self._lock:
            counts = self._lifetime_counts()
            return summarize(
                self._trainer.model,
                counts,
                self._trainer.labels,
                counts_updates=self._trainer.counts_updates,
                mistakes_per_pass=mistakes_per_pass(self._pass_starts, counts),
                stopped=stopped,
                frozen=self.is_frozen,
                waiting=counts.get("waiting", self._joiner.waiting) if self._joiner else None,
                ranking=self._lifetime_ranking(),
                compared_ranking=self._lifetime_ranking(COMPARED),
                outcomes=self._joiner.outcome_names if self._joiner else (),
                doubts=doubts,
                is_label_in_doubt=is_label_in_doubt,
            )

    # A worker in a group takes these from the group instead.

    def own_counts(self) -> Counter[str]:
        """The work of this process."""
        return self._tally.counts() - self._inherited

    def _lifetime_counts(self) -> Counter[str]:
        return self._tally.counts()

    def _lifetime_ranking(self, prefix: str = "") -> Ranking:
        return lifetime_ranking(self._tally, None, prefix)

    def _budget_left(self, limit: int) -> int:
        return self._tally.budget.left() or 0
