"""Counts rises in the error rate, with river's ADWIN."""

import importlib.util
import threading
from pathlib import Path
from typing import Any

import river

from .status import Status


class Drift:
    """Feeds the latest mistakes to ADWIN. This runs during a scrape, so the loop pays nothing."""

    def __init__(self) -> None:
        self.detector = _adwin()
        self.lock = threading.Lock()
        self.loop: object = None
        self.scored = self.drifts = 0

    def catch_up(self, loop: object, status: Status) -> int:
        with self.lock:
            if loop is not self.loop:
                self.loop, self.scored = loop, 0
            new_labels = status.scored - self.scored
            if new_labels <= 0:
                return self.drifts
            self.scored = status.scored
            for mistake in status.latest_mistakes[-new_labels:]:
                before = self.detector.estimation
                self.detector.update(mistake)
                # A fall in the error is no drift: the model is learning.
                if self.detector.drift_detected and self.detector.estimation > before:
                    self.drifts += 1
            return self.drifts


def _adwin() -> Any:
    """Loads ADWIN's file alone. Importing river.drift loads scipy, which takes seconds and 100 MB.

    This is our one reach into river's layout, and the reason for its upper version bound.
    """
    path = Path(river.__file__).with_name("drift") / "adwin.py"
    spec = importlib.util.spec_from_file_location("_river_adwin", path)
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.ADWIN()
