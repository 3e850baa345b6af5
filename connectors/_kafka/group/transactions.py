"""A worker's Kafka transactions, and the outputs that wait for the next one."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from typing import Any

from kafka import OffsetAndMetadata, TopicPartition, errors

from stream_perceptron._errors import ConnectorError
from stream_perceptron.connectors._kafka.clients.connecting import describe
from stream_perceptron.connectors._kafka.clients.interface import Partition, Unreachable
from stream_perceptron.connectors._kafka.clients.kafka_python import Producer
from stream_perceptron.connectors._kafka.settings import KafkaOptions
from stream_perceptron.connectors._kafka.sink import Limits, as_record
from stream_perceptron.connectors._sinks.sink import Sink

from .records import Record

TIMEOUT_MS = 30_000  # for this long, a worker that dies in mid-commit holds up a takeover
GRACE_SECONDS = 5  # past the broker's timeout, after which a commit is given up
PERMANENT_ERRORS = (
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.TransactionalIdAuthorizationFailedError,
    errors.MessageSizeTooLargeError,
    errors.InvalidTransactionTimeoutError,
)


class CommitFailed(Unreachable):
    """The transaction may or may not have committed. Only reading it back can tell."""


class Transactions:
    """Commits one transaction at a time, and starts a new producer after any failure."""

    def __init__(
        self,
        servers: str,
        options: KafkaOptions,
        id: str,
        batch_bytes: int,
        keep_waiting: Callable[[], bool],
    ) -> None:
        self.servers, self.options, self.id = servers, options, id
        self.batch_bytes, self.keep_waiting = batch_bytes, keep_waiting
        self.timeout = int(options.settings().get("transaction_timeout_ms", TIMEOUT_MS)) / 1000
        self.producer: Producer | None = None

    def prepare(self) -> None:
        """Starts a producer if there is none. That aborts any transaction left open with our id."""
        if self.producer is None:
            try:
                self.producer = producer = Producer(
                    self.servers,
                    self.options,
                    self.batch_bytes,
                    transactional_id=self.id,
                    transaction_timeout_ms=TIMEOUT_MS,
                    retry_backoff_ms=20,
                )
            except ConnectorError as error:
                raise CommitFailed(str(error)) from None
            self._guarded(producer.client.init_transactions)

    def commit(
        self,
        records: Iterable[Record],
        offsets: Mapping[Partition, int] | None = None,
        metadata: Any = None,
    ) -> None:
        self.prepare()
        producer = self.producer
        assert producer is not None

        def steps() -> None:
            producer.client.begin_transaction()
            # 1. The records, to the last one. A worker that takes over after step 2 then finds
            #    them below the high watermark, and so waits for this transaction's outcome.
            futures = [producer.client.send(topic, value, key) for topic, key, value in records]
            producer.client.flush()
            for future in futures:
                if not future.succeeded():
                    raise future.exception or errors.KafkaTimeoutError()
            # 2. The offsets, which the broker refuses if the partitions have been granted anew.
            if offsets:
                positions = {
                    TopicPartition(*partition): OffsetAndMetadata(offset, "", -1)
                    for partition, offset in offsets.items()
                }
                producer.client.send_offsets_to_transaction(positions, metadata)
            # 3. All or nothing.
            producer.client.commit_transaction()

        self._guarded(steps)

    def _guarded(self, steps: Callable[[], None]) -> None:
        """Runs the steps in a thread, because the client's transaction calls have no timeout."""
        outcome: Future[None] = Future()

        def attempt() -> None:
            try:
                steps()
                outcome.set_result(None)
            except Exception as error:
                outcome.set_exception(error)

        thread = threading.Thread(target=attempt, name="commit", daemon=True)
        thread.start()
        deadline = time.monotonic() + self.timeout + GRACE_SECONDS
        while not outcome.done() and time.monotonic() < deadline and self.keep_waiting():
            thread.join(0.2)
        error = outcome.exception() if outcome.done() else TimeoutError("no answer from Kafka")
        if error is not None:
            self.close()
            kind = ConnectorError if isinstance(error, PERMANENT_ERRORS) else CommitFailed
            raise kind(f"cannot commit: {describe(error)}")

    def close(self) -> None:
        if self.producer is not None:
            self.producer.close()
            self.producer = None


class Outbox(Sink):
    """Holds outputs until the transaction that they belong to."""

    def __init__(self, topic: str, limits: Limits) -> None:
        self.topic, self.limits = topic, limits
        self.clear()

    def write(self, items: list[dict[str, Any]]) -> None:
        for item in items:
            key, value = as_record(item, self.limits.record)
            self.records.append((self.topic, key, value))
            self.size += len(value)

    def confirm(self) -> None:
        pass  # the commit that follows makes them safe, together with the checkpoint

    def clear(self) -> None:
        self.records: list[Record] = []
        self.size = 0

    def close(self) -> None:
        self.clear()
