"""What we use of kafka-python's private names, and the compiled reading of its batches."""

import random
import re
import socket
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.consumer.fetcher import Fetcher
from kafka.net.transport import KafkaTCPTransport
from kafka.producer.sender import Sender
from kafka.record import MemoryRecords, MemoryRecordsBuilder

from stream_perceptron.connectors._kafka.clients import internals
from stream_perceptron.connectors._kafka.clients.batches import Columns
from tests.support.programs import free_port


def unconnected(kind, **more):
    """Given a version, a client starts without a broker."""
    return kind(bootstrap_servers=f"127.0.0.1:{free_port()}", api_version=(3, 9), **more)


def test_no_other_module_uses_a_private_name_of_another_object():
    for path in Path(internals.__file__).parents[1].rglob("*.py"):
        if path.name != "internals.py":
            assert not re.findall(r"(?:client|admin|consumer|producer)\._\w+", path.read_text())


def test_a_member_can_be_told_to_rejoin():
    consumer = unconnected(KafkaConsumer, group_id="g")
    consumer._coordinator.rejoin_needed = False
    internals.request_rejoin(consumer)
    assert consumer._coordinator.rejoin_needed
    consumer.close(autocommit=False, timeout_ms=0)


def test_a_producer_closes_although_its_flush_would_time_out(monkeypatch):
    producer = unconnected(KafkaProducer, enable_idempotence=False)
    monkeypatch.setattr(KafkaProducer, "flush", lambda *_: pytest.fail("it flushed"))
    internals.close_without_flush(producer)
    assert producer._closed


def test_a_producer_is_told_that_a_broker_is_down_without_an_exception(monkeypatch):
    # Only one thread may poll the network, so this one takes the sender's place.
    monkeypatch.setattr(Sender, "run_once", lambda _: time.sleep(0.01))
    producer = unconnected(KafkaProducer, enable_idempotence=False)
    internals.retry_at_the_next_coordinator(producer)
    assert producer._sender._client.await_ready("bootstrap-0", timeout_ms=100) is False
    internals.close_without_flush(producer)


def test_an_answer_that_comes_with_a_hang_up_is_kept():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.sendall(b"wrong password")
        theirs.shutdown(socket.SHUT_WR)
        transport = KafkaTCPTransport(None, ours)
        connection = SimpleNamespace(connection_made=lambda transport: None)
        internals.keep_last_answer(connection)
        connection.connection_made(transport)
        assert transport._sock_recv() == (b"wrong password", None)
        assert "disconnected" in str(transport._sock_recv()[1])


def test_the_fetcher_gives_a_batch_as_one_record_and_moves_past_it():
    builder = MemoryRecordsBuilder(magic=2, compression_type=1, batch_size=2**10)
    for value in (b"a" * 99, b"b" * 99):
        builder.append(7000, None, value)
    builder.close()
    consumer = unconnected(KafkaConsumer)
    assert consumer._fetcher.PartitionRecords is Fetcher.PartitionRecords
    internals.keep_batches_whole(consumer)
    parse = consumer._fetcher.PartitionRecords
    consumer.close(timeout_ms=0)
    fetch = parse(1, TopicPartition("t", 0), MemoryRecords(builder.buffer()))
    (record,), columns = fetch.take(), Columns(with_times=True, with_keys=False)
    columns.add(*record.value)
    assert (columns.offsets, columns.values, columns.times) == ([1], [b"b" * 99], [7.0])
    assert fetch.next_fetch_offset == 2


def random_batch(rng, codec):
    def some_bytes():
        return rng.choice([None, b"", rng.randbytes(rng.choice([1, 63, 64, 9000]))])

    builder = MemoryRecordsBuilder(magic=2, compression_type=codec, batch_size=2**24)
    for _ in range(rng.randint(2, 80)):
        headers = [(rng.choice(["", "id", "é"]), some_bytes()) for _ in range(rng.randrange(3))]
        builder.append(rng.randrange(2**41), some_bytes(), some_bytes(), headers)
    builder.close()
    return builder.buffer()


def raw(buffer, from_offset=0):
    return internals._BatchAsRecord(MemoryRecords(buffer).next_batch(), from_offset).value


@pytest.mark.parametrize("codec", range(5), ids=["none", "gzip", "snappy", "lz4", "zstd"])
def test_columns_equal_the_records_that_the_library_reads(codec):
    rng = random.Random(codec)
    for _ in range(20):
        buffer, start, columns = random_batch(rng, codec), rng.randrange(5), Columns(True, True)
        columns.add(*raw(buffer, start))
        found = (columns.offsets, columns.values, columns.times, columns.keys, columns.headers)
        assert list(zip(*found, strict=True)) == [
            (r.offset, r.value, r.timestamp / 1000, r.key, r.headers)
            for r in MemoryRecords(buffer).next_batch()
            if r.offset >= start
        ]


def test_the_brokers_time_replaces_the_producers():
    columns = Columns(True, False)
    columns.add(*raw(random_batch(random.Random(0), 0))._replace(base_time=9, is_append_time=True))
    assert (set(columns.times), columns.keys) == ({0.009}, None)


def test_a_cut_or_overlong_batch_is_refused():
    batch = raw(random_batch(random.Random(1), 0))
    whole = bytes(batch.records)
    for records in [whole + b"\0", b"\xff" * 99, *(whole[:n] for n in range(0, len(whole), 97))]:
        with pytest.raises(ValueError, match="record batch"):
            Columns(True, True).add(*batch._replace(records=records))
