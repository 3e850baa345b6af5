"""A Kafka group as the place where a run commits its state."""

import contextlib
import logging
import time
import uuid
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from stream_perceptron._errors import ConnectorError
from stream_perceptron._monitor.status import Gauge
from stream_perceptron._state.checkpoint import Assignment, Checkpoint, GroupState
from stream_perceptron._state.group import Summary
from stream_perceptron._state.tally import PackedRanking
from stream_perceptron.connectors._kafka.clients.interface import Unreachable
from stream_perceptron.connectors._kafka.cluster import is_same_topic
from stream_perceptron.connectors._kafka.sink import MOST_UNCONFIRMED, MOST_UNCONFIRMED_BYTES
from stream_perceptron.connectors._kafka.source import BATCH
from stream_perceptron.connectors._stores.store import Progress, Store

from . import admission
from .admission import Worker
from .ledger import Ledger, positions_of, totals_of
from .membership import Grant
from .mixer import Mixer
from .mixing import ModelVersion
from .rounds import Round, allowed_mistakes
from .shards import OwnedShards, StagedCommit
from .topics import TopicReader

log = logging.getLogger("stream_perceptron")

# A worker goes on without a mix that is this late: in seconds, or in durations of the last mix.
MIX_WAIT, MIXES_TO_WAIT = 5.0, 3


class _Takeover(NamedTuple):
    """A worker's catching up with the partitions that a rebalance has given it.

    Their last owners may have transactions open. Once both topics are read to the ends noted here,
    each of those has committed or aborted, and so the partitions' state is final.
    """

    grant: Grant
    rounds: TopicReader
    summary: Summary | None  # the latest before the ends were noted
    state_end: int
    rounds_end: int


