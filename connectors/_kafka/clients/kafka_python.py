"""The default client, kafka-python."""

import contextlib
import itertools
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, TopicPartition, errors

from stream_perceptron._errors import ConnectorError
from stream_perceptron.connectors._kafka.settings import KafkaOptions

from . import internals
from .batches import Columns
from .connecting import connect, describe, failures
from .interface import Fetched, OffsetGone, Partition

FOR_EVER_MS = 2**31 - 1
ENOUGH_RECORDS = 10_000  # batches are joined until they have this many


class OtherMembersDiffer(ConnectorError):
    """The group's members do not share this one's way of assigning partitions."""


class Consumer:
    """The `Reader` of interface.py."""

    def __init__(
        self, servers: str, options: KafkaOptions, fetch_bytes: int = 2**22, **more: Any
    ) -> None:
        """`fetch_bytes` is for each partition. The loop waits for each fetch, so few are better."""
        self.client = connect(
            KafkaConsumer,
            servers,
            options,
            enable_auto_commit=False,
            auto_offset_reset="none",  # any policy would skip a gap and only log it
            isolation_level="read_committed",
            fetch_max_wait_ms=100,
            # poll() sleeps this long when it overlooks a fetch that has just arrived.
            retry_backoff_ms=10,
            max_partition_fetch_bytes=fetch_bytes,
            **more,
        )
        internals.keep_batches_whole(self.client)

    def assign(self, offsets: Mapping[Partition, int]) -> None:
        self.client.assign([TopicPartition(*partition) for partition in offsets])
        self.seek(offsets)

    def seek(self, offsets: Mapping[Partition, int]) -> None:
        for partition, offset in offsets.items():
            self.client.seek(TopicPartition(*partition), offset)
        self.resume(offsets)

    def poll(self, timeout: float, with_times: bool, with_keys: bool = False) -> list[Fetched]:
        with failures("read from Kafka"):
            try:
                polled = self.client.poll(timeout_ms=timeout * 1000)
            except (errors.OffsetOutOfRangeError, errors.LogTruncationError):
                raise OffsetGone from None
            except errors.InconsistentGroupProtocolError:
                raise OtherMembersDiffer("the group has members of another kind") from None
            except errors.RetriableError as error:
                if isinstance(error, errors.CorruptRecordError):
                    raise
                return []
        try:
            return [
                fetched
                for partition, records in polled.items()
                for fetched in _in_columns(tuple(partition), records, with_times, with_keys)
            ]
        except ValueError as error:
            raise ConnectorError(f"cannot read from Kafka: {error}") from None

    def position(self, partition: Partition) -> int | None:
        try:
            position: int | None = self.client.position(TopicPartition(*partition), timeout_ms=0)
        except errors.KafkaError:  # if the error lasts, the next poll raises it
            return None
        return position

    def pause(self, partitions: Collection[Partition]) -> None:
        self.client.pause(*(TopicPartition(*partition) for partition in partitions))

    def resume(self, partitions: Collection[Partition]) -> None:
        self.client.resume(*(TopicPartition(*partition) for partition in partitions))

    def close(self) -> None:
        self.client.close(autocommit=False, timeout_ms=2000)


def _in_columns(
    partition: Partition, records: list[Any], with_times: bool, with_keys: bool
) -> Iterator[Fetched]:
    for epoch, run in itertools.groupby(records, lambda record: record.leader_epoch):
        columns = Columns(with_times, with_keys)
        for record in run:
            if isinstance(record.value, internals.RawBatch):
                columns.add(*record.value)
            else:
                _add_record(columns, record)
            if len(columns.offsets) >= ENOUGH_RECORDS:
                yield _fetched(partition, columns, epoch)
                columns = Columns(with_times, with_keys)
        if columns.offsets:
            yield _fetched(partition, columns, epoch)


def _add_record(columns: Columns, record: Any) -> None:
    columns.offsets.append(record.offset)
    columns.values.append(record.value)
    if columns.times is not None:
        has_time = record.timestamp is not None and record.timestamp >= 0
        columns.times.append(record.timestamp / 1000 if has_time else None)
    if columns.keys is not None and columns.headers is not None:
        columns.keys.append(record.key)
        columns.headers.append(record.headers)


def _fetched(partition: Partition, columns: Columns, epoch: int) -> Fetched:
    return Fetched(
        partition,
        columns.offsets,
        columns.values,
        columns.times,
        columns.keys,
        columns.headers,
        epoch if epoch >= 0 else None,
    )


class Producer:
    """The `Writer` of interface.py."""

    def __init__(
        self, servers: str, options: KafkaOptions, batch_bytes: int = 2**18, **more: Any
    ) -> None:
        defaults = {"delivery_timeout_ms": FOR_EVER_MS, "batch_size": batch_bytes, "linger_ms": 2}
        self.client = connect(KafkaProducer, servers, options, connections=None, **defaults | more)
        internals.retry_at_the_next_coordinator(self.client)
        self.unacknowledged: list[Any] = []

    def look_up(self, topic: str) -> None:
        with failures(f"write to {topic}"):
            self.client.partitions_for(topic)

    def send(self, topic: str, key: bytes, value: bytes | None) -> None:
        try:
            self.unacknowledged.append(self.client.send(topic, value, key))
        except errors.KafkaError as error:
            raise ConnectorError(f"cannot write to {topic}: {describe(error)}") from None

    def flush(self, timeout: float) -> bool:
        with contextlib.suppress(errors.KafkaTimeoutError):
            self.client.flush(timeout)
        # flush() returns normally over records that failed.
        for future in self.unacknowledged:
            if future.failed():
                raise ConnectorError(f"Kafka refused a record: {describe(future.exception)}")
        self.unacknowledged = [future for future in self.unacknowledged if not future.succeeded()]
        return not self.unacknowledged

    def close(self) -> None:
        internals.close_without_flush(self.client)
