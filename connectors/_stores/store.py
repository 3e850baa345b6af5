"""What the loop needs of a place that keeps checkpoints. No store ever sees the run."""

from collections import Counter
from typing import NamedTuple

from stream_perceptron._monitor.status import Gauge
from stream_perceptron._state.checkpoint import Checkpoint


class Progress(NamedTuple):
    """How the run stands. "New" is since its last snapshot."""

    has_changed: bool = False
    newly_labelled: int = 0
    is_halted: bool = False  # by the budget
    has_ended: bool = False  # the source has no more
    is_final: bool = False  # the run is about to exit


class Store:
    """Keeps nothing. Between batches the loop does this, and once more before it exits:

    1. If the store `is_due`: confirms the outputs, has it `stage` a snapshot, and `commit`.
    2. Restores whatever `poll` gives.
    """

    keeps_state = False

    def load(self) -> Checkpoint | None:
        """What the run starts from."""
        return None

    def is_due(self, progress: Progress) -> bool:
        return False

    def stage(self, checkpoint: Checkpoint, new_counts: Counter[str]) -> None:
        """Copies the checkpoint, which shares the model's memory. Requests wait meanwhile."""

    def commit(self, is_final: bool) -> None:
        """Makes what was staged safe. The final commit returns only once it is, or raises."""

    def poll(self, progress: Progress) -> Checkpoint | None:
        """What others have changed since the last call, if anything."""
        return None

    def is_working(self) -> bool:
        """False while a worker waits for its group, when the source must be read to keep it in."""
        return True

    def may_stop(self, progress: Progress) -> bool:
        """Asked when the source has ended or the budget has halted the run."""
        return True

    def counts(self) -> Counter[str]:
        """The monitor calls this and `gauges` from its own threads."""
        return Counter()

    def gauges(self) -> list[Gauge]:
        return []

    def close(self) -> None:
        pass
