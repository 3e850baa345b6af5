"""`feed`: puts a source, a run, a store and outputs together, and starts the loop."""

import contextlib
import logging
import os
import threading
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from stream_perceptron._budget import Budget
from stream_perceptron._core.scoring import Trainer
from stream_perceptron._events.times import to_ranges
from stream_perceptron._model import field_names
from stream_perceptron._monitor.monitor import Monitor, watched_by
from stream_perceptron._state.companions import all_files
from stream_perceptron._state.settings import dump_settings
from stream_perceptron._text import option
from stream_perceptron.connectors._inbox.source import Inbox, warn_of_untaken_records
from stream_perceptron.connectors._kafka.settings import Group, is_kafka
from stream_perceptron.connectors._labels.settings import (
    LateLabels,
    delay_of,
    late_labels_for,
    with_late_labels,
)
from stream_perceptron.connectors._open import Input
from stream_perceptron.connectors._places import open_sink, open_state, read_checkpoint
from stream_perceptron.connectors._sinks.sink import Sink
from stream_perceptron.connectors._sources.source import Source
from stream_perceptron.connectors._stores.file import FileStore, Keeping
from stream_perceptron.connectors._stores.follower import Follower
from stream_perceptron.connectors._stores.store import Store
from stream_perceptron.connectors._waiting.store import WaitingStore

from . import resuming
from .answering import InboxLoop, InboxRun
from .arguments import (
    as_input,
    check_entities,
    check_inbox,
    check_times,
    keeping_of,
    late_labels_for_inbox,
)
from .audit import Audit
from .heartbeat import Heartbeat
from .loop import Loop
from .outputs import Outputs
from .reading import arranged, plan_for, plan_for_run
from .report import Report
from .run import Run
from .worker_run import WorkerRun

if TYPE_CHECKING:
    from stream_perceptron.connectors._kafka.group.store import GroupStore

log = logging.getLogger("stream_perceptron")

Location = str | os.PathLike[str]

