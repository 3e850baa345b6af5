"""The loop that a monitor watches, and what is left of those that it watched before."""

import threading
from collections import Counter
from typing import Protocol

from stream_perceptron._predictor import Predictor

from .status import Health, Status


class Watchable(Protocol):
    """Every method may be called from any thread."""

    def status(self, with_model: bool) -> Status:
        """`with_model` adds the gauges that take a walk over all the weights."""

    def health(self) -> Health:
        """Waits for no lock."""

    def predictor(self) -> Predictor | None: ...


class Watched:
    def __init__(self) -> None:
        # One value, so that a scrape never sees the new loop beside the old sum.
        self._state: tuple[Watchable | None, Counter[str]] = None, Counter()
        self.switching = threading.RLock()

    @property
    def loop(self) -> Watchable | None:
        return self._state[0]

    def loop_and_earlier_counts(self) -> tuple[Watchable | None, Counter[str]]:
        return self._state

    def switch_to(self, loop: Watchable) -> None:
        with self.switching:
            previous, earlier = self._state
            if previous is not None:
                earlier = earlier + previous.status(with_model=False).own
            self._state = loop, earlier
