"""Counts the HTTP requests, and times them."""

import threading
from collections import Counter

from .status import Latencies


class Traffic:
    def __init__(self) -> None:
        self._requests: Counter[tuple[str, int]] = Counter()
        self._latencies: dict[str, Latencies] = {}
        self._lock = threading.Lock()

    def expect(self, route: str, *statuses: int) -> None:
        """Starts these counts at zero, or rate() would miss their first requests."""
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
