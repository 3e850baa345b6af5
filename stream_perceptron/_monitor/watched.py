"""What a monitor keeps: the loop that it watches, its own requests, and recent counts of both."""

import threading
import time
from collections import Counter, deque
from http import HTTPStatus
from typing import NamedTuple

from .status import Latencies, Status, Watchable

SAMPLE_EVERY = 5.0  # seconds
LONGEST_SPAN = 600.0  # seconds that a notice may look back


class Traffic:
    """Counts the HTTP requests, and times them."""

    def __init__(self) -> None:
        self._requests: Counter[tuple[str, int]] = Counter()
        self._latencies: dict[str, Latencies] = {}
        self._lock = threading.Lock()

    def start_at_zero(self, route: str, statuses: tuple[int, ...]) -> None:
        """Otherwise Prometheus's rate() would miss the first such requests."""
        with self._lock:
            self._requests.update({(route, status): 0 for status in statuses})

    def count(self, route: str, status: int, seconds: float) -> None:
        with self._lock:
            self._requests[route, status] += 1
            self._latencies[route] = self._latencies.get(route, Latencies()).with_one(seconds)

    def so_far(self) -> tuple[dict[tuple[str, int], int], dict[str, Latencies]]:
        """The requests by route and status, and the latencies by route."""
        with self._lock:
            return dict(self._requests), dict(self._latencies)

    def totals(self) -> Counter[str]:
        """The requests that bring events or labels, and how many of those the server failed."""
        counts: Counter[str] = Counter()
        for (route, status), count in self.so_far()[0].items():
            if route in ("/predict", "/events", "/labels"):
                counts["requests"] += count
                if status >= 500 or status == HTTPStatus.TOO_MANY_REQUESTS:
                    counts["failed_requests"] += count
        return counts


class _Sample(NamedTuple):
    time: float
    counts: Counter[str]


class Watched:
    """Holds the loop that a monitor watches. One loop may replace another at any time."""

    def __init__(self) -> None:
        self.traffic = Traffic()
        self.lock = threading.RLock()
        # One tuple, so that a scrape never sees the new loop beside the old sum.
        self._loop_and_counts: tuple[Watchable | None, Counter[str]] = None, Counter()
        self._samples: deque[_Sample] = deque(maxlen=int(LONGEST_SPAN / SAMPLE_EVERY) + 1)

    @property
    def loop(self) -> Watchable | None:
        loop, _ = self._loop_and_counts
        return loop

    def loop_and_earlier_counts(self) -> tuple[Watchable | None, Counter[str]]:
        """The loop, and the summed counts of the loops that were watched before."""
        return self._loop_and_counts

    def switch_to(self, loop: Watchable) -> None:
        with self.lock:
            previous, counts = self._loop_and_counts
            if previous is not None:
                counts = counts + previous.status(with_model=False).own
            self._loop_and_counts = loop, counts
            self._samples.clear()
            self.take_sample()

    def keep_sampling(self, stop: threading.Event) -> None:
        """Notices are about the last minutes, whether or not anyone looked during them."""
        while not stop.wait(SAMPLE_EVERY):
            self.take_sample()

    def take_sample(self) -> None:
        with self.lock:
            if self.loop is not None:
                counts = self.counts_in(self.loop.status(with_model=False))
                self._samples.append(_Sample(time.monotonic(), counts))

    def counts_in(self, status: Status) -> Counter[str]:
        """This process's counters, and its gauges, by name."""
        counts = Counter({k: n for k, n in status.own.items() if "class_" not in k})
        counts.update(status.summed_gauges())
        counts.update(self.traffic.totals())
        counts["last_event_age_seconds"] = int(time.monotonic() - status.last_event_at)
        return counts

    def counts_before(self, seconds: float) -> Counter[str]:
        """The counts of that long ago, or the first ones if the loop is younger."""
        with self.lock:
            then = time.monotonic() - seconds
            old_enough = [sample for sample in self._samples if sample.time <= then]
            return (old_enough[-1] if old_enough else self._samples[0]).counts
