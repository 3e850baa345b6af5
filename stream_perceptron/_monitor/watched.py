"""What a monitor reads: one classifier at work."""

import bisect
import threading
import time
from collections import Counter
from typing import Any

from river import base

from stream_perceptron._core.scoring.trainer import Trainer

NO_MODEL = base.Classifier  # stands in where predictions are made elsewhere
LATENCY_BOUNDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)

# A metric's name without the prefix, its labels and its value.
Gauge = tuple[str, dict[str, str], float]


class Watched:
    """Enough for a user's own loop; `feed` adds what it knows of its sources and its state."""

    def __init__(self, model: Any, window: int) -> None:
        self.model = model
        self.trainer = Trainer(model, window)
        self.tally = self.trainer.tally
        self.lock = threading.RLock()  # held while the model or the tally changes
        self.last_event = time.monotonic()
        self.operations: Counter[str] = Counter()  # counts that are never saved
        self.latencies = [0] * (len(LATENCY_BOUNDS) + 1)
        self.busy = 0.0

    def timed(self, seconds: float) -> None:
        self.latencies[bisect.bisect_left(LATENCY_BOUNDS, seconds)] += 1
        self.busy += seconds

    def own_counts(self) -> Counter[str]:
        """The work of this process alone."""
        return self.tally.counts()

    def lifetime_counts(self) -> Counter[str]:
        return self.tally.counts()

    def gauges(self) -> list[Gauge]:
        return []

    def alive(self) -> bool:
        return True

    def ready(self) -> bool:
        return True