class GroupStore(Store):
    """Works in rounds: learn, commit, and go on from the mix. A failed round is redone."""

    keeps_state = True

    def __init__(self, worker: Worker, every: float, keep_waiting: Callable[[], bool]) -> None:
        self._interval, self._keep_waiting = every, keep_waiting
        with contextlib.ExitStack() as resources:
            self.source, self.outboxes, self._topics, self._state = admission.admit(
                worker, keep_waiting, resources
            )
            self._resources = resources.pop_all()
        # A random id will do, because the group's generation is what fences a zombie.
        self._transactions = self._topics.transactions(str(uuid.uuid4()), keep_waiting)
        self._ledger = Ledger(self._state.values)
        self._takeover: _Takeover | None = None
        self._owned: OwnedShards | None = None
        self._mixer: Mixer | None = None
        self._staged: StagedCommit | None = None
        self._round = Round(time.monotonic(), every, 0)
        self._mix_within: float | None = None  # set from the end of a round to the mix
        self._totals: Counter[str] = Counter()  # the group's, as the run last heard them
        self._ranking: PackedRanking = {}
        self._committed: Counter[str] = Counter()  # by this process
        self._has_budget_left = True
        self._operations = Counter(mixes=0, mixed_bytes=0)
        self._changes_seen: int | None = None  # of the state topic; None after our own commit
        self._committed_at, self._commit_failed = time.monotonic(), False

    def load(self) -> Checkpoint:
        summary = self._ledger.summary()
        self._totals = Counter(summary.totals) if summary else totals_of(self._ledger.shards())
        version = self._ledger.mixed(self._ledger.common_versions())
        return self._checkpoint(version)

    # Committing

    def is_due(self, progress: Progress) -> bool:
        if not self.source.has_partitions or not (progress.has_changed or self._round.has_commits):
            return False
        self._mix_within = self._round.mix_within(progress, time.monotonic())
        outboxes = self.outboxes.values()
        return (
            self._mix_within is not None
            or sum(len(outbox.records) for outbox in outboxes) > MOST_UNCONFIRMED
            or sum(outbox.size for outbox in outboxes) > MOST_UNCONFIRMED_BYTES
        )

    def stage(self, checkpoint: Checkpoint, new_counts: Counter[str]) -> None:
        assert self._owned is not None
        self._staged = self._owned.stage(
            checkpoint, new_counts, self._mix_within, self._has_budget_left
        )

    def commit(self, is_final: bool) -> None:
        owned, grant, staged = self._owned, self.source.restored_grant, self._staged
        self._staged = None
        if owned is None or grant is None or staged is None or not staged.shards:
            return
        records = [record for outbox in self.outboxes.values() for record in outbox.records]
        written = owned.writer.bytes_written
        records += owned.records(staged)
        self._operations["mixed_bytes"] += owned.writer.bytes_written - written
        offsets = {(t, number): at["offset"] for t, number, at in positions_of(staged.shards)}
        try:
            self._transactions.commit(records, offsets, grant.metadata)
        except Unreachable as error:
            self._give_up_round(error, is_final)
            return
        for outbox in self.outboxes.values():
            outbox.clear()
        owned.note_committed(staged)
        self._round.labelled += staged.counts["labelled"]
        self._round.has_commits = True
        self._committed, self._committed_at = self._committed + staged.counts, time.monotonic()
        self._changes_seen = None

    def _give_up_round(self, error: Unreachable, is_final: bool) -> None:
        self._commit_failed = True
        if is_final:
            log.warning("%s; the next worker will redo this round", error)
            with contextlib.suppress(ConnectorError):
                self._transactions.prepare()  # aborts our transaction, so that nobody waits for it
        else:
            log.warning("%s; going back to the last commit", error)
            self._operations["checkpoint_failures"] += 1

    # Following the mix

    def poll(self, progress: Progress) -> Checkpoint | None:
        owned, is_working = self._owned, self.source.has_partitions and not self._commit_failed
        if owned is not None and is_working:
            self._raise_mixers_failure()
            return None if progress.has_changed else self._follow_mix(owned, progress)
        if progress.is_final:
            return None
        if owned is not None or self._commit_failed:
            return self._drop_uncommitted()
        try:
            return self._take_over()
        except Unreachable as error:
            self._give_up_round(error, is_final=False)
            return self._drop_uncommitted()

    def _follow_mix(self, owned: OwnedShards, progress: Progress) -> Checkpoint | None:
        """Takes on the latest mix. Call it only while all of this worker's work is committed."""
        mix_within, self._mix_within = self._mix_within, None
        self._committed_at = time.monotonic()
        if mix_within is not None:
            self._await_mix(owned, mix_within, progress.is_final)
        while self._state.poll(0):
            pass
        if self._state.values.changes == self._changes_seen:
            return None
        summary = owned.summary
        has_new_model = owned.follow(self._ledger)
        # Idle workers start their rounds at each mix too, so that all of them end together.
        is_in_step = owned.summary is not summary and not self._round.has_commits
        if mix_within is not None or is_in_step:
            self._begin_round(owned)
        self._totals, self._ranking = owned.totals(), owned.ranking
        return self._checkpoint(owned.version if has_new_model else None)

    def _await_mix(self, owned: OwnedShards, mix_within: float, is_final: bool) -> None:
        last_mix = owned.summary.seconds if owned.summary else 0
        deadline = time.monotonic() + mix_within + max(MIX_WAIT, MIXES_TO_WAIT * last_mix)
        # Under a budget a worker must not go on blind to what the others have spent.
        must_wait = (
            self._has_budget_left
            and self._ledger.budget().max_mistakes is not None
            and not is_final
        )
        while not owned.is_covered_by(self._ledger.summary()) and self._keep_waiting():
            if not self.source.has_partitions or (time.monotonic() > deadline and not must_wait):
                return
            if not self._state.poll(0.1):
                self._raise_mixers_failure()
                self.source.stand_by(0)

    def _begin_round(self, owned: OwnedShards) -> None:
        learned = max(owned.version.learned_from.total(), owned.totals()["labelled"])
        self._round = Round(time.monotonic(), self._interval, learned)
        self.source.batch_size = min(self._round.size, BATCH)

    def _checkpoint(
        self, version: ModelVersion | None, assignment: Assignment | None = None
    ) -> Checkpoint:
        """What the run is to take on. With no `version` it keeps its own model."""
        budget, allowed = self._ledger.budget(), None
        if budget.max_mistakes is not None:
            allowed = allowed_mistakes(budget.max_mistakes, self._totals["charged"])
        self._has_budget_left, self._changes_seen = allowed != 0, self._state.values.changes
        if version is not None:
            self._operations["mixes"] += 1
        state = GroupState(
            totals=self._totals,
            rankings=[self._ranking],
            budget=budget,
            committed=self._committed,
            has_new_model=version is not None,
            allowed_mistakes=allowed,
            assignment=assignment,
        )
        model = self._ledger.settings().model if version is None else self._ledger.model(version)
        return Checkpoint(name=self._ledger.name, model=model, group=state)

    # Losing and taking over partitions

    def _drop_uncommitted(self) -> Checkpoint:
        self.source.suspend()
        self._end_takeover()
        owned, self._owned = self._owned, None
        self._mix_within, self._commit_failed, self._round.has_commits = None, False, False
        for outbox in self.outboxes.values():
            outbox.clear()
        return self._checkpoint(owned.version if owned else None, Assignment())

    def _take_over(self) -> Checkpoint | None:
        """Catches up with the granted partitions. Returns None until that is done."""
        grant = self.source.listener.grant
        self._appoint_mixer(grant)
        if grant is None or not self.source.probe.reachable():
            return None
        if self._takeover is None or self._takeover.grant is not grant:
            self._end_takeover()
            self._transactions.prepare()  # aborts any failed commit of our own
            topics, summary = self._topics, self._ledger.summary()
            partition = topics.rounds_topic, 0
            ends = self._state.end(), topics.cluster.high_watermarks([partition])[partition]
            self._takeover = _Takeover(grant, topics.read_rounds(), summary, *ends)
        _, rounds, summary, state_end, rounds_end = self._takeover
        if not (self._state.read_to(state_end, 0.5) and rounds.read_to(rounds_end, 0.5)):
            return None
        if self._ledger.summary() is None:  # the first summary names the rounds topic
            self._state.poll(0.1)
            return None
        ledger = Ledger(self._state.values, rounds.values)
        ledger.refuse_lost_rounds(summary)
        self._owned = owned = OwnedShards(grant.partitions, ledger, self._topics.writer(rounds))
        self._end_takeover()
        self.source.begin(grant, ledger.positions(positions_of(owned.shards)))
        admission.refuse_unmatched_partitions(self.source.last_survey, ledger.settings().input)
        listed = ", ".join(f"{topic}:{number}" for topic, number in grant.partitions)
        log.info("the group assigned %s", listed or "no partitions")
        self._begin_round(owned)
        self._totals, self._ranking = owned.totals(), owned.ranking
        self._committed_at = time.monotonic()
        waiting = [shard.waiting for shard in owned.shards.values() if shard.waiting]
        assignment = Assignment(
            positions=self.source.saved_positions(),
            waiting=waiting,
            shards=max(len(owned.shards), 1),
            entities=ledger.entities(owned.shards),
        )
        return self._checkpoint(owned.version, assignment)

    def _end_takeover(self) -> None:
        if self._takeover is not None:
            self._operations["mixed_bytes"] += self._takeover.rounds.values.bytes_read
            self._takeover.rounds.close()
            self._takeover = None

    def _appoint_mixer(self, grant: Grant | None) -> None:
        self._raise_mixers_failure()
        if self._mixer is not None and self._mixer.grant is not grant:  # it stops by itself
            self._operations["mixed_bytes"] += self._mixer.bytes_moved
            self._mixer = None
        if self._mixer is None and grant and self.source.mixers_partition in grant.partitions:
            self._mixer = Mixer(self._topics, self.source.topics, grant, self.source.listener)

    def _raise_mixers_failure(self) -> None:
        if self._mixer is not None and self._mixer.failure is not None:
            raise self._mixer.failure

    # Ending

    def is_working(self) -> bool:
        return self.source.has_partitions

    def may_stop(self, progress: Progress) -> bool:
        """True once the group as a whole has spent its budget, or reached the end."""
        owned = self._owned
        if owned is None or not self.source.has_partitions or progress.has_changed:
            return False
        if progress.is_halted:
            # A worker also halts after its share of the budget, and then has to go on.
            return not self._has_budget_left
        assert owned.summary is not None
        return self._has_read_all(owned.summary) and owned.is_covered_by(owned.summary)

    def _has_read_all(self, summary: Summary) -> bool:
        """Whether the whole group has passed the end offsets that this worker started with."""
        assert self.source.end_offsets is not None
        topic_ids = self.source.last_survey.ids
        reached = {
            (topic, number): position["offset"]
            for (topic, number), position in self._ledger.positions(summary.positions).items()
            if is_same_topic(position["topic_id"], topic_ids[topic])
        }
        return all(reached.get(p, 0) >= end for p, end in self.source.end_offsets.items())

    def close(self) -> None:
        if self._mixer is not None:
            self._mixer.close()
        self._end_takeover()
        self._transactions.close()
        self._resources.close()

    # For watchers, from any thread

    def counts(self) -> Counter[str]:
        counts, mixer = self._operations.copy(), self._mixer
        counts["mixed_bytes"] += self._state.values.bytes_read + (mixer.bytes_moved if mixer else 0)
        return counts

    def gauges(self) -> list[Gauge]:
        return [
            ("checkpoint_age_seconds", {}, time.monotonic() - self._committed_at),
            ("checkpoint_interval_seconds", {}, self._interval),
            ("assigned_partitions", {}, len(self.source.positions)),
            ("mixer", {}, self._mixer is not None),
        ]
