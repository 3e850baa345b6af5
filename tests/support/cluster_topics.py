"""What the tests do to a running Kafka, of one broker or several."""

import json
import time
import uuid
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, NewPartitions, NewTopic, OffsetSpec

from .cluster_node import FILES, java_command
from .programs import run, wait_until

TIMEOUT = 60

Value = bytes | str | dict[str, Any] | None


def _encode(value: Value) -> bytes | None:
    if isinstance(value, dict):
        value = json.dumps(value)
    return value.encode() if isinstance(value, str) else value


class Topics:
    address: str
    replicas = 1

    def url(self, topic: str) -> str:
        return f"kafka://{self.address}/{topic}"

    def create_topic(
        self,
        name: str | None = None,
        partitions: int = 1,
        config: Mapping[str, Any] | None = None,
        on: list[int] | None = None,
    ) -> str:
        """`on` are the brokers that hold each partition, of which the first leads."""
        name = name or f"topic-{uuid.uuid4().hex[:12]}"
        settings = {key: str(value) for key, value in (config or {}).items()}
        admin = self.admin()
        placement = (
            {"replica_assignment": [on] * partitions}
            if on
            else {"replication_factor": self.replicas}
        )
        admin.create_topics([NewTopic(name, partitions, config=settings, **placement)])[
            name
        ].result(TIMEOUT)
        self.wait_for_leaders(name, partitions)
        return name

    def config(self, topic: str) -> dict[str, str]:
        admin = self.admin()
        (described,) = admin.describe_configs([ConfigResource("topic", topic)]).values()
        return {name: entry.value for name, entry in described.result(TIMEOUT).items()}

    def partitions(self, topic: str) -> dict[int, Any]:
        """Each has its `leader`, `replicas` and `isrs`."""
        admin = self.admin()
        return admin.list_topics(topic, timeout=TIMEOUT).topics[topic].partitions

    def delete_topic(self, topic: str) -> None:
        admin = self.admin()
        admin.delete_topics([topic])[topic].result(TIMEOUT)
        wait_until(
            lambda: topic not in admin.list_topics(timeout=TIMEOUT).topics,
            TIMEOUT,
            f"{topic} to be deleted",
        )

    def add_partitions(self, topic: str, total: int) -> None:
        admin = self.admin()
        admin.create_partitions([NewPartitions(topic, total)])[topic].result(TIMEOUT)
        self.wait_for_leaders(topic, total)

    def delete_records(self, topic: str, partition: int, before_offset: int) -> None:
        admin = self.admin()
        (deleted,) = admin.delete_records(
            [TopicPartition(topic, partition, before_offset)]
        ).values()
        deleted.result(TIMEOUT)

    def produce(
        self,
        topic: str,
        values: Iterable[Value],
        *,
        partition: int | None = None,
        keys: Iterable[Value] | None = None,
        timestamps: Iterable[int] | None = None,
        headers: Mapping[str, bytes | None] | None = None,
        **more: Any,
    ) -> None:
        """Write to `partition`, or else by key as Java does, or else round-robin from 0."""
        values = list(values)
        keys = [None] * len(values) if keys is None else keys
        if timestamps is None:
            timestamps = [0] * len(values)  # To librdkafka, 0 means now.
        elif 0 in (timestamps := list(timestamps)):
            raise ValueError("librdkafka would replace a timestamp of 0 with the present time")
        errors = []
        settings = {
            "partitioner": "murmur2",
            "enable.idempotence": True,
            "queue.buffering.max.messages": 0,
            "message.max.bytes": 100_000_000,  # Leave the limit to the topic.
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _: errors.append(error),
        }
        producer = Producer(self._client_config() | settings | more)
        count = self._partition_count(producer, topic)
        for i, (value, key, timestamp) in enumerate(zip(values, keys, timestamps, strict=True)):
            by_key_or_turn = i % count if key is None else -1
            target = by_key_or_turn if partition is None else partition
            producer.produce(
                topic, _encode(value), _encode(key), target, timestamp=timestamp, headers=headers
            )
        if unsent := producer.flush(TIMEOUT):
            raise TimeoutError(f"{unsent} records did not reach {topic}")
        if errors:
            raise KafkaException(errors[0])

    def produce_with_java(
        self, topic: str, lines: Iterable[Value], *, codec: str = "none", abort: bool = False
    ) -> None:
        """Write one transaction with Kafka's own producer, which picks the partitions."""
        text = b"".join(_encode(line).removesuffix(b"\n") + b"\n" for line in lines)
        outcome = "abort" if abort else "commit"
        program = FILES / "Produce.java"
        run(*java_command(), program, self.address, topic, codec, outcome, input=text)

    def consume(self, topic: str) -> list[bytes | None]:
        """The committed values so far, one partition after another. A tombstone is None."""
        settings = {
            "group.id": "unused",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "isolation.level": "read_committed",
            "fetch.wait.max.ms": 10,
            "fetch.queue.backoff.ms": 10,
        }
        with closing(Consumer(self._client_config() | settings)) as consumer:
            values = {p: [] for p in range(self._partition_count(consumer, topic))}
            consumer.assign([TopicPartition(topic, p, OFFSET_BEGINNING) for p in values])
            unfinished = set(values)
            deadline = time.monotonic() + TIMEOUT
            while unfinished:
                if time.monotonic() > deadline:
                    raise TimeoutError(f"partitions {unfinished} of {topic} did not end")
                for record in consumer.consume(10_000, 0.02):
                    if not record.error():
                        values[record.partition()].append(record.value())
                    elif record.error().code() == KafkaError._PARTITION_EOF:
                        unfinished.discard(record.partition())
                    else:
                        raise KafkaException(record.error())
        return [value for partition in values.values() for value in partition]

    def _client_config(self) -> dict[str, Any]:
        return {"bootstrap.servers": self.address, "log_level": 2}

    def admin(self) -> AdminClient:
        """A new client each time, since a kept one would log errors while the broker is down.

        Hold it in a variable: its requests are cancelled when it is collected.
        """
        return AdminClient(self._client_config())

    @staticmethod
    def _partition_count(client: Producer | Consumer, topic: str) -> int:
        metadata = client.list_topics(topic, timeout=TIMEOUT).topics[topic]
        if metadata.error:
            raise KafkaException(metadata.error)
        return len(metadata.partitions)

    def wait_for_leaders(self, topic: str, partitions: int) -> None:
        """Metadata names a leader before it serves requests, so ask each for an offset."""
        admin = self.admin()
        ends = {TopicPartition(topic, p): OffsetSpec.latest() for p in range(partitions)}

        def all_answer() -> bool:
            if len(admin.list_topics(topic, timeout=TIMEOUT).topics[topic].partitions) < partitions:
                return False
            answers = admin.list_offsets(ends, request_timeout=5)
            return not any(answer.exception() for answer in answers.values())

        wait_until(all_answer, TIMEOUT, f"the leaders of {topic}")
