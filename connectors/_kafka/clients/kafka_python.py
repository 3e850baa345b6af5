"""The default client, behind the seam."""

import contextlib
import difflib
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition, errors

from stream_perceptron._errors import ConnectorError
from stream_perceptron.connectors._kafka.settings import KafkaOptions

from .interface import Fetched, OffsetGone, Partition

KNOWN = (
    KafkaAdminClient.DEFAULT_CONFIG | KafkaConsumer.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG
)
COMMON = {
    "client_id": "stream-perceptron",
    "bootstrap_timeout_ms": 10_000,
    "reconnect_backoff_max_ms": 2_000,
    "allow_auto_create_topics": False,
}
FOR_EVER_MS = 2**31 - 1


def connect(kind: Any, servers: str, options: KafkaOptions, **defaults: Any) -> Any:
    given = {name: _typed(name, value, options) for name, value in options.settings().items()}
    settings = {k: v for k, v in (COMMON | defaults | given).items() if k in kind.DEFAULT_CONFIG}
    try:
        return kind(bootstrap_servers=servers.split(","), **settings)
    except errors.KafkaTimeoutError:
        # A refused password or certificate looks the same from here.
        secured = settings.get("security_protocol", "PLAINTEXT") != "PLAINTEXT"
        hint = ", or it refused the TLS settings or the credentials" * secured
        raise ConnectorError(f"cannot reach Kafka at {servers}{hint}") from None
    except (errors.KafkaError, OSError, ValueError, AssertionError) as error:
        cause = describe(error)
        for name, value in given.items():
            if "password" in name and value:
                cause = cause.replace(str(value), "…")
        raise ConnectorError(f"cannot connect to Kafka at {servers}: {cause}") from None


def _typed(name: str, value: Any, options: KafkaOptions) -> Any:
    if name not in KNOWN and options.client == "kafka-python":
        close = difflib.get_close_matches(name, KNOWN, 1)
        raise ValueError(f"unknown Kafka setting {name}" + "".join(f"; try {c}" for c in close))
    default = KNOWN.get(name)
    if not isinstance(value, str):
        return value
    if name in ("security_protocol", "sasl_mechanism"):
        return value.upper()
    if isinstance(default, bool):
        if value.lower() not in ("true", "false"):
            raise ValueError(f"the Kafka setting {name} is true or false")
        return value.lower() == "true"
    if isinstance(default, int | float) or name.endswith("_bytes"):
        if not value.isdecimal():
            raise ValueError(f"the Kafka setting {name} is a whole number")
        return int(value)
    return value


def describe(error: BaseException) -> str:
    text = str(error)
    return text if type(error).__name__ in text else f"{type(error).__name__}: {text}"


@contextlib.contextmanager
def failures(doing: str, kind: type[ConnectorError] = ConnectorError) -> Iterator[None]:
    try:
        yield
    except errors.KafkaError as error:
        raise kind(f"cannot {doing}: {describe(error)}") from None


class Consumer:
    def __init__(self, servers: str, options: KafkaOptions, **more: Any) -> None:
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
            **more,
        )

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
            except (errors.OffsetOutOfRangeError, errors.LogTruncationError) as error:
                raise OffsetGone(isinstance(error, errors.LogTruncationError)) from None
            except errors.InconsistentGroupProtocolError:
                raise ConnectorError(
                    "the group's other members have another --state, or are not trainers"
                ) from None
        return [
            Fetched(
                (partition.topic, partition.partition),
                [record.offset for record in records],
                [record.value for record in records],
                [r.timestamp / 1000 if r.timestamp >= 0 else None for r in records]
                if with_times
                else None,
                [record.key for record in records] if with_keys else None,
                [record.headers for record in records] if with_keys else None,
            )
            for partition, records in polled.items()
        ]

    def position(self, partition: Partition) -> int | None:
        try:
            position: int | None = self.client.position(TopicPartition(*partition), timeout_ms=0)
        except errors.KafkaError:  # the next poll raises it too, if it lasts
            return None
        return position

    def pause(self, partitions: Collection[Partition]) -> None:
        self.client.pause(*(TopicPartition(*partition) for partition in partitions))

    def resume(self, partitions: Collection[Partition]) -> None:
        self.client.resume(*(TopicPartition(*partition) for partition in partitions))

    def close(self) -> None:
        self.client.close(autocommit=False, timeout_ms=2000)


class Producer:
    def __init__(self, servers: str, options: KafkaOptions, **more: Any) -> None:
        defaults = {"delivery_timeout_ms": FOR_EVER_MS, "batch_size": 2**18, "linger_ms": 2}
        self.client = connect(KafkaProducer, servers, options, **(defaults | more))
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
        # close() flushes first, and gives up on closing if that times out.
        self.client.flush = lambda timeout: None
        self.client.close(timeout=0)
