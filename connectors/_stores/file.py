"""Where a run's state is kept: nowhere, or in a file. A Kafka group is the third place."""

import contextlib
import dataclasses
import logging
import os
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from stream_perceptron import _state
from stream_perceptron._budget import Budget
from stream_perceptron._errors import StateError
from stream_perceptron._monitor.watched import Gauge
from stream_perceptron.connectors._labels.ordered import LABELS
from stream_perceptron.connectors._loop.run import Run

log = logging.getLogger("stream_perceptron")


class Store:
    """Keeps nothing."""

    keeps_state = False

    def open(self, run: Run) -> None:
        """Puts any saved state into the run."""

    def tick(self, run: Run) -> None:
        """Called between batches, and while the source is idle."""

    def is_working(self) -> bool:
        """False while a worker waits for its group, when the source must be read to keep it in."""
        return True

    def may_stop(self, run: Run) -> bool:
        """Asked when the source has ended or the budget has halted the run."""
        return True

    def finish(self, run: Run) -> None:
        """Makes the run's work safe, or raises."""
        confirm_outputs(run)

    def close(self) -> None:
        pass


def confirm_outputs(run: Run) -> None:
    for sink in (run.predictions, run.dead_letters):
        if sink is not None:
            sink.confirm()


def same_source(saved: Any, given: str) -> bool:
    """Whether the names are equal, or spell one path."""
    return saved == given or (
        isinstance(saved, str)
        and os.path.isfile(saved)
        and os.path.realpath(saved) == os.path.realpath(given)
    )


def check_input(saved: dict[str, Any], given: dict[str, Any], name: str) -> None:
    """Refuses input settings under which the saved run would mean something else."""
    is_same = same_source(saved["source"], given["source"])
    # Another source may lack a field. In the same one, it would become a feature.
    keys = [
        key for key in ("label", "id", "weight", "time") if saved[key] and (given[key] or is_same)
    ]
    _state.check_same(saved, {key: given[key] for key in keys + ["shuffle"] * is_same}, name)


class FileStore(Store):
    """The loop pauses only to take a copy; a thread writes it."""

    keeps_state = True

    def __init__(
        self, path: Path, every: float, inputs: dict[str, Any], inherits_budget: bool
    ) -> None:
        self.path, self.every, self.inputs = path, every, inputs
        self.inherits_budget = inherits_budget
        self.resources = contextlib.ExitStack()
        self.writing: Future[None] | None = None
        self.tried_at = self.safe_at = time.monotonic()
        self.tried_version: object = None

    def open(self, run: Run) -> None:
        settings = _state.dump_settings(run.model)
        self.resources.enter_context(_state.writer_lock(self.path))
        self.writer = self.resources.enter_context(ThreadPoolExecutor(1, "checkpoint"))
        run.store_gauges = self.gauges
        self.is_new = not self.path.exists()
        if self.is_new:
            return
        name, state = str(self.path), _state.read(self.path)
        spare = _state.restore_model(state, name)
        _state.check_same(_state.dump_settings(spare), settings, name)
        with _state.reading(name):
            if (saved := self._run_to_continue(state, run)) is not None:
                # Tried on a spare first, so that a damaged state leaves the caller's model alone.
                budget = Budget(**saved["budget"])
                late = None if run.joiner is None else run.joiner.settings
                Run(spare, run.source, budget, late, 1).restore(saved)
            run.model._restore(state["model"]["learned"])
            if saved is not None:
                run.set_budget(budget if self.inherits_budget else run.budget)
                run.restore(saved)

    def _run_to_continue(self, state: dict[str, Any], run: Run) -> dict[str, Any] | None:
        saved: dict[str, Any] | None = state.get("run")
        if saved is None:
            return None
        # Nothing was learned under a misspelt label, so that run can be forgotten.
        is_blank = not saved["tally"]["counts"]["labelled"]
        if is_blank and state["input"]["label"] != self.inputs["label"]:
            return None
        check_input(state["input"], self.inputs, str(self.path))
        if run.joiner is None:
            if saved["waiting"] and saved["waiting"]["events"]:
                raise StateError(
                    f"{self.path} has events that wait for labels: give their id field"
                )
        elif run.joiner.settings.source is None and any(
            lane.startswith(LABELS) for lane in saved["positions"]
        ):
            log.warning("%s took labels from a --label-source, and this run has none", self.path)
        return saved

    def tick(self, run: Run) -> None:
        if self.writing is not None:
            if not self.writing.done():
                return
            if error := self.writing.exception():
                log.error("%s; the last good checkpoint stands", error)
                run.operations["checkpoint_failures"] += 1
                self.tried_version = None
            self.writing = None
        now = time.monotonic()
        # Offsets taken at the start, such as the latest, would be different after a crash.
        is_due = now - self.tried_at >= self.every or (self.is_new and run.positions)
        self.is_new = False
        if not is_due:
            return
        self.tried_at = now
        early_labels = run.joiner and len(run.joiner.labels)  # the only change that is not counted
        version = run.tally.counts(), dict(run.settled_positions()), run.pass_number, early_labels
        if version == self.tried_version:
            self.safe_at = now
        else:
            self.tried_version = version
            self.writing = self.writer.submit(self._write, self._snapshot(run), now)
            # However slow a snapshot is, learning gets its interval before the next.
            self.tried_at = time.monotonic()

    def finish(self, run: Run) -> None:
        if self.writing is not None:
            self.writing.exception()
        self._write(self._snapshot(run), time.monotonic())

    def _snapshot(self, run: Run) -> bytearray:
        # Outputs first: a crash in between repeats some, and loses none.
        confirm_outputs(run)
        with run.lock:
            saved = run.dump() | {"budget": dataclasses.asdict(run.budget)}
            model = _state.dump_model(run.model)
            return _state.pack({"model": model, "input": self.inputs, "run": saved})

    def _write(self, snapshot: bytearray, taken_at: float) -> None:
        _state.write_atomically(self.path, snapshot)
        self.safe_at = taken_at

    def gauges(self) -> list[Gauge]:
        return [
            ("checkpoint_age_seconds", {}, time.monotonic() - self.safe_at),
            ("checkpoint_interval_seconds", {}, self.every),
        ]

    def close(self) -> None:
        self.resources.close()
