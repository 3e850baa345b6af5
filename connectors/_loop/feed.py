"""`feed`: puts a source, a run, a store and outputs together, and starts the loop."""

import contextlib
import os
import threading
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from stream_perceptron._budget import Budget
from stream_perceptron._core.scoring import Trainer
from stream_perceptron._events.times import to_ranges
from stream_perceptron._monitor.monitor import Monitor, watched_by
from stream_perceptron._state.companions import all_files
from stream_perceptron._state.input import InputSettings
from stream_perceptron._state.settings import dump_settings
from stream_perceptron._text import option
from stream_perceptron.connectors._kafka.settings import Group, KafkaOptions, is_kafka
from stream_perceptron.connectors._labels.settings import LateLabels, with_late_labels
from stream_perceptron.connectors._open import Input
from stream_perceptron.connectors._places import open_sink, open_state, read_checkpoint
from stream_perceptron.connectors._sinks.sink import Sink
from stream_perceptron.connectors._sources.samples import Samples
from stream_perceptron.connectors._stores.file import FileStore, Keeping
from stream_perceptron.connectors._stores.follower import Follower
from stream_perceptron.connectors._stores.store import Store

from . import resuming
from .audit import Audit
from .heartbeat import Heartbeat
from .loop import Loop
from .outputs import Outputs
from .reading import arranged, plan_for
from .report import Report
from .run import Run
from .worker_run import WorkerRun

Location = str | os.PathLike[str]

INTERVAL = 10.0
GROUP_INTERVAL = 2.0  # shorter, since predictions show only when committed


