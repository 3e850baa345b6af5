"""A Kafka group as the place where a run commits its state."""

import contextlib
import logging
import time
from collections import Counter
from typing import Any

from stream_perceptron import _state
from stream_perceptron._errors import ConnectorError
from stream_perceptron._monitor.watched import Gauge
from stream_perceptron.connectors._kafka.clients.interface import Partition
from stream_perceptron.connectors._kafka.cluster import Unreachable
from stream_perceptron.connectors._kafka.settings import Group, parse_address
from stream_perceptron.connectors._kafka.sink import (
    MOST_UNCONFIRMED,
    MOST_UNCONFIRMED_BYTES,
    as_record,
)
from stream_perceptron.connectors._kafka.source import KafkaSource, lane_of
from stream_perceptron.connectors._labels.ordered import Ordered
from stream_perceptron.connectors._loop.run import Run
from stream_perceptron.connectors._sinks.file import Sink
from stream_perceptron.connectors._stores.file import Store

from . import admission, state_topic
from .membership import Grant, GroupSource
from .mixing import Clock, Version, group_settings, group_totals, mixed
from .transactions import CommitFailed, Record, Transactions

log = logging.getLogger("stream_perceptron")

FIRST_ROUND = 500  # labelled events; models that start apart need their mixes early
ROUNDS_PER_BUDGET = 100
OUTPUTS = {"--predictions": "predictions", "--dead-letters": "dead_letters"}


class Outbox(Sink):
    """Holds outputs until the transaction that they belong to."""

    def __init__(self, topic: str) -> None:
        self.topic = topic
        self.close()

    def write(self, items: list[dict[str, Any]]) -> None:
        for key, value in map(as_record, items):
            self.records.append((self.topic, key, value))
            self.size += len(value)

    def confirm(self) -> None:
        raise ConnectorError("only the group's commit confirms outputs")

    def close(self) -> None:
        self.records: list[Record] = []
        self.size = 0


