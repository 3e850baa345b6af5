"""A Kafka group as the place where a run commits its state."""

import contextlib
import logging
import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import msgspec

from stream_perceptron._errors import ConnectorError
from stream_perceptron._monitor.status import Gauge
from stream_perceptron._state.checkpoint import Assignment, Checkpoint, GroupState
from stream_perceptron._state.envelope import pack, unpack
from stream_perceptron._state.group import PublishedModel, Shard
from stream_perceptron._state.positions import Position
from stream_perceptron.connectors._kafka.clients.interface import Partition
from stream_perceptron.connectors._kafka.cluster import Unreachable
from stream_perceptron.connectors._kafka.settings import parse_address
from stream_perceptron.connectors._kafka.sink import (
    MOST_UNCONFIRMED,
    MOST_UNCONFIRMED_BYTES,
)
from stream_perceptron.connectors._kafka.source import KafkaSource, stream_of
from stream_perceptron.connectors._stores.store import Progress, Store

from . import admission, state_topic
from .admission import Worker
from .membership import Grant, GroupSource
from .mixing import (
    Version,
    group_budget,
    group_settings,
    group_shards,
    group_totals,
    mixed,
    published_versions,
)
from .outbox import Outbox
from .transactions import CommitFailed, Transactions

log = logging.getLogger("stream_perceptron")

FIRST_ROUND = 500  # labelled events; models that start apart need their mixes early
ROUNDS_PER_BUDGET = 100


