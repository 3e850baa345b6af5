"""Keeps a model equal to a saved one, only to answer requests."""

import contextlib
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from stream_perceptron._budget import Budget
from stream_perceptron._core.scoring import Trainer
from stream_perceptron._events.transform import Transform, name_of
from stream_perceptron._monitor.monitor import Monitor, watched_by
from stream_perceptron._monitor.status import Health, Status
from stream_perceptron._predictor import Predictor
from stream_perceptron._state.checkpoint import Checkpoint
from stream_perceptron._state.file import StatePath
from stream_perceptron._state.model import blank_model
from stream_perceptron.connectors._kafka.settings import KafkaOptions
from stream_perceptron.connectors._places import open_state
from stream_perceptron.connectors._stores.follower import Follower
from stream_perceptron.connectors._stores.store import Progress

from .heartbeat import Heartbeat
from .loop import IDLE_WAIT
from .report import Report
from .run import Run


def follow(
    state: StatePath,
    kafka: KafkaOptions,
    monitor: Monitor,
    stop: threading.Event,
    *,
    own_settings: dict[str, Any],
    transform: Transform | None,
    top_k: int | None,
    min_confidence: float | None = None,
) -> Report:
    """Has the monitor answer from the state, as it changes, until `stop` is set."""

    def new_run(checkpoint: Checkpoint) -> Run:
        model = blank_model(checkpoint.model, checkpoint.name)
        trainer = Trainer(
            model, monitor.window, learns=False, top_k=top_k, min_confidence=min_confidence
        )
        run = Run(trainer, checkpoint.input, Budget(), transform=transform)
        run.restore(checkpoint)
        run.start_at({}, is_continued=False)
        return run

    follower = Follower(open_state(state, kafka), name_of(transform), own_settings)
    with contextlib.closing(follower):
        replica = _Replica(follower, new_run, Heartbeat(stop))
        watched_by(monitor).switch_to(replica)
        # Not stop.wait(): a signal handler that sets the event could find its lock taken.
        while not stop.is_set():
            time.sleep(IDLE_WAIT)
            replica.refresh()
        return replica.run.report("signal")


class _Replica:
    """Each state gets a new run, so that requests are answered from the old one while it loads."""

    def __init__(
        self, follower: Follower, new_run: Callable[[Checkpoint], Run], heartbeat: Heartbeat
    ) -> None:
        self.follower, self.new_run, self.heartbeat = follower, new_run, heartbeat
        self.run = new_run(follower.load())

    def refresh(self) -> None:
        self.heartbeat.beat()
        if (checkpoint := self.follower.poll(Progress())) is not None:
            self.run = self.new_run(checkpoint)

    def health(self) -> Health:
        return Health(self.heartbeat.is_alive(), ready=True)

    def predictor(self) -> Predictor:
        return self.run.predictor()

    def status(self, with_model: bool) -> Status:
        status = self.run.status(with_model)
        gauges = [*status.gauges, ("source_up", {}, 1), *self.follower.gauges()]
        return replace(status, own=self.follower.counts(), gauges=gauges)