def feed(
    model: Any,
    source: Input | Iterable[Any],
    *,
    budget: Budget | None = None,
    monitor: Monitor | None = None,
    shuffle: bool = False,
    seed: int = 0,
    learn: bool = True,
    strict: bool = False,
    state: Location | None = None,
    checkpoint_every: float | None = None,
    keep: int | None = None,
    keep_every: float = 3600.0,
    predictions: Location | None = None,
    dead_letters: Location | None = None,
    top_k: int | None = None,
    late_labels: LateLabels | None = None,
    skip: str | Iterable[str | tuple[Any, Any]] | None = None,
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
        continues from it: `model` takes on what it holds, and keeps those of its own settings
        that may change. Without `learn` it is only read, again whenever it changes.
    keep, keep_every
        How many earlier versions of the state to keep, and the seconds between them. One is also
        kept at every exit.
    predictions, dead_letters
        Where to write them: "-", a path or "kafka://HOST:PORT/TOPIC".
    top_k
        Show only this many of the likeliest classes in a prediction.
    late_labels
        How to join labels that come later, if the source has an `id` field.
    skip
        Ranges of time, each "FROM..TO" or a pair, whose events are predicted and neither scored
        nor learned. By default, those that the state holds.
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
    has_label_source = late_labels is not None and late_labels.source is not None
    given = _as_input(source, needs_label=learn and not has_label_source)
    skipped = to_ranges(skip or ())
    if skipped and given.settings.time is None and not is_kafka(given.settings.source):
        raise ValueError(f"{option('skip')} needs {option('time')}, or the timestamps of Kafka")
    if late_labels is not None and given.settings.id is None:
        raise ValueError(f"late labels need {option('id')}")
    if checkpoint_every is not None and not checkpoint_every > 0:
        raise ValueError("checkpoint_every must be above 0")
    keeping = _keeping(keep, keep_every, writes_a_file=bool(learn and state and not group))
    late = late_labels or (LateLabels() if given.settings.id and learn else None)
    inputs = _input_settings(given, late, seed if shuffle else None)
    window = monitor.window if monitor else 1000
    trainer = Trainer(model, window, learn, predictions is not None, top_k)
    new_run = Run if group is None else WorkerRun
    run = new_run(trainer, inputs, budget or Budget(), late, given.transform)
    heartbeat = Heartbeat(stop)
    events, labels = given.source, late.source.source if late and late.source else None
    sinks: dict[str, Sink] = {}
    places = {"state": state, "predictions": predictions, "dead_letters": dead_letters}
    own_files = [place for place in places.values() if place is not None]
    own_files += [*given.own_files, *(all_files(Path(state)) if state else ())]
    plan = plan_for(model, own_files, learns=learn, joins_labels=late is not None)

    with contextlib.ExitStack() as resources:
        store: Store
        if group is None:
            every = checkpoint_every or INTERVAL
            store = _open_store(state, given, learn, every, keeping, model)
        else:
            from stream_perceptron.connectors._kafka.group.admission import Worker
            from stream_perceptron.connectors._kafka.group.store import GroupStore

            group = Group(name=group) if isinstance(group, str) else group
            read_state = partial(read_checkpoint, kafka=given.kafka)
            worker = Worker(
                group, model, learn, run.budget, inputs, events, labels, places, read_state
            )
            store = GroupStore(worker, checkpoint_every or GROUP_INTERVAL, heartbeat.keep_waiting)
            # The group hands out the partitions of events and labels, and commits the outputs.
            events, labels, sinks = store.source, None, dict(store.outboxes)
        resources.callback(store.close)
        unsent: dict[str, bytes] = {}
        if (checkpoint := store.load()) is not None:
            plan = replace(plan, is_legacy=checkpoint.model.is_legacy)
            if skip is None and learn:
                skipped = checkpoint.input.skip or []
            if isinstance(store, FileStore):
                unsent, saved = checkpoint.unsent, checkpoint
                checkpoint = resuming.back_to_a_whole_line(saved, events, labels, plan)
                checkpoint = resuming.resume(checkpoint, model, inputs, budget, late, window)
                wanted = msgspec.structs.replace(inputs, skip=skipped or None)
                if resuming.has_new_settings(saved, checkpoint, wanted):
                    store.save_before_the_next_event()
                del saved
            run.restore(checkpoint)
            del checkpoint  # a whole copy of the model
        if skipped:
            run.skip(skipped)

        loop = Loop(
            run=run,
            source=arranged(events, labels, run, inputs.shuffle, late),
            store=store,
            audit=Audit(model, inputs, learn),
            heartbeat=heartbeat,
            learns=learn,
            joins_labels=late is not None,
            strict=strict,
        )
        if monitor is not None:
            watched_by(monitor).switch_to(loop)
        resources.callback(loop.source.close)
        replays, needs_times = run.budget.max_passes > 1, late is not None or bool(skipped)
        loop.open_source(replace(plan, replays=replays, needs_times=needs_times))
        for name in ("predictions", "dead_letters"):
            if (place := places[name]) is not None and name not in sinks:
                sink = open_sink(place, store.keeps_state, given.kafka, heartbeat.keep_waiting)
                sinks[name] = resources.enter_context(contextlib.closing(sink))
        outputs = Outputs(sinks, unsent, has_ids=inputs.id is not None)
        return loop.run_to_the_end(outputs)


def _as_input(source: Input | Iterable[Any], needs_label: bool) -> Input:
    if isinstance(source, str | os.PathLike):
        raise TypeError("pass open_source(location, label=…), not the location itself")
    if hasattr(source, "columns") or _is_matrix(source):
        raise TypeError(
            "feed takes (x, y) pairs, not a table: pass river.stream.iter_pandas(X, y) or "
            "iter_array(X, y), or call model.learn_many(X, y)"
        )
    if not isinstance(source, Input):
        return Input(Samples(source), InputSettings(source=Samples.name), KafkaOptions())
    if needs_label and source.settings.label is None:
        raise ValueError("the source needs a label field: open_source(…, label=…)")
    return source


def _is_matrix(source: Any) -> bool:
    """An array of objects may well hold (x, y) pairs."""
    return hasattr(source, "ndim") and getattr(source, "dtype", None) != "object"


def _keeping(keep: int | None, every: float, writes_a_file: bool) -> Keeping | None:
    if keep is None:
        return None
    if not writes_a_file:
        raise ValueError(f"{option('keep')} needs a single trainer with a {option('state')}")
    if keep < 1 or not every > 0:
        raise ValueError("keep and keep_every must be above 0")
    return Keeping(keep, every)


def _input_settings(given: Input, late: LateLabels | None, seed: int | None) -> InputSettings:
    """The settings that are saved beside the model's own."""
    settings = msgspec.structs.replace(given.settings, shuffle=seed)
    return settings if late is None else with_late_labels(settings, late)


def _open_store(
    state: Location | None,
    given: Input,
    learns: bool,
    every: float,
    keeping: Keeping | None,
    model: Any,
) -> Store:
    if state is None:
        return Store()
    if not learns:
        return Follower(open_state(state, given.kafka), given.settings.transform, like=model)
    if is_kafka(state):
        raise ValueError(f"a {option('state')} in Kafka needs {option('group')}")
    dump_settings(model)  # refuses a model that could never be saved, before it learns anything
    return FileStore(Path(state), every, keeping)
