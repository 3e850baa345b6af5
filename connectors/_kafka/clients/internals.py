"""Every use of kafka-python's private names, for the versions that pyproject.toml allows.

tests/kafka/test_internals.py fails if a release moves one of them.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from kafka import errors
from kafka.consumer.fetcher import Fetcher
from kafka.net.compat import KafkaNetClient

CONNECT_TIMEOUT_MS = 4000  # so that one frozen broker does not use up the time for them all
REFUSED_SIGN_IN = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError)


def request_rejoin(consumer: Any) -> None:
    """Makes the consumer join its group again.

    When a topic's partitions change, kafka-python gives up its assignment and begins a join. If the
    change is undone before the next poll, it never finishes that join, and so reads nothing more.
    """
    consumer._coordinator.request_rejoin()


def close_without_flush(producer: Any) -> None:
    """close() flushes first, and gives up on closing if that times out."""
    producer.flush = lambda timeout: None
    producer.close(timeout=0)


def retry_at_the_next_coordinator(producer: Any) -> None:
    """Keeps a transaction from hanging when its coordinator is down.

    The sender expects `await_ready` to return False then, but gets an exception and drops its
    request. The transaction would wait for the answer for ever.
    """
    network = producer._sender._client
    await_ready = network.await_ready

    def is_ready(node: Any, timeout_ms: float) -> bool:
        try:
            return bool(await_ready(node, timeout_ms))
        except errors.KafkaConnectionError:
            return False

    network.await_ready = is_ready


def send(admin: Any, request: Any, broker: int) -> Any:
    """The answer to a request for which the admin client has no method."""

    async def exchange() -> Any:
        return await admin._manager.send(request, node_id=broker)

    return admin._manager.run(exchange)


class Connections:
    """Watches a client's connections, whose failures it only logs. Given as `kafka_client`."""

    def __init__(self) -> None:
        self.failures: dict[str, BaseException] = {}  # by address, until it answers again
        self.reached_advertised = False
        self._network: Any = None

    def __call__(self, **settings: Any) -> Any:
        self._network = KafkaNetClient(**settings)
        self._manager = self._network._manager
        self._open, self._manager.get_connection = self._manager.get_connection, self._connection
        self._watched: dict[object, tuple[Any, str]] = {}  # a connection and its address, by node
        self._manager.cluster.add_listener(self._leave_lost_brokers)
        return self._network

    def advertised(self) -> list[str]:
        return [_address(broker) for broker in self._manager.cluster.brokers()]

    def abandon(self) -> None:
        """Ends the thread of a client whose constructor failed."""
        if self._network is not None:
            self._network.close()

    def _connection(self, node: Any, timeout_ms: float | None = None, **more: Any) -> Any:
        cluster = self._manager.cluster
        if cluster.is_bootstrap(node):
            self._choose_bootstrap(_address(cluster.broker_metadata(node)))
            if len(cluster.bootstrap_brokers()) > 1:
                timeout_ms = min(timeout_ms or CONNECT_TIMEOUT_MS, CONNECT_TIMEOUT_MS)
        connection = self._open(node, timeout_ms, **more)
        if node not in self._watched or self._watched[node][0] is not connection:
            address = _address(cluster.broker_metadata(node))
            self._watched[node] = connection, address
            keep_last_answer(connection)
            connection.init_future.add_callback(self._reached, address, cluster.is_bootstrap(node))
            connection.init_future.add_errback(self.failures.__setitem__, address)
        return connection

    def _choose_bootstrap(self, address: str) -> None:
        """Skips a bootstrap broker that failed, since the client would pick it again at random."""
        listed = map(_address, self._manager.cluster.bootstrap_brokers())
        if address in self.failures and any(other not in self.failures for other in listed):
            raise errors.NodeNotReadyError(address)
        if isinstance(self.failures.get(address), REFUSED_SIGN_IN):
            raise self.failures[address]

    def _leave_lost_brokers(self, cluster: Any) -> None:
        """Hangs up on brokers that left. A join would wait five minutes on a frozen one."""
        living = self.advertised()
        for node, (connection, address) in list(self._watched.items()):
            if address not in living and not cluster.is_bootstrap(node):
                del self._watched[node]
                connection.close(errors.KafkaConnectionError(f"{address} has left the cluster"))

    def _reached(self, address: str, is_bootstrap: bool, _: object) -> None:
        self.failures.pop(address, None)
        if not is_bootstrap:
            self.reached_advertised = True


def keep_last_answer(connection: Any) -> None:
    """Keeps the bytes that arrive together with a hang-up, which the client would drop.

    A broker that refuses a password says so and hangs up at once.
    """
    connection_made = connection.connection_made

    def take_transport(transport: Any) -> None:
        receive = transport._sock_recv

        def receive_before_failing() -> tuple[bytes, Exception | None]:
            data, error = receive()
            return data, None if data else error

        transport._sock_recv = receive_before_failing
        connection_made(transport)

    connection.connection_made = take_transport


def _address(broker: Any) -> str:
    return f"{broker.host}:{broker.port}"


# kafka-python makes an object for each record, which is slow. So its fetcher is shown each batch as
# one record, which `Columns` then decodes. The fetcher still checks the checksums, drops aborted
# transactions and tracks the position.


class RawBatch(NamedTuple):
    """The arguments of `Columns.add`."""

    records: memoryview
    size: int
    base_offset: int
    base_time: int
    is_append_time: bool
    from_offset: int


class _BatchAsRecord:
    """Passes for a record, whose value is the whole batch."""

    key = checksum = timestamp = timestamp_type = None
    headers = ()

    def __init__(self, batch: Any, from_offset: int) -> None:
        batch._maybe_uncompress()
        records = memoryview(batch._buffer)[batch._pos :]
        is_append_time = batch.timestamp_type == batch.LOG_APPEND_TIME
        time = batch.max_timestamp if is_append_time else batch.first_timestamp
        self.value = RawBatch(
            records, batch.records_count, batch.base_offset, time, is_append_time, from_offset
        )
        self.offset, self.size_in_bytes = batch.last_offset, len(records)

    def validate_crc(self) -> bool:
        return True  # only the batch has a checksum


class _WholeBatch:
    """Passes for a batch of one record."""

    is_control_batch = False

    def __init__(self, batch: Any, from_offset: int) -> None:
        self._batch, self._from_offset = batch, from_offset

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __iter__(self) -> Iterator[_BatchAsRecord]:
        yield _BatchAsRecord(self._batch, self._from_offset)


class _WholeBatches:
    """Passes for the batches of one fetch."""

    def __init__(self, batches: Any, from_offset: int) -> None:
        self._batches, self._from_offset = batches, from_offset

    def next_batch(self) -> Any:
        batch = self._batches.next_batch()
        # A transaction's marker is a control batch of one record. The log cleaner can leave such a
        # batch empty, on which the fetcher fails (KAFKA-7467), so it passes for an ordinary one.
        if batch is None or batch.magic != 2 or batch.records_count == 1:
            return batch
        return _WholeBatch(batch, self._from_offset)


def parse_whole_batches(from_offset: int, partition: Any, batches: Any, **more: Any) -> Any:
    whole = _WholeBatches(batches, from_offset)
    return Fetcher.PartitionRecords(from_offset, partition, whole, **more)


def keep_batches_whole(consumer: Any) -> None:
    """From now on a polled record's value may be a `RawBatch`."""
    consumer._fetcher.PartitionRecords = parse_whole_batches
