"""The one loop behind the library and every command."""

import contextlib
import dataclasses
import os
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from stream_perceptron._budget import Budget
from stream_perceptron._errors import BadEvent, ConnectorError
from stream_perceptron._model import LinearModel, field_names
from stream_perceptron._monitor.monitor import Monitor
from stream_perceptron.connectors._kafka.settings import Group, is_kafka
from stream_perceptron.connectors._labels.joiner import LateLabels
from stream_perceptron.connectors._labels.ordered import Ordered
from stream_perceptron.connectors._open import open_sink
from stream_perceptron.connectors._sinks.file import OutputClosed
from stream_perceptron.connectors._sources.samples import Samples
from stream_perceptron.connectors._sources.source import Plan, Source
from stream_perceptron.connectors._sources.spool import Spool
from stream_perceptron.connectors._stores.file import FileStore, Store
from stream_perceptron.connectors._stores.follower import Follower

from .audit import Audit
from .report import Report
from .run import Run

Location = str | os.PathLike[str]

INTERVAL = 10.0
GROUP_INTERVAL = 2.0  # shorter, since predictions show only when committed
IDLE_WAIT = 0.1  # seconds between looks at the clock and the stop flag


def feed(
    model: Any,
    source: Source | Iterable[Any],
    *,
    budget: Budget | None = None,
    monitor: Monitor | None = None,
    shuffle: bool = False,
    seed: int = 0,
    learn: bool = True,
    strict: bool = False,
    state: Location | None = None,
    checkpoint_every: float | None = None,
    predictions: Location | None = None,
    dead_letters: Location | None = None,
    late_labels: LateLabels | None = None,
    group: Group | str | None = None,
    stop: threading.Event | None = None,
) -> Report:
    """Predicts each event, scores the prediction, learns, and stops when the budget says so.

    Parameters
    ----------
    model
        Any river classifier or pipeline.
    source
        What `open_source` gave, or any iterable of `(x, y)` or `(x, y, w)`.
    budget
        By default one pass, or the budget that the state holds.
    shuffle, seed
        Whether each pass takes a random order, and its seed.
    learn
        False only predicts and scores.
    strict
        Raise `BadEvent` at a bad record, instead of counting and skipping it.
    state, checkpoint_every
        A file to save to, and the seconds between saves (10; in a group, 2). If it exists the run
        continues from it, and `model` takes on what it holds. Without `learn` it is only read,
        again whenever it changes.
    predictions, dead_letters
        Where to write them: "-", a path or "kafka://HOST:PORT/TOPIC".
    late_labels
        How to join labels that come later, if the source has an `id` field.
    group
        The Kafka group in which this is one worker.
    stop
        Set it, from a signal handler or another thread, to end the run with "signal".

    Examples
    --------
    >>> from stream_perceptron import Budget, Perceptron
    >>> samples = [({"a": a, "b": b}, a & b) for a in (0, 1) for b in (0, 1)]
    >>> report = feed(Perceptron(classes=(0, 1)), samples, budget=Budget(max_passes=20))
    >>> report.stopped, report.mistakes_per_pass
    ('converged', [2, 3, 3, 2, 1, 0])

    """
    if isinstance(source, str | os.PathLike):
        raise TypeError("pass open_source(location, label=…), not the location itself")
    given = source if isinstance(source, Source) else Samples(source)
    if isinstance(source, Source) and learn and given.fields.label is None:
        raise ValueError("the source needs a label field: open_source(…, label=…)")
    if late_labels is not None and given.fields.id is None:
        raise ValueError("late labels need --id")
    if checkpoint_every is not None and not checkpoint_every > 0:
        raise ValueError("checkpoint_every must be above 0")
    late = late_labels or (LateLabels() if given.fields.id and learn else None)
    inputs = _inputs(given, late, seed if shuffle else None)

    run = Run(model, given, budget or Budget(), late, monitor.window if monitor else 1000)
    run.trainer.learns, run.strict = learn, strict
    run.trainer.predictions = None if predictions is None else []
    run.stop = stop or run.stop
    with contextlib.ExitStack() as resources:
        store = Store()
        if group is not None:
            from stream_perceptron.connectors._kafka.group.store import GroupStore

            group = Group(name=group) if isinstance(group, str) else group
            places = {
                "--state": state,
                "--predictions": predictions,
                "--dead-letters": dead_letters,
            }
            store = GroupStore(group, checkpoint_every or GROUP_INTERVAL, inputs, places)
        elif state is not None and not learn:
            store = Follower(state, given.kafka)
        elif is_kafka(state):
            raise ValueError("a --state in Kafka needs --group")
        elif state is not None:
            store = FileStore(Path(state), checkpoint_every or INTERVAL, inputs, budget is None)
        resources.callback(store.close)
        store.open(run)
        if monitor is not None:
            monitor._attach(run)
        run.source = _arranged(run, seed if shuffle else None, late)
        resources.callback(run.source.close)
        resumed = run.source.open(_plan(run, late))
        for name, location in (("predictions", predictions), ("dead_letters", dead_letters)):
            if location is not None and getattr(run, name) is None:
                sink = open_sink(location, store.keeps_state, given.kafka, run.keep_waiting)
                resources.callback(sink.close)
                setattr(run, name, sink)
        if not (resumed and run.pass_starts):
            run.begin_pass(1)
        run.opened = True
        try:
            _loop(run, store)
        except OutputClosed:
            run.stopped = "signal"
    return run.report()


