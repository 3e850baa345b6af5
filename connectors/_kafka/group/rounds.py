"""When a worker ends its round, and when the mixer stops waiting for more. No I/O and no clock."""

from collections.abc import Collection, Mapping

from stream_perceptron._state.group import Shard
from stream_perceptron.connectors._stores.store import Progress

# Models that start apart need their mixes early, so rounds grow with what the group has learned.
FIRST_ROUND = 100  # labelled events
ROUND_SHARE = 1 / 16  # of all that the group has learned
LEAST_WAIT = 0.5  # seconds
ROUNDS_PER_BUDGET = 100


def round_size(learned: int) -> int:
    return max(FIRST_ROUND, int(learned * ROUND_SHARE))


def allowed_mistakes(limit: int, spent: int) -> int:
    """How many a worker may make before it must look at what the others have spent."""
    return min(max(limit - spent, 0), max(limit // ROUNDS_PER_BUDGET, 1))


class Round:
    """A worker's work from one mix to the next. It commits early if its outputs pile up."""

    def __init__(self, began: float, every: float, learned: int) -> None:
        self.began, self.every, self.size = began, every, round_size(learned)
        self.labelled = 0  # in its early commits
        self.has_commits = False

    def mix_within(self, progress: Progress, now: float) -> float | None:
        """None while the round goes on. At its end, the seconds that the mixer may wait."""
        if progress.is_final or progress.is_halted:
            return 0
        if progress.has_ended or now - self.began >= self.every:
            return self.every
        if self.labelled + progress.newly_labelled >= self.size:
            # A worker with a backlog needs about as long as we did. Slower ones are not awaited.
            return min(max(2 * (now - self.began), LEAST_WAIT), self.every)
        return None


class EndedRounds:
    """The rounds that have ended since the last mix."""

    def __init__(self, mixed_commits: Mapping[str, int]) -> None:
        self.mixed_commits = mixed_commits
        self.deadlines: dict[str, float] = {}  # by shard

    def note(self, shards: Mapping[str, Shard], now: float) -> None:
        for name, shard in shards.items():
            if shard.commits > self.mixed_commits.get(name, 0) and shard.mix_within is not None:
                deadline = now + shard.mix_within
                self.deadlines[name] = min(deadline, self.deadlines.get(name, deadline))

    def is_complete(self, busy: Collection[str], now: float) -> bool:
        """Whether to mix now: a deadline has passed, or each `busy` shard has ended a round."""
        if not self.deadlines:
            return False
        return now >= min(self.deadlines.values()) or all(name in self.deadlines for name in busy)
