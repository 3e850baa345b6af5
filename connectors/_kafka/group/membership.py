"""A source whose partitions the group's coordinator hands out."""

import contextlib
from collections.abc import Collection
from typing import Any, NamedTuple

from kafka import ConsumerRebalanceListener, errors
from kafka.coordinator.assignors.range import RangePartitionAssignor

from stream_perceptron.connectors._batch import EventBatch
from stream_perceptron.connectors._kafka.clients import internals
from stream_perceptron.connectors._kafka.clients.interface import Partition
from stream_perceptron.connectors._kafka.clients.kafka_python import Consumer
from stream_perceptron.connectors._kafka.cluster import Survey
from stream_perceptron.connectors._kafka.source import KafkaSource
from stream_perceptron.connectors._sources.source import Plan

JOIN_POLL = 1.0


class Grant(NamedTuple):
    partitions: list[Partition]
    metadata: Any  # of the generation that made the grant; the broker fences any older one


class Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    """Runs on the client's I/O thread, where almost nothing may be called."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self.grant: Grant | None = None

    def on_partitions_revoked(self, revoked: Collection[Any]) -> None:
        self.grant = None
        internals.request_rejoin(self.client)

    def on_partitions_assigned(self, assigned: Collection[Any]) -> None:
        partitions = self.client.assignment()
        for partition in partitions:
            # With no position the next poll would raise. The real one comes from the state.
            self.client.seek(partition, 0)
        self.client.pause(*partitions)
        self.grant = Grant(sorted(map(tuple, partitions)), self.client.group_metadata())


class GroupSource(KafkaSource):
    """Gives nothing until its store has restored the state of the partitions granted."""

    def __init__(self, events: KafkaSource, label_topics: list[str], group: str) -> None:
        super().__init__(
            events.name,
            events.new_format,
            events.new_decoder,
            events.kafka,
            events.until_end,
            events.start,
            events.accept_gaps,
        )
        self.topics, self.label_topics = events.topics + label_topics, label_topics
        self.group, self.state_topic = group, ""
        self.restored: Grant | None = None

    def open(self, plan: Plan) -> bool:
        class Assignor(RangePartitionAssignor):  # type: ignore[misc]
            """By range, which keeps equal numbers together. The broker refuses another name."""

            name = f"stream-perceptron:{self.state_topic}"

        self.reader = self.consumer = Consumer(
            self.servers,
            self.kafka,
            group_id=self.group,
            partition_assignment_strategy=[Assignor],
            session_timeout_ms=15_000,
            heartbeat_interval_ms=1000,
            metadata_max_age_ms=10_000,
        )
        self.resources.callback(self.consumer.close)
        self.listener = Listener(self.consumer.client)
        self.consumer.client.subscribe(self.topics, listener=self.listener)
        self.follow_plan(plan)
        self.bounds = dict(self.surveyed.ends) if self.until_end else None
        return False

    @property
    def is_current(self) -> bool:
        return self.restored is not None and self.restored is self.listener.grant

    def suspend(self) -> None:
        """Forgets its positions, and reads nothing more until `begin`."""
        self.restored, self.next, self.ended, self.lost = None, {}, False, 0
        self.pending.clear()
        with contextlib.suppress(KeyError, errors.IllegalStateError):  # taken away meanwhile
            self.consumer.client.pause(*self.consumer.client.assignment())

    def begin(
        self, grant: Grant, saved: dict[Partition, Any], starts: dict[Partition, Any]
    ) -> None:
        self.surveyed = self.cluster.survey(self.topics)
        if self.bounds is not None:
            self.bounds = dict.fromkeys(grant.partitions, 0) | self.bounds
        positions = {
            p: position for p, position in (starts | saved).items() if p in grant.partitions
        }
        self.place(positions, grant.partitions, {})
        self.announce([p for p, offset in self.next.items() if offset and p not in positions])
        self.restored = grant
        self.assign()

    def assign(self) -> None:
        self.paused = set()
        try:
            self.consumer.seek(self.next)
        except (KeyError, ValueError, errors.IllegalStateError):  # taken away meanwhile
            self.restored = None

    def read(self, timeout: float) -> EventBatch | None:
        if not self.is_current:
            # A join that ends between two short polls is thrown away.
            self.consumer.poll(JOIN_POLL if self.listener.grant is None else 0, False)
            return None
        try:
            batch = super().read(timeout)
            if self.ended:  # a member that stops polling holds up every rebalance
                self.consumer.pause(self.next)
                self.paused = set(self.next)
                self.consumer.poll(timeout, False)
        except (KeyError, errors.IllegalStateError):
            if self.is_current:
                raise
            return None
        return batch if self.is_current else None

    def added(self, survey: Survey) -> list[Partition]:
        return []  # they come with a rebalance