class GroupStore(Store):
    """Works in rounds: learn, commit and publish, mix. A failed round is forgotten and redone.

    The state of each shard (a partition, or the partitions of one number if labels are joined)
    is written only by the worker that holds it. A worker files its counts and its model under
    the first of its shards.
    """

    keeps_state = True

    def __init__(
        self, group: Group, every: float, inputs: dict[str, Any], locations: dict[str, Any]
    ) -> None:
        self.group, self.every, self.inputs, self.locations = group, every, inputs, locations
        self.resources = contextlib.ExitStack()
        self.outboxes: list[Outbox] = []
        self.shards: dict[str, dict[str, Any]] = {}  # those held, as last committed
        self.clock: Clock = Counter()
        self.mark: Counter[str] = Counter()  # the tally at the start of the round
        self.awaited: tuple[Grant, int] | None = None
        self.round_began = self.safe_at = time.monotonic()
        self.round_size = FIRST_ROUND
        self.bytes_written = self.changes_seen = 0

    def open(self, run: Run) -> None:
        admission.refuse_unworkable(run, self.inputs["shuffle"] is not None, self.locations)
        events, late = run.source, run.joiner and run.joiner.settings
        labels = late.source if late else None
        assert isinstance(events, KafkaSource)
        label_topics = labels.topics if isinstance(labels, KafkaSource) else []
        self.source = source = GroupSource(events, label_topics, self.group.name)
        self.resources.callback(source.close)
        source.connect()
        urls = {option: url for option, url in self.locations.items() if url is not None}
        admission.refuse_other_clusters(source, [*urls.values(), (labels or events).name])
        self.joins = run.joiner is not None
        if self.joins:
            admission.refuse_unmatched_partitions(source.surveyed)
        topics = {option: parse_address(url).topic for option, url in urls.items()}
        name = topics.pop("--state", f"{self.group.name}-state")
        source.state_topic = name
        state_topic.create(source.cluster, name)
        self.topic = state_topic.StateTopic(source.cluster, name, source.kafka)
        self.resources.callback(self.topic.close)
        self.transactions = Transactions(
            source.servers, source.kafka, self.group.name, run.keep_waiting
        )
        self.resources.callback(self.transactions.close)
        inputs = self.inputs | {"source": sorted(events.topics), "label_source": label_topics}
        inputs |= {"group": self.group.name} | {k: topics.get(k) for k in OUTPUTS}
        admission.agree(run, self.group, source, inputs, self.topic, self.transactions)
        for option, attribute in OUTPUTS.items():
            if option in topics:
                source.cluster.ensure_topic(topics[option])
                self.outboxes.append(Outbox(topics[option]))
                setattr(run, attribute, self.outboxes[-1])
        run.source = Ordered(source, None, late._slack) if late else source
        run.store_gauges, run.committed = self.gauges, Counter()
        run.operations["mixes"] = 0
        self._mix(run, keep_own=False)

    def tick(self, run: Run) -> None:
        try:
            if not self.source.is_current:
                self._take_over(run)
            elif self._round_is_over(run):
                self._end_round(run)
        except (CommitFailed, Unreachable) as error:
            log.warning("%s; going back to the last commit", error)
            run.operations["checkpoint_failures"] += 1
            self._forget(run)

    def is_working(self) -> bool:
        return self.source.is_current

    def may_stop(self, run: Run) -> bool:
        """Only once the group as a whole has spent its budget, or reached the end."""
        if not self.source.is_current or self._uncommitted(run):
            return False
        if run.trainer.halted:
            return self.budget_left == 0
        self._catch_up(run, 0)
        assert self.source.bounds is not None
        shards = map(self.topic.get, self.topic.names("shard/"))
        reached = self._starts() | {p: c for shard in shards for p, c in _cursors(shard).items()}
        ids = self.source.ids
        offsets = {p: c["offset"] for p, c in reached.items() if c["topic_id"] == ids.get(p[0])}
        if any(offsets.get(p, 0) < end for p, end in self.source.bounds.items()):
            return False
        # A last position may be visible before the model that was committed with it.
        with contextlib.suppress(Unreachable):
            return self._catch_up(run, 1)
        return False

    def finish(self, run: Run) -> None:
        try:
            if self.source.is_current:
                self._end_round(run)
        except (CommitFailed, Unreachable) as error:
            log.warning("%s; the next worker will redo this round", error)
            with contextlib.suppress(ConnectorError):
                self.transactions.prepare()

    def _round_is_over(self, run: Run) -> bool:
        return (
            time.monotonic() - self.round_began >= self.every
            or run.tally.labelled - self.mark["labelled"] >= self.round_size
            or sum(len(outbox.records) for outbox in self.outboxes) > MOST_UNCONFIRMED
            or sum(outbox.size for outbox in self.outboxes) > MOST_UNCONFIRMED_BYTES
            or run.trainer.halted
            or (run.source.ended and self._uncommitted(run))
        )

    def _uncommitted(self, run: Run) -> bool:
        return bool(run.reached or run.tally.counts() - self.mark)

    def _end_round(self, run: Run) -> None:
        if self._uncommitted(run):
            self._commit(run)
        self.safe_at = time.monotonic()
        # Under a budget a worker must not go on blind to what the others have spent.
        while not self._catch_up(run, 1 if run.budget.max_mistakes else 0):
            if not run.keep_waiting():
                raise Unreachable(f"cannot read {self.topic.name} to its end")
        self.round_began = time.monotonic()

    def _commit(self, run: Run) -> None:
        grant, positions = self.source.restored, run.settled_positions()
        if grant is None:
            raise CommitFailed("the partitions were taken away")
        done, home = run.tally.counts() - self.mark, self._shard_of(grant.partitions[0])
        shards: dict[str, dict[str, Any]]
        shards = {name: shard | {"cursors": []} for name, shard in self.shards.items()}
        shards[home]["counts"] = dict(Counter(shards[home]["counts"]) + done)
        for partition in grant.partitions:
            shard = shards[self._shard_of(partition)]
            shard["cursors"].append([*partition, positions[lane_of(partition)]])
        clock, has_learned = self.clock, done["labelled"] and not run.frozen
        if has_learned:
            clock = clock | Counter({home: shards[home]["counts"]["labelled"]})
        with run.lock:
            for name, shard in shards.items():
                shard["waiting"] = run.joiner and run.joiner.dump(int(name))
            states: dict[str, Any] = {f"shard/{k}": _state.pack(v) for k, v in shards.items()}
            if has_learned:
                states |= {f"model/{name}": None for name in shards}  # ours has them all in it
                published = {"clock": dict(clock), "model": _state.dump_model(run.model)}
                states[f"model/{home}"] = _state.pack(published)
                del published
        records: list[Record] = [record for outbox in self.outboxes for record in outbox.records]
        for name, packed in states.items():
            records += [(self.topic.topic, *pair) for pair in self.topic.records(name, packed)]
            self.bytes_written += len(packed or b"")
        offsets = {p: positions[lane_of(p)]["offset"] for p in grant.partitions}
        self.transactions.commit(records, offsets, grant.metadata)
        for outbox in self.outboxes:
            outbox.close()
        with run.lock:
            self.shards, self.clock, self.mark = shards, clock, run.tally.counts()
            run.committed = (run.committed or Counter()) + done
        self.round_size = max(FIRST_ROUND, clock.total() // 2)
        self.changes_seen = -1

    def _catch_up(self, run: Run, patience: float) -> bool:
        """Mixes in what has been published; given patience, only once it has read all of it."""
        if patience and not self.topic.read_to(self.topic.end(), patience):
            return False
        while self.topic.poll(0.01):
            pass
        if self.topic.changes != self.changes_seen:
            self._mix(run, keep_own=True)
        return True

    def _mix(self, run: Run, keep_own: bool) -> None:
        with _state.reading(self.topic.name):
            own = Version(self.clock, run.model) if keep_own else None
            with run.lock:
                self.clock, model = mixed(self.topic, own)
                if model is not run.model:
                    run.replace_model(model._dump())
                    run.operations["mixes"] += 1
                self.mark = run.tally.counts()
                run.group_totals = group_totals(self.topic, self.shards)
                run.operations["mixed_bytes"] = self.bytes_written + self.topic.bytes_read
                self._allow_mistakes(run, run.group_totals["charged"])
        self.changes_seen = self.topic.changes

    def _allow_mistakes(self, run: Run, spent: int) -> None:
        """Halts the run after a small share of the budget, to commit and look at the rest."""
        run.budget = admission.group_budget(self.topic)
        limit = run.budget.max_mistakes
        self.budget_left = None if limit is None else max(limit - spent, 0)
        if limit is not None and self.budget_left is not None:
            share = min(self.budget_left, max(limit // ROUNDS_PER_BUDGET, 1))
            run.tally.set_budget(run.tally.charged + share, None)
            run.tally.spent = not share
            run.trainer.stops_when_spent = bool(share) or run.budget.on_budget == "stop"

    def _forget(self, run: Run) -> None:
        """Drops the round at hand."""
        self.source.suspend()
        self.shards, self.awaited, run.unfinished = {}, None, None
        run.positions.clear()
        run.reached.clear()
        for outbox in self.outboxes:
            outbox.close()
        if isinstance(run.source, Ordered):
            run.source.forget()
        with run.lock:
            if run.joiner is not None:
                run.joiner.clear()
            self._mix(run, keep_own=False)

    def _take_over(self, run: Run) -> None:
        """Restores the partitions granted, once every earlier commit to them has ended."""
        if self.source.restored is not None or self.shards:
            self._forget(run)
        grant = self.source.listener.grant
        if grant is None or not self.source.ready():
            return
        if self.awaited is None or self.awaited[0] is not grant:
            self.transactions.prepare()
            self.awaited = grant, self.topic.end()
        if not self.topic.read_to(self.awaited[1], 0.5):
            return
        with _state.reading(self.topic.name):
            for name in map(self._shard_of, grant.partitions):
                known = f"shard/{name}" in self.topic.values
                fresh: dict[str, Any] = {"counts": {}, "cursors": [], "waiting": None}
                self.shards[name] = self.topic.get(f"shard/{name}") if known else fresh
            saved = {p: c for shard in self.shards.values() for p, c in _cursors(shard).items()}
            self._mix(run, keep_own=False)
            if run.joiner is not None:
                with run.lock:
                    run.joiner.shards = max(len(self.shards), 1)
                    run.joiner.restore([s["waiting"] for s in self.shards.values() if s["waiting"]])
        self.source.begin(grant, saved, self._starts())
        if self.joins:
            admission.refuse_unmatched_partitions(self.source.surveyed)
        for partition, offset in self.source.next.items():
            run.positions[lane_of(partition)] = self.source.cursor(partition, offset)
        self.round_began = self.safe_at = time.monotonic()
        listed = ", ".join(f"{topic}:{number}" for topic, number in grant.partitions)
        log.info("the group assigned %s", listed or "no partitions")

    def _starts(self) -> dict[Partition, Any]:
        return _cursors({"cursors": group_settings(self.topic)["starts"]})

    def _shard_of(self, partition: Partition) -> str:
        return str(partition[1]) if self.joins else "{}:{}".format(*partition)

    def gauges(self) -> list[Gauge]:
        return [
            ("checkpoint_age_seconds", {}, time.monotonic() - self.safe_at),
            ("checkpoint_interval_seconds", {}, self.every),
            ("assigned_partitions", {}, len(self.source.next)),
        ]

    def close(self) -> None:
        self.resources.close()


def _cursors(shard: dict[str, Any]) -> dict[Partition, Any]:
    return {(topic, number): cursor for topic, number, cursor in shard["cursors"]}