def _inputs(source: Source, late: LateLabels | None, seed: int | None) -> dict[str, Any]:
    """The settings that are saved beside the model's own."""
    return {
        **dataclasses.asdict(source.fields),
        **source.layout,
        "source": source.name,
        "shuffle": seed,
        "label_timeout": late and late.timeout,
        "default_label": late and late.default,
        "max_waiting": late and late.max_waiting,
    }


def _arranged(run: Run, seed: int | None, late: LateLabels | None) -> Source:
    source, replays = run.source, run.budget.max_passes > 1
    if late is not None and late.source is not None and (replays or seed is not None):
        raise ValueError("--label-source goes with neither --passes nor --shuffle")
    if seed is not None or (replays and not source.can_rewind):
        source = Spool(source, seed, lambda: run.pass_number)
    if late is not None and not isinstance(source, Ordered):
        source = Ordered(source, late.source, late._slack)
    return source


def _plan(run: Run, late: LateLabels | None) -> Plan:
    model, verbatim = run.model, []
    if isinstance(model, LinearModel):
        roles = model.text, model.categorical, model.ignore
        verbatim = [name for role in roles for name in field_names(role)]
    return Plan(
        run.positions,
        replays=run.budget.max_passes > 1,
        needs_label=run.trainer.learns and late is None,
        needs_times=late is not None,
        verbatim=verbatim,
    )


def _loop(run: Run, store: Store) -> None:
    audit = Audit(run.model, run.source.fields, run.trainer.learns, run.joiner is not None)
    try:
        store.tick(run)
        while run.stopped is None:
            _take_next(run, store, audit)
            if run.stop.is_set():
                run.stopped = "signal"
            elif (run.trainer.halted or run.source.ended) and store.may_stop(run):
                run.stopped = "budget" if run.trainer.halted else _end_pass(run, store, audit)
    except _NothingLearned:
        raise
    except BaseException as error:
        # Any other failure may have come in the middle of an event, which must not be saved.
        if run.is_reading or isinstance(error, BadEvent | ConnectorError):
            with contextlib.suppress(ConnectorError):
                store.finish(run)
        raise
    audit.conclude()
    store.finish(run)


def _take_next(run: Run, store: Store, audit: Audit) -> None:
    batch = None
    if not run.trainer.halted or not store.is_working():
        run.is_reading = True
        batch = run.unfinished or run.source.read(IDLE_WAIT)
        run.is_reading = False
    started = run.beat = time.monotonic()
    if batch is not None:
        audit.examine(batch)
        first = batch.start
        run.take(batch)
        if batch.start > first:
            run.last_event = time.monotonic()
            run.timed(run.last_event - started)
            if audit.warns_of_third:
                audit.check_classes(run.trainer.labels)
    else:
        audit.tick()
    if skipped := run.source.skipped():
        run.tally.others["skipped_offsets"] += skipped
    if run.joiner is not None:
        source = run.source
        is_idle = batch is None and source.ready() and not (source.ended or source.behind())
        with run.lock:
            run.joiner.tick(is_idle)
    store.tick(run)


class _NothingLearned(ConnectorError):
    """Not saved, so that the corrected command starts afresh."""


def _end_pass(run: Run, store: Store, audit: Audit) -> str | None:
    """Why the run stops here, or None after starting another pass."""
    budget = run.budget
    may_come_later = run.joiner is not None and store.keeps_state and budget.max_passes == 1
    if run.joiner is not None and not may_come_later:
        with run.lock:
            run.joiner.finish()
        if run.trainer.halted:
            return "budget"
    records, labelled, mistakes = run.this_pass()
    if run.group_totals is not None:  # this worker's own share may have had no labels
        labelled = run.group_totals["labelled"]
    if records and not labelled and run.trainer.learns and not may_come_later:
        label = run.source.fields.label
        if audit.examined and label is not None and label not in audit.strings:
            raise _NothingLearned(f"nothing was learned: {audit.missing(label)}")
        raise _NothingLearned(
            f"nothing was learned: all {records:,} records were rejected or have no label"
        )
    if budget.max_passes == 1:
        return "end_of_input"
    if labelled and mistakes <= budget.tolerance:
        return "converged"
    if run.pass_number >= budget.max_passes or not records:
        return "pass_limit"
    audit.conclude()
    run.source.rewind(run.settled_positions(), run.pass_number + 1)
    run.begin_pass(run.pass_number + 1)
    if run.joiner is not None:
        run.joiner.clear()
    return None