INTERVAL = 10.0  # seconds between checkpoints
GROUP_INTERVAL = 2.0  # shorter, since predictions show only when committed
WINDOW = 1000  # labelled events that count as recent, without a monitor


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
    follow: bool = True,
    checkpoint_every: float | None = None,
    keep: int | None = None,
    keep_every: float = 3600.0,
    predictions: Location | None = None,
    dead_letters: Location | None = None,
    top_k: int | None = None,
    min_confidence: float | None = None,
    late_labels: LateLabels | None = None,
    label_delay: int | str | timedelta | None = None,
    entities: str | Collection[str] | None = None,
    entity_spans: Iterable[float] | None = None,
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
        that may change. Without `learn` it is only read.
    follow
        Without `learn`, whether the state is read again whenever it changes.
    keep, keep_every
        How many earlier versions of the state to keep, and the seconds between them. One is also
        kept at every exit.
    predictions, dead_letters
        Where to write them: "-", a path or "kafka://HOST:PORT/TOPIC".
    top_k
        Show only this many of the likeliest classes in a prediction.
    min_confidence
        A prediction whose class has a lower probability is None, with `"abstained": true`.
    late_labels
        How to join labels that come later, if the source has an `id` field.
    label_delay
        For a backtest: each record's own label comes this many events later, or after a time
        such as "7d".
    entities, entity_spans
        Fields such as a card or a shop, whose past gives each event more features, and how many
        seconds those look back. The events need a time. By default, those that the state holds.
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
    # 1. The settings.
    label_source = late_labels.source if late_labels else None
    given = as_input(source, needs_label=learn and label_source is None)
    writes_a_file = bool(learn and state and group is None)
    inbox = given.source if isinstance(given.source, Inbox) else None
    if inbox is not None:
        check_inbox(
            writes_a_file,
            strict=strict,
            shuffle=shuffle,
            label_delay=label_delay,
            label_source=label_source,
            max_passes=budget and budget.max_passes > 1,
        )
        late_labels = late_labels_for_inbox(late_labels)
    if checkpoint_every is not None and not checkpoint_every > 0:
        raise ValueError("checkpoint_every must be above 0")
    keeping = keeping_of(keep, keep_every, writes_a_file)
    delay = delay_of(label_delay)
    late = late_labels_for(late_labels, given.settings, delay, learn, in_group=group is not None)
    inputs = msgspec.structs.replace(
        given.settings if late is None else with_late_labels(given.settings, late),
        shuffle=seed if shuffle else None,
        skip=to_ranges(skip or ()) or None,
        label_delay=delay,
        entities=field_names(entities) or None,
        entity_spans=None if entity_spans is None else list(entity_spans),
    )
    inheritable = {"skip": skip, "entities": entities, "entity_spans": entity_spans}
    left_out = [name for name, value in inheritable.items() if value is None and learn]
    check_entities(inputs)
    check_times(inputs, "skip")
    if learn:
        check_times(inputs, "entities")

    # 2. The run.
    window = monitor.window if monitor else WINDOW
    trainer = Trainer(model, window, learn, predictions is not None, top_k, min_confidence)
    waiting = None
    if late is not None and group is None:
        waiting = WaitingStore(Path(state) if state and learn else None)
    new_run = WorkerRun if group is not None else Run if inbox is None else InboxRun
    run = new_run(trainer, inputs, budget or Budget(), late, given.transform, waiting)
    if dead_letters is not None:
        run.collect_lost_labels()
    heartbeat = Heartbeat(stop)
    events, labels = given.source, label_source.source if label_source else None
    places = {"state": state, "predictions": predictions, "dead_letters": dead_letters}
    own_files = [place for place in places.values() if place is not None]
    own_files += [*given.own_files, *(all_files(Path(state)) if state else ())]
    joins_by_id = late is not None and inputs.id is not None
    plan = plan_for(model, own_files, learns=learn, joins_by_id=joins_by_id)

    with contextlib.ExitStack() as resources:
        # 3. The store, and the files beside it.
        if inbox is not None:  # so that requests are refused even if the run never starts
            resources.callback(inbox.close)
        store: Store
        sinks: dict[str, Sink] = {}
        if group is None:
            every = checkpoint_every or INTERVAL
            store = _open_store(state, given, learn, follow, every, keeping, model)
        else:
            every = checkpoint_every or GROUP_INTERVAL
            store = _join(group, model, learn, run, given, labels, places, every, heartbeat)
            # The group hands out the partitions of events and labels, and commits the outputs.
            events, labels, sinks = store.source, None, dict(store.outboxes)
        resources.callback(store.close)
        if waiting is not None:
            resources.callback(waiting.close)
        if isinstance(store, FileStore):
            _share_needs(store, waiting, inbox)
            resources.callback(store.finish_writing)  # before `waiting.close` asks for the needs

        # 4. What an earlier run left.
        unsent: dict[str, bytes] = {}
        if (checkpoint := store.load()) is not None:
            plan = replace(plan, is_legacy=checkpoint.model.is_legacy)
            inputs = resuming.with_saved(inputs, checkpoint, left_out)
            if isinstance(store, FileStore):
                check_times(inputs, "entities")
                unsent, saved = checkpoint.unsent, checkpoint
                checkpoint = resuming.back_to_a_whole_line(saved, events, labels, plan)
                checkpoint = resuming.resume(checkpoint, model, inputs, budget, late, window)
                if resuming.has_new_settings(saved, checkpoint, inputs):
                    store.save_before_the_next_event()
                del saved
                if inbox is None and checkpoint.run is not None:
                    warn_of_untaken_records(store.path, checkpoint.run.positions)
            run.restore(checkpoint)
            del checkpoint  # a whole copy of the model
        if inputs.skip:
            run.skip(inputs.skip)

        # 5. The loop. Its outputs open last, so that a bad source leaves no file behind.
        loop = (Loop if inbox is None else InboxLoop)(
            run=run,
            source=inbox or arranged(events, labels, run, inputs.shuffle, late),
            store=store,
            audit=Audit(model, run.inputs, learn, has_label_source=label_source is not None),
            heartbeat=heartbeat,
            learns=learn,
            joins_labels=late is not None,
            strict=strict,
        )
        if monitor is not None:
            watched_by(monitor).switch_to(loop)
        resources.callback(loop.source.close)
        loop.open_source(plan_for_run(plan, run, joins_labels=late is not None))
        for name in ("predictions", "dead_letters"):
            if (place := places[name]) is not None and name not in sinks:
                sink = open_sink(place, store.keeps_state, given.kafka, heartbeat.keep_waiting)
                sinks[name] = resources.enter_context(contextlib.closing(sink))
        outputs = Outputs(sinks, unsent, has_ids=inputs.id is not None)
        return loop.run_to_the_end(outputs)


def _join(
    group: Group | str,
    model: Any,
    learns: bool,
    run: Run,
    given: Input,
    labels: Source | None,
    places: dict[str, Location | None],
    every: float,
    heartbeat: Heartbeat,
) -> "GroupStore":
    from stream_perceptron.connectors._kafka.group.admission import Worker
    from stream_perceptron.connectors._kafka.group.store import GroupStore

    group = Group(name=group) if isinstance(group, str) else group
    read_state = partial(read_checkpoint, kafka=given.kafka)
    shared = msgspec.structs.replace(run.inputs, skip=None)
    worker = Worker(
        group, model, learns, run.budget, shared, given.source, labels, places, read_state
    )
    return GroupStore(worker, every, heartbeat.keep_waiting)


def _share_needs(store: FileStore, waiting: WaitingStore | None, inbox: Inbox | None) -> None:
    """Lets the files beside the state ask what its checkpoints still need of them."""
    if waiting is not None:
        waiting.kept_marks = store.kept_marks
    if inbox is not None:
        inbox.keep_beside(store.path, lambda: store.needs)
        store.save_before_the_next_event()  # a log must never be without its state
        if store.keeping is None and store.versions.oldest_first():
            message = "the inbox's log grows until you give %s again, or remove %s"
            log.warning(message, option("keep"), store.versions.folder)


def _open_store(
    state: Location | None,
    given: Input,
    learns: bool,
    follows: bool,
    every: float,
    keeping: Keeping | None,
    model: Any,
) -> Store:
    if state is None:
        return Store()
    if not learns:
        reader = open_state(state, given.kafka)
        return Follower(reader, given.settings.transform, like=model, follows=follows)
    if is_kafka(state):
        raise ValueError(f"a {option('state')} in Kafka needs {option('group')}")
    dump_settings(model)  # refuses a model that could never be saved, before it learns anything
    return FileStore(Path(state), every, keeping)
