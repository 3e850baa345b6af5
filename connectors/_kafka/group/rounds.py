"""When a worker ends its round, and when the mixer stops waiting for more. No I/O and no clock."""

from collections.abc import Collection, Mapping

from stream_perceptron._state.group import Shard
from stream_perceptron.connectors._stores.store import Progress

# Models that start apart need their mixes early, so rounds grow with what the group has learned.
FIRST_ROUND = 100  # labelled events
GROWTH = 1 / 16
LEAST_PATIENCE = 0.5  # seconds
ROUNDS_PER_BUDGET = 100


def round_size(learned: int) -> int:
    return max(FIRST_ROUND, int(learned * GROWTH))


def allowed_mistakes(limit: int, spent: int) -> int:
    """How many a worker may make before it must look at what the others have spent."""
    return min(max(limit - spent, 0), max(limit // ROUNDS_PER_BUDGET, 1))


class Round:
    """A worker's work from one mix to the next. It commits early if its outputs pile up."""

    def __init__(self, began: float, every: float, learned: int) -> None:
        self.began, self.every, self.size = began, every, round_size(learned)
        self.labelled = 0  # in its early commits
        self.has_commits = False

    def patience(self, progress: Progress, now: float) -> float | None:
        """None while the round goes on; then the seconds that the mix may wait for others."""
        if progress.is_final or progress.is_halted:
            return 0
        if progress.has_ended or now - self.began >= self.every:
            return self.every
        if self.labelled + progress.newly_labelled >= self.size:
            # Others with a backlog need about as long. One that only trickles must not slow us.
            return min(max(2 * (now - self.began), LEAST_PATIENCE), self.every)
        return None


class Gathering:
    """The rounds that have ended since the last mix."""

    def __init__(self, mixed_commits: Mapping[str, int]) -> None:
        self.mixed_commits = mixed_commits
        self.deadlines: dict[str, float] = {}  # by shard

    def note(self, shards: Mapping[str, Shard], now: float) -> None:
        for name, shard in shards.items():
            if shard.commits > self.mixed_commits.get(name, 0) and shard.patience is not None:
                deadline = now + shard.patience
                self.deadlines[name] = min(deadline, self.deadlines.get(name, deadline))

    def is_complete(self, busy: Collection[str], now: float) -> bool:
        """`busy` are the shards with records that no commit covers. Idle ones are not awaited."""
        if not self.deadlines:
            return False
        return now >= min(self.deadlines.values()) or all(name in self.deadlines for name in busy)
