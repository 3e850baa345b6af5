"""Tells a loop that waits from one that is stuck, and says when waiting has to end."""

import threading
import time

STUCK_AFTER = 120  # seconds without a beat
GRACE = 10  # seconds that outputs get to confirm, after a signal


class Heartbeat:
    def __init__(self, stop: threading.Event | None) -> None:
        self.stop = stop or threading.Event()
        self._beat_at = time.monotonic()
        self._gives_up_at: float | None = None

    def beat(self) -> None:
        self._beat_at = time.monotonic()

    def keep_waiting(self) -> bool:
        """Asked again and again by whoever waits out an outage."""
        self.beat()
        if self._gives_up_at is None and self.stop.is_set():
            self._gives_up_at = self._beat_at + GRACE
        return self._gives_up_at is None or self._beat_at < self._gives_up_at

    def is_alive(self) -> bool:
        return time.monotonic() - self._beat_at < STUCK_AFTER
