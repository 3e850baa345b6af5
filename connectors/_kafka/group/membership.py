"""A source whose partitions the group's coordinator hands out."""

import contextlib
import logging
import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from kafka import ConsumerRebalanceListener, errors
from kafka.coordinator.assignors.range import RangePartitionAssignor

from stream_perceptron._errors import ConnectorError
from stream_perceptron._events.fields import KEY
from stream_perceptron._state.positions import Position
from stream_perceptron._text import option
from stream_perceptron.connectors._batch import Decoder, EventBatch
from stream_perceptron.connectors._kafka.clients import internals
from stream_perceptron.connectors._kafka.clients.interface import OffsetGone, Partition, Unreachable
from stream_perceptron.connectors._kafka.clients.kafka_python import Consumer, OtherMembersDiffer
from stream_perceptron.connectors._kafka.cluster import Survey
from stream_perceptron.connectors._kafka.positions import LogPosition
from stream_perceptron.connectors._kafka.source import KafkaSource
from stream_perceptron.connectors._sources.source import Plan

from .key_check import KeyCheck

log = logging.getLogger("stream_perceptron")

JOIN_POLL = 1.0  # seconds
PARTITION_REVOKED = (KeyError, errors.IllegalStateError)  # how kafka-python reports that


class Grant(NamedTuple):
    """The partitions that one rebalance gave to this worker."""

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

    def __init__(self, events: KafkaSource, labels: KafkaSource | None, group: str) -> None:
        super().__init__(
            events.name,
            events.new_format,
            events.new_decoder,
            events.kafka,
            events.until_end,
            events.start.given,
            events.accept_gaps,
        )
        self._sources = [events] if labels is None else [events, labels]
        self.label_topics = [] if labels is None else labels.topics
        self.topics = [*events.topics, *self.label_topics]
        self.mixers_partition = min(events.topics), 0  # its owner is the mixer
        self.group = group
        self.protocol = ""  # the broker refuses a member whose protocol differs from the others'
        self.is_upgrading = False  # from format 1, whose workers may still be running
        self.restored_grant: Grant | None = None
        self._key_check: KeyCheck | None = None
        self._has_warned_of_old_workers = False

    def open(self, plan: Plan) -> bool:
        class Assignor(RangePartitionAssignor):  # type: ignore[misc]
            """Gives partition N of every topic to one worker, so that labels meet their events."""

            name = self.protocol

        self.reader = self.consumer = Consumer(
            self.servers,
            self.kafka,
            fetch_bytes=2**20,  # small, so that the partitions take turns often
            group_id=self.group,
            partition_assignment_strategy=[Assignor],
            session_timeout_ms=15_000,
            heartbeat_interval_ms=1000,
        )
        self.resources.callback(self.consumer.close)
        self.listener = Listener(self.consumer.client)
        self.consumer.client.subscribe(self.topics, listener=self.listener)
        self.follow_plan(plan)
        if plan.entities:
            (field,) = plan.entities
            decoders = self.decoders_for(replace(plan, entities=[field, KEY]))
            self._key_check = KeyCheck(field, decoders)
            self.with_keys = True
        self.end_offsets = dict(self.last_survey.ends) if self.until_end else None
        return False

    def decoders_for(self, plan: Plan) -> dict[str, Decoder]:
        return {t: d for part in self._sources for t, d in part.decoders_for(plan).items()}

    @property
    def has_partitions(self) -> bool:
        """Whether the latest rebalance is the one whose state the store has restored."""
        return self.restored_grant is not None and self.restored_grant is self.listener.grant

    def suspend(self) -> None:
        """Forgets the positions, and reads nothing more until `begin`."""
        self.restored_grant, self.positions, self.ended, self.lost_offsets = None, {}, False, 0
        self.fetched.clear()
        self.unreported.clear()
        self.checked_epochs.clear()
        with contextlib.suppress(*PARTITION_REVOKED):
            self.consumer.client.pause(*self.consumer.client.assignment())

    def begin(self, grant: Grant, saved: Mapping[Partition, Position]) -> None:
        """Starts to read the granted partitions from their committed positions."""
        self.last_survey = self.cluster.survey(self.topics)
        if missing := set(grant.partitions) - set(self.last_survey.ends):
            raise Unreachable(f"not every broker knows the topic {missing.pop()[0]!r} yet")
        if self.end_offsets is not None:  # a partition added since the start has nothing to read
            self.end_offsets = dict.fromkeys(grant.partitions, 0) | self.end_offsets
        self.set_positions(
            grant.partitions, {p: LogPosition.from_saved(at) for p, at in saved.items()}
        )
        # If a new partition's first records have expired, the group has to hear of its position.
        self.unreported |= {p for p, at in self.positions.items() if at.offset and p not in saved}
        self.restored_grant = grant
        self.assign()

    def seek(self, offsets: Mapping[Partition, int]) -> None:
        try:
            self.consumer.seek(offsets)
        except (*PARTITION_REVOKED, ValueError):  # another rebalance has begun
            self.restored_grant = None

    def read(self, timeout: float) -> EventBatch | None:
        if not self.has_partitions:
            # kafka-python loses a join that ends between two short polls.
            self._poll_membership(JOIN_POLL if self.listener.grant is None else 0)
            return None
        try:
            batch = super().read(timeout)
        except PARTITION_REVOKED:
            if self.has_partitions:
                raise
            return None
        if batch is not None and self._key_check is not None:
            self._key_check.examine(batch)
        if self.ended:
            self.stand_by(timeout)
        return batch if self.has_partitions else None

    def stand_by(self, timeout: float) -> None:
        """Polls without reading, because a member that stops polling holds up every rebalance."""
        with contextlib.suppress(*PARTITION_REVOKED):
            self.pause_only(set(self.positions))
            self._poll_membership(timeout)

    def _poll_membership(self, timeout: float) -> None:
        try:
            self.consumer.poll(timeout, with_times=False)
        except OffsetGone:
            pass  # from a fetch before the pause; reading that partition will raise it again
        except OtherMembersDiffer:
            if not self.is_upgrading:
                raise ConnectorError(
                    f"the group's other members have another {option('state')}, or are not trainers"
                ) from None
            if not self._has_warned_of_old_workers:
                log.warning("waiting for the group's workers of an older release to stop")
                self._has_warned_of_old_workers = True
            time.sleep(JOIN_POLL)

    def new_partitions(self, survey: Survey) -> list[Partition]:
        return []  # a group hands out new partitions in a rebalance
