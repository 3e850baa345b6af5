"""The one loop behind the library and every command."""

import contextlib
import logging
import time
from collections import Counter
from dataclasses import dataclass, replace

from stream_perceptron._errors import BadEvent, ConnectorError, StateError
from stream_perceptron._monitor.status import Gauge, Health, Latencies, Status
from stream_perceptron._predictor import Predictor
from stream_perceptron.connectors._batch import EventBatch, Records
from stream_perceptron.connectors._sinks.sink import OutputBlocked, OutputClosed
from stream_perceptron.connectors._sources.source import Plan, Source
from stream_perceptron.connectors._stores.store import Progress, Store

from .audit import Audit
from .heartbeat import Heartbeat
from .outputs import Outputs
from .report import Report
from .run import Run

log = logging.getLogger("stream_perceptron")

IDLE_WAIT = 0.1  # seconds between looks at the clock and the stop flag


class _NothingLearned(ConnectorError):
    """Ends a run without saving it, so that the corrected command starts afresh."""


@dataclass(kw_only=True)
class Loop:
    """Moves batches from the source to the run, and checkpoints between the run and the store."""

    run: Run
    source: Source
    store: Store
    audit: Audit
    heartbeat: Heartbeat
    learns: bool
    joins_labels: bool
    strict: bool

    def __post_init__(self) -> None:
        self._outputs = Outputs({}, {})
        self._unfinished: EventBatch | None = None  # what the budget left of a batch
        self._stopped: str | None = None
        self._is_open = False
        self._latencies = Latencies()

    def open_source(self, plan: Plan) -> None:
        plan = replace(plan, positions=self.run.positions())
        is_continued = self.source.open(plan)
        self.run.start_at(plan.positions, is_continued)

    def run_to_the_end(self, outputs: Outputs) -> Report:
        self._outputs, self._is_open = outputs, True
        try:
            outputs.write_what_was_unsent()
            self._work()
            self.audit.finish(self.run.labels)
        except _NothingLearned:
            raise
        except BaseException as error:
            self._exit(error)
        else:
            self._exit(None)
        return self.run.report(self._stopped, self.audit.doubts, self.audit.is_label_in_doubt)

    def _exit(self, cause: BaseException | None) -> None:
        """Every way out of a run: saves what is safe, says what is not, and raises any failure."""
        # 1. An output that goes away ends the run as a signal does. So does one that stalls after
        #    a signal, if the state can keep what it did not take.
        harmless = (OutputClosed, OutputBlocked) if self.store.keeps_state else (OutputClosed,)
        if isinstance(cause, harmless):
            self._stopped = "signal"
        try:
            # 2. Each output is made safe, or hands back what it could not write.
            with contextlib.suppress(ConnectorError):  # `settle` meets the same failure
                self._write_lost_labels()
            unwritten = self._outputs.settle()
            cause = cause or unwritten
            # 3. The checkpoint, with those lines in it.
            if not self.run.is_whole:
                raise StateError("the run was cut short in the middle of an event")
            self._commit_if_due(is_final=True)
            self._restore_changes_by_others(is_final=True)
        except (ConnectorError, StateError) as failure:
            if cause is None or (isinstance(cause, harmless) and self.store.keeps_state):
                raise
            if self.store.keeps_state:
                log.error("the state is left as it was: %s", failure)
        else:
            unsent = self._outputs.describe_unsent()
            if unsent and self.store.keeps_state and isinstance(cause, harmless):
                log.info("the state keeps %s for the next run", unsent)
        if cause is not None and not isinstance(cause, harmless):
            raise cause

    def _work(self) -> None:
        self._checkpoint()
        while self._stopped is None:
            self._take_next()
            self._checkpoint()
            if self.heartbeat.stop.is_set():
                self._stopped = "signal"
            elif self._may_stop():
                self._stopped = "budget" if self.run.is_halted else self._end_pass()

    def _take_next(self) -> None:
        self.run.check_room()
        # A halted run takes no records, but a worker has to poll its source to rejoin its group.
        reads = not self.run.is_halted or not self.store.is_working()
        batch = (self._unfinished or self.source.read(IDLE_WAIT)) if reads else None
        self.heartbeat.beat()
        if batch is None:
            self.audit.tick()
        else:
            self._take(batch)
        if lost := self.source.skipped():
            self.run.count_lost_offsets(lost)
        if self.joins_labels:
            # Only a source that is up and has nothing lets events time out by the wall clock.
            source = self.source
            is_idle = batch is None and source.ready() and not (source.ended or source.behind())
            self.run.let_time_pass(is_idle)
            self._write_lost_labels()

    def _take(self, batch: EventBatch) -> None:
        started = time.monotonic()
        self.audit.examine(batch)
        if batch.records.is_provisional and batch.start < batch.stop and self.store.keeps_state:
            self.run.prepare_to_take_again()
        try:
            reached = self.run.take(batch, self._reject)
        finally:
            predictions = self.run.hand_over_predictions()
            self._outputs.write(predictions, batch, self.run.passes)
        self._unfinished = replace(batch, start=reached) if reached < batch.stop else None
        if reached > batch.start:
            self._latencies = self._latencies.with_one(time.monotonic() - started)
            self.audit.check_classes(self.run.labels)

    def _write_lost_labels(self) -> None:
        self._outputs.write_lost_labels(self.run.hand_over_lost_labels())

    def _reject(self, records: Records, index: int, error: BadEvent) -> None:
        if self.strict:
            raise BadEvent(f"{records.place(index)}: {error}", error.reason)
        self._outputs.reject(records, index, error)

    def _progress(self, is_final: bool = False) -> Progress:
        run = self.run
        return Progress(
            run.has_changed(), run.newly_labelled(), run.is_halted, self.source.ended, is_final
        )

    def _checkpoint(self) -> None:
        self._commit_if_due(is_final=False)
        self._restore_changes_by_others(is_final=False)

    def _commit_if_due(self, is_final: bool) -> None:
        if not self.store.is_due(self._progress(is_final)):
            return
        # Outputs first: a crash in between repeats some, and loses none.
        if not is_final:  # at the exit, `Outputs.settle` has done this
            self._outputs.confirm()
        with self.run.snapshot(self._stopped) as (checkpoint, new_counts):
            self.store.stage(replace(checkpoint, unsent=self._outputs.unsent), new_counts)
        del checkpoint  # it shares the model's tables, which could not grow in place meanwhile
        self.store.commit(is_final)

    def _restore_changes_by_others(self, is_final: bool) -> None:
        if (checkpoint := self.store.poll(self._progress(is_final))) is not None:
            self.run.restore(checkpoint)
            if checkpoint.group is not None and checkpoint.group.assignment is not None:
                self._unfinished = None
                self.source.drop_read_ahead()

    def _may_stop(self) -> bool:
        if not (self.run.is_halted or self.source.ended):
            return False
        return self.store.may_stop(self._progress())

    def _end_pass(self) -> str | None:
        """Why the run stops here, or None after starting another pass."""
        run, budget = self.run, self.run.budget
        # With a state, the events keep waiting for the labels that a later run brings.
        labels_may_come = self.joins_labels and self.store.keeps_state and budget.max_passes == 1
        if not labels_may_come:
            run.stop_waiting_for_labels()
            self._write_lost_labels()
            if run.is_halted:
                return "budget"
        records, labelled, mistakes = run.this_pass()
        # A lone record that may be half written is no proof that the input is wrong.
        may_be_mended = labels_may_come or (records == 1 and run.may_take_again)
        if records and not labelled and self.learns and not may_be_mended:
            cause = self.audit.why_nothing_learned(records, run.own_counts())
            raise _NothingLearned(f"nothing was learned: {cause}")
        if budget.max_passes == 1:
            return "end_of_input"
        if labelled and mistakes <= budget.tolerance:
            return "converged"
        if run.pass_number >= budget.max_passes or not records:
            return "pass_limit"
        self.audit.conclude()
        positions = run.positions()
        self.source.rewind(positions, run.pass_number + 1)
        run.start_next_pass(positions)
        return None

    # For watchers, from any thread

    def health(self) -> Health:
        return Health(self.heartbeat.is_alive(), self._is_open and self.source.ready())

    def predictor(self) -> Predictor:
        return self.run.predictor()

    def status(self, with_model: bool) -> Status:
        status = self.run.status(with_model)
        gauges: list[Gauge] = [("source_up", {}, self.health().ready), *self.store.gauges()]
        lag = self.source.lag() if self._is_open else {}
        for (topic, partition), offsets in lag.items():
            gauges.append(("consumer_lag", {"topic": topic, "partition": str(partition)}, offsets))
        own = Counter(status.own)
        own.update(self.store.counts())  # unlike +, this keeps the counts that are still zero
        return replace(
            status,
            own=own,
            gauges=status.gauges + gauges,
            latencies=self._latencies,
            share_read=self.source.share_read() if self._is_open else None,
        )