class GroupStore(Store):
    """Works in rounds: learn, commit and publish, mix. A failed round is forgotten and redone.

    The state of each shard (a partition, or the partitions of one number if labels are joined)
    is written only by the worker that holds it. A worker files its counts and its model under
    the first of its shards.
    """

    keeps_state = True

    def __init__(self, worker: Worker, every: float, keep_waiting: Callable[[], bool]) -> None:
        admission.refuse_unworkable(worker)
        self.every, self.keep_waiting = every, keep_waiting
        self.joins = worker.inputs.id is not None
        self.shards: dict[str, Shard] = {}  # those held, as last committed
        self.own: Version | None = None  # the model that this worker last had
        self.staged: _Round | None = None
        self.awaited: tuple[Grant, int] | None = None
        self.committed: Counter[str] = Counter()
        self.operations = Counter(mixes=0, mixed_bytes=0)
        self.round_began = self.safe_at = time.monotonic()
        self.round_size = FIRST_ROUND
        self.mistakes_left: int | None = None  # in the group's budget
        self.bytes_written = self.changes_seen = 0
        self.has_committed = self.has_failed = self.has_read_the_end = False
        with contextlib.ExitStack() as resources:
            self._join(worker, resources)
            self.resources = resources.pop_all()

    def _join(self, worker: Worker, resources: contextlib.ExitStack) -> None:
        events, labels, name = worker.events, worker.labels, worker.group.name
        assert isinstance(events, KafkaSource)
        label_topics = labels.topics if isinstance(labels, KafkaSource) else []
        self.source = source = GroupSource(events, label_topics, name)
        resources.callback(source.close)
        source.connect()
        urls = {role: url for role, url in worker.places.items() if url is not None}
        admission.refuse_other_clusters(source, [*urls.values(), (labels or events).name])
        if self.joins:
            admission.refuse_unmatched_partitions(source.surveyed)
        topics = {role: parse_address(url).topic for role, url in urls.items()}
        source.state_topic = topics.pop("state", f"{name}-state")
        state_topic.create(source.cluster, source.state_topic)
        self.topic = state_topic.StateTopic(source.cluster, source.state_topic, source.kafka)
        resources.callback(self.topic.close)
        self.transactions = Transactions(source.servers, source.kafka, name, self.keep_waiting)
        resources.callback(self.transactions.close)
        inputs = msgspec.structs.replace(
            worker.inputs,
            source=sorted(events.topics),
            label_source=label_topics,
            group=name,
            **topics,
        )
        admission.agree(worker, inputs, source, self.topic, self.transactions)
        for topic in topics.values():
            source.cluster.ensure_topic(topic)
        self.outboxes = {role: Outbox(topic) for role, topic in topics.items()}

    def load(self) -> Checkpoint:
        return self._mix()

    # Committing a round

    def is_due(self, progress: Progress) -> bool:
        return self.source.is_current and progress.has_changed and self._round_is_over(progress)

    def _round_is_over(self, progress: Progress) -> bool:
        outboxes = self.outboxes.values()
        return (
            progress.is_halted
            or progress.has_ended
            or progress.is_final
            or time.monotonic() - self.round_began >= self.every
            or progress.newly_labelled >= self.round_size
            or sum(len(outbox.records) for outbox in outboxes) > MOST_UNCONFIRMED
            or sum(outbox.size for outbox in outboxes) > MOST_UNCONFIRMED_BYTES
        )

    def stage(self, checkpoint: Checkpoint, new_counts: Counter[str]) -> None:
        grant, run = self.source.restored, checkpoint.run
        assert run is not None
        assert self.own is not None
        if grant is None:
            return
        home = self._shard_of(grant.partitions[0])
        shards = {}
        for name, shard in self.shards.items():
            partitions = [p for p in grant.partitions if self._shard_of(p) == name]
            shards[name] = Shard(
                dict(Counter(shard.counts) + new_counts) if name == home else shard.counts,
                [(*partition, run.positions[stream_of(partition)]) for partition in partitions],
                run.waiting and run.waiting.of_partition(int(name)),
            )
        values: dict[str, bytearray | None] = {f"shard/{k}": pack(v) for k, v in shards.items()}
        published = None
        if new_counts["labelled"] and self.mistakes_left != 0:
            learned_from = self.own.learned_from | Counter({home: shards[home].counts["labelled"]})
            published = pack(PublishedModel(dict(learned_from), checkpoint.model))
            values |= {f"model/{name}": None for name in shards}  # ours has them all in it
            values[f"model/{home}"] = published
        self.staged = _Round(grant, shards, values, published, new_counts)

    def commit(self, is_final: bool) -> None:
        staged, self.staged = self.staged, None
        try:
            if staged is None:
                raise CommitFailed("the partitions were taken away")
            self._commit(staged)
        except (CommitFailed, Unreachable) as error:
            self._give_up_round(error, is_final)

    def _commit(self, staged: "_Round") -> None:
        records = [record for outbox in self.outboxes.values() for record in outbox.records]
        for name, packed in staged.values.items():
            records += [(self.topic.topic, *pair) for pair in self.topic.records(name, packed)]
            self.bytes_written += len(packed or b"")
        offsets = {p: position["offset"] for p, position in _positions(staged.shards).items()}
        self.transactions.commit(records, offsets, staged.grant.metadata)
        for outbox in self.outboxes.values():
            outbox.close()
        if staged.published is not None:
            published = unpack(staged.published, self.topic.name, PublishedModel)
            self.own = Version(Counter(published.learned_from), published.model)
            self.round_size = max(FIRST_ROUND, self.own.learned_from.total() // 2)
        self.shards, self.committed = staged.shards, self.committed + staged.counts
        self.has_committed, self.changes_seen = True, -1

    def _give_up_round(self, error: ConnectorError, is_final: bool) -> None:
        self.has_failed = True
        if is_final:
            log.warning("%s; the next worker will redo this round", error)
            with contextlib.suppress(ConnectorError):
                self.transactions.prepare()
        else:
            log.warning("%s; going back to the last commit", error)
            self.operations["checkpoint_failures"] += 1

    # Hearing from the others

    def poll(self, progress: Progress) -> Checkpoint | None:
        if progress.is_final and (self.has_failed or not self.source.is_current):
            return None
        try:
            if self.has_failed:
                return self._forget()
            if not self.source.is_current:
                return self._take_over()
            if self.has_committed or (self._round_is_over(progress) and not progress.has_changed):
                return self._end_round()
        except (CommitFailed, Unreachable) as error:
            self._give_up_round(error, progress.is_final)
            return None if progress.is_final else self._forget()
        return None

    def _end_round(self) -> Checkpoint | None:
        self.has_committed, self.safe_at = False, time.monotonic()
        # Under a budget a worker must not go on blind to what the others have spent.
        while self.mistakes_left is not None and not self.topic.read_to(self.topic.end(), 1):
            if not self.keep_waiting():
                raise Unreachable(f"cannot read {self.topic.name} to its end")
        while self.topic.poll(0.01):
            pass
        news = None if self.topic.changes == self.changes_seen else self._mix()
        self.round_began = time.monotonic()
        return news

    def _mix(self, assignment: Assignment | None = None) -> Checkpoint:
        """With an assignment the worker starts afresh, and its own model does not count."""
        own = self.own if assignment is None else None
        versions = published_versions(self.topic)
        self.own = mixed([own, *versions] if own else versions, self.topic.name)
        if self.own is not own:
            self.operations["mixes"] += 1
        self.operations["mixed_bytes"] = self.bytes_written + self.topic.bytes_read
        self.changes_seen = self.topic.changes
        # The shards held here may be newer than what has been read back.
        totals = group_totals(group_shards(self.topic) | self.shards)
        budget = group_budget(self.topic)
        self.mistakes_left = allowed = None
        if (limit := budget.max_mistakes) is not None:
            self.mistakes_left = max(limit - totals["charged"], 0)
            allowed = min(self.mistakes_left, max(limit // ROUNDS_PER_BUDGET, 1))
        state = GroupState(
            totals=totals,
            budget=budget,
            committed=self.committed,
            has_new_model=self.own is not own,
            allowed_mistakes=allowed,
            assignment=assignment,
        )
        return Checkpoint(name=self.topic.name, model=self.own.model, group=state)

    def _forget(self) -> Checkpoint:
        """Drops the round at hand."""
        self.source.suspend()
        self.shards, self.awaited = {}, None
        self.has_committed = self.has_failed = self.has_read_the_end = False
        for outbox in self.outboxes.values():
            outbox.close()
        return self._mix(Assignment())

    def _take_over(self) -> Checkpoint | None:
        """Restores the partitions granted, once every earlier commit to them has ended."""
        if self.source.restored is not None or self.shards:
            return self._forget()
        grant = self.source.listener.grant
        if grant is None or not self.source.ready():
            return None
        if self.awaited is None or self.awaited[0] is not grant:
            self.transactions.prepare()
            self.awaited = grant, self.topic.end()
        if not self.topic.read_to(self.awaited[1], 0.5):
            return None
        known = group_shards(self.topic)
        self.shards = {n: known.get(n, Shard()) for n in map(self._shard_of, grant.partitions)}
        self.source.begin(grant, _positions(self.shards), self._starts())
        if self.joins:
            admission.refuse_unmatched_partitions(self.source.surveyed)
        self.round_began = self.safe_at = time.monotonic()
        listed = ", ".join(f"{topic}:{number}" for topic, number in grant.partitions)
        log.info("the group assigned %s", listed or "no partitions")
        source = self.source
        assignment = Assignment(
            {stream_of(p): source.position(p, offset) for p, offset in source.next.items()},
            [shard.waiting for shard in self.shards.values() if shard.waiting],
            max(len(self.shards), 1),
        )
        return self._mix(assignment)

    # Ending

    def is_working(self) -> bool:
        return self.source.is_current

    def may_stop(self, progress: Progress) -> bool:
        """Only once the group as a whole has spent its budget, or reached the end."""
        if not self.source.is_current or progress.has_changed:
            return False
        if progress.is_halted:
            return self.mistakes_left == 0
        if self.has_read_the_end:  # and the poll since then has given it to the run
            return True
        if self._group_has_ended():
            # A last position may be visible before the model that was committed with it.
            with contextlib.suppress(Unreachable):
                self.has_read_the_end = self.topic.read_to(self.topic.end(), 1)
        return False

    def _group_has_ended(self) -> bool:
        assert self.source.bounds is not None
        reached, ids = self._starts() | _positions(group_shards(self.topic)), self.source.ids
        offsets = {p: at["offset"] for p, at in reached.items() if at["topic_id"] == ids.get(p[0])}
        return all(offsets.get(p, 0) >= end for p, end in self.source.bounds.items())

    def _starts(self) -> dict[Partition, Position]:
        starts = group_settings(self.topic).starts
        return {(topic, number): position for topic, number, position in starts}

    def _shard_of(self, partition: Partition) -> str:
        return str(partition[1]) if self.joins else "{}:{}".format(*partition)

    def counts(self) -> Counter[str]:
        return self.operations.copy()

    def gauges(self) -> list[Gauge]:
        return [
            ("checkpoint_age_seconds", {}, time.monotonic() - self.safe_at),
            ("checkpoint_interval_seconds", {}, self.every),
            ("assigned_partitions", {}, len(self.source.next)),
        ]

    def close(self) -> None:
        self.resources.close()


class _Round(NamedTuple):
    """What a round did, packed and not yet committed."""

    grant: Grant
    shards: dict[str, Shard]
    values: dict[str, bytearray | None]  # by name in the state topic; None deletes
    published: bytearray | None
    counts: Counter[str]


def _positions(shards: dict[str, Shard]) -> dict[Partition, Position]:
    return {
        (topic, number): position
        for shard in shards.values()
        for topic, number, position in shard.positions
    }
