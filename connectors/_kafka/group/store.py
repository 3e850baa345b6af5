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
from .holding import Holding, Staged
from .ledger import Ledger, positions_of, totals_of
from .membership import Grant
from .mixer import Mixer
from .mixing import Version
from .rounds import Round, allowed_mistakes
from .topics import Followed

log = logging.getLogger("stream_perceptron")

MIX_WAIT = 5.0  # seconds, at least, before a worker goes on without the mix


class _Takeover(NamedTuple):
    """Past these two ends, every earlier commit to the partitions granted has ended."""

    grant: Grant
    rounds: Followed
    summary: Summary | None  # from before them
    state_end: int
    rounds_end: int


class GroupStore(Store):
    """Works in rounds: learn, commit, and go on from the mix. A failed round is redone."""

    keeps_state = True

    def __init__(self, worker: Worker, every: float, keep_waiting: Callable[[], bool]) -> None:
        self._every, self._keep_waiting = every, keep_waiting
        with contextlib.ExitStack() as resources:
            self.source, self.outboxes, self._site, self._state = admission.admit(
                worker, keep_waiting, resources
            )
            self._resources = resources.pop_all()
        # The group's generation fences a zombie, so this id need not outlive the process.
        self._transactions = self._site.transactions(str(uuid.uuid4()), keep_waiting)
        self._ledger = Ledger(self._state.values)
        self._takeover: _Takeover | None = None
        self._holding: Holding | None = None
        self._mixer: Mixer | None = None
        self._staged: Staged | None = None
        self._round = Round(time.monotonic(), every, 0)
        self._patience: float | None = None  # set from the end of a round to the mix
        self._totals: Counter[str] = Counter()  # the group's, as the run last heard them
        self._ranking: PackedRanking = {}
        self._committed: Counter[str] = Counter()
        self._operations = Counter(mixes=0, mixed_bytes=0)
        self._safe_at, self._changes_seen, self._has_failed = time.monotonic(), 0, False

    def load(self) -> Checkpoint:
        summary = self._ledger.summary()
        self._totals = Counter(summary.totals) if summary else totals_of(self._ledger.shards())
        version = self._ledger.mixed(self._ledger.common_versions())
        return self._news(version)

    # Committing

    def is_due(self, progress: Progress) -> bool:
        if not self.source.is_current or not (progress.has_changed or self._round.has_commits):
            return False
        self._patience = self._round.patience(progress, time.monotonic())
        outboxes = self.outboxes.values()
        return (
            self._patience is not None
            or sum(len(outbox.records) for outbox in outboxes) > MOST_UNCONFIRMED
            or sum(outbox.size for outbox in outboxes) > MOST_UNCONFIRMED_BYTES
        )

    def stage(self, checkpoint: Checkpoint, new_counts: Counter[str]) -> None:
        assert self._holding is not None
        self._staged = self._holding.stage(checkpoint, new_counts, self._patience, self._learns)

    def commit(self, is_final: bool) -> None:
        holding, grant, staged, self._staged = (
            self._holding,
            self.source.restored,
            self._staged,
            None,
        )
        if holding is None or grant is None or staged is None or not staged.shards:
            return
        records = [record for outbox in self.outboxes.values() for record in outbox.records]
        written = holding.writer.bytes_written
        records += holding.records(staged)
        self._operations["mixed_bytes"] += holding.writer.bytes_written - written
        offsets = {(t, number): at["offset"] for t, number, at in positions_of(staged.shards)}
        try:
            self._transactions.commit(records, offsets, grant.metadata)
        except Unreachable as error:
            self._give_up_round(error, is_final)
            return
        for outbox in self.outboxes.values():
            outbox.clear()
        holding.note_committed(staged)
        self._round.labelled += staged.counts["labelled"]
        self._round.has_commits = True
        self._committed, self._safe_at = self._committed + staged.counts, time.monotonic()
        self._changes_seen = -1

    def _give_up_round(self, error: Unreachable, is_final: bool) -> None:
        self._has_failed = True
        if is_final:
            log.warning("%s; the next worker will redo this round", error)
            with contextlib.suppress(ConnectorError):
                self._transactions.prepare()
        else:
            log.warning("%s; going back to the last commit", error)
            self._operations["checkpoint_failures"] += 1

    # Hearing from the others

    def poll(self, progress: Progress) -> Checkpoint | None:
        holding, is_working = self._holding, self.source.is_current and not self._has_failed
        if holding is not None and is_working:
            self._raise_mixers_failure()
            return None if progress.has_changed else self._follow(holding, progress)
        if progress.is_final:
            return None
        if holding is not None or self._has_failed:
            return self._forget()
        try:
            return self._take_over()
        except Unreachable as error:
            self._give_up_round(error, is_final=False)
            return self._forget()

    def _follow(self, holding: Holding, progress: Progress) -> Checkpoint | None:
        """With all of this worker's work committed, its model can be replaced."""
        patience, self._patience = self._patience, None
        self._safe_at = time.monotonic()
        if patience is not None:
            self._await_mix(holding, patience, progress.is_final)
        while self._state.poll(0):
            pass
        if self._state.values.changes == self._changes_seen:
            return None
        summary = holding.summary
        has_new_model = holding.follow(self._ledger)
        # Idle workers start their rounds at each mix too, so that all of them end together.
        is_in_step = holding.summary is not summary and not self._round.has_commits
        if patience is not None or is_in_step:
            self._begin_round(holding)
        self._totals, self._ranking = holding.totals(), holding.ranking
        return self._news(holding.version if has_new_model else None)

    def _await_mix(self, holding: Holding, patience: float, is_final: bool) -> None:
        last_mix = holding.summary.seconds if holding.summary else 0
        deadline = time.monotonic() + patience + max(MIX_WAIT, 3 * last_mix)
        # Under a budget a worker must not go on blind to what the others have spent.
        is_bound = self._learns and self._ledger.budget().max_mistakes is not None and not is_final
        while not holding.is_covered_by(self._ledger.summary()) and self._keep_waiting():
            if not self.source.is_current or (time.monotonic() > deadline and not is_bound):
                return
            if not self._state.poll(0.1):
                self._raise_mixers_failure()
                self.source.stand_by(0)

    def _begin_round(self, holding: Holding) -> None:
        learned = max(holding.version.learned_from.total(), holding.totals()["labelled"])
        self._round = Round(time.monotonic(), self._every, learned)
        self.source.batch_size = min(self._round.size, BATCH)

    def _news(self, version: Version | None, assignment: Assignment | None = None) -> Checkpoint:
        budget, allowed = self._ledger.budget(), None
        if budget.max_mistakes is not None:
            allowed = allowed_mistakes(budget.max_mistakes, self._totals["charged"])
        self._learns, self._changes_seen = allowed != 0, self._state.values.changes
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

    def _forget(self) -> Checkpoint:
        """Drops all that is not committed."""
        self.source.suspend()
        self._end_takeover()
        holding, self._holding = self._holding, None
        self._patience, self._has_failed, self._round.has_commits = None, False, False
        for outbox in self.outboxes.values():
            outbox.clear()
        return self._news(holding.version if holding else None, Assignment())

    def _take_over(self) -> Checkpoint | None:
        grant = self.source.listener.grant
        self._appoint_mixer(grant)
        if grant is None or not self.source.probe.reachable():
            return None
        if self._takeover is None or self._takeover.grant is not grant:
            self._end_takeover()
            self._transactions.prepare()
            site, summary = self._site, self._ledger.summary()
            rounds_end = site.cluster.high_watermarks([(site.rounds_topic, 0)])[
                site.rounds_topic, 0
            ]
            ends = self._state.end(), rounds_end
            self._takeover = _Takeover(grant, site.follow_rounds(), summary, *ends)
        _, rounds, summary, state_end, rounds_end = self._takeover
        if not (self._state.read_to(state_end, 0.5) and rounds.read_to(rounds_end, 0.5)):
            return None
        if self._ledger.summary() is None:  # the first one settles which topic has the rounds
            self._state.poll(0.1)
            return None
        ledger = Ledger(self._state.values, rounds.values)
        ledger.refuse_lost_rounds(summary)
        self._holding = holding = Holding(grant.partitions, ledger, self._site.writer(rounds))
        self._end_takeover()
        self.source.begin(grant, ledger.positions(positions_of(holding.shards)))
        admission.refuse_unmatched_partitions(self.source.surveyed, ledger.settings().input)
        listed = ", ".join(f"{topic}:{number}" for topic, number in grant.partitions)
        log.info("the group assigned %s", listed or "no partitions")
        self._begin_round(holding)
        self._totals, self._ranking = holding.totals(), holding.ranking
        self._safe_at = time.monotonic()
        waiting = [shard.waiting for shard in holding.shards.values() if shard.waiting]
        assignment = Assignment(self.source.saved_positions(), waiting, max(len(holding.shards), 1))
        return self._news(holding.version, assignment)

    def _end_takeover(self) -> None:
        if self._takeover is not None:
            self._operations["mixed_bytes"] += self._takeover.rounds.values.bytes_read
            self._takeover.rounds.close()
            self._takeover = None

    def _appoint_mixer(self, grant: Grant | None) -> None:
        self._raise_mixers_failure()
        if self._mixer is not None and self._mixer.grant is not grant:  # its thread ends by itself
            self._operations["mixed_bytes"] += self._mixer.bytes_moved
            self._mixer = None
        if self._mixer is None and grant and self.source.mixers_partition in grant.partitions:
            listener = self.source.listener
            self._mixer = Mixer(
                self._site, self.source.topics, grant, lambda g: g is listener.grant
            )

    def _raise_mixers_failure(self) -> None:
        if self._mixer is not None and self._mixer.failure is not None:
            raise self._mixer.failure

    # Ending

    def is_working(self) -> bool:
        return self.source.is_current

    def may_stop(self, progress: Progress) -> bool:
        """Only once the group as a whole has spent its budget, or reached the end."""
        holding = self._holding
        if holding is None or not self.source.is_current or progress.has_changed:
            return False
        if progress.is_halted:
            return not self._learns
        assert self.source.bounds is not None
        assert holding.summary is not None
        ids, reached = self.source.surveyed.ids, {}
        for partition, at in self._ledger.positions(holding.summary.positions).items():
            if is_same_topic(at["topic_id"], ids[partition[0]]):
                reached[partition] = at["offset"]
        has_ended = all(reached.get(p, 0) >= end for p, end in self.source.bounds.items())
        return has_ended and holding.is_covered_by(holding.summary)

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
            ("checkpoint_age_seconds", {}, time.monotonic() - self._safe_at),
            ("checkpoint_interval_seconds", {}, self._every),
            ("assigned_partitions", {}, len(self.source.positions)),
            ("mixer", {}, self._mixer is not None),
        ]
