"""The faster client, confluent-kafka."""

import itertools
import logging
import time
from collections.abc import Collection, Mapping
from typing import Any

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from stream_perceptron._errors import ConnectorError
from stream_perceptron.connectors._kafka.dialects import LIBRDKAFKA_NAMES
from stream_perceptron.connectors._kafka.settings import KafkaOptions
from stream_perceptron.connectors._kafka.tokens import ASSUMED_LIFETIME, MskIam, OAuth, token_supply

from .interface import Fetched, OffsetGone, Partition

BATCH = 500
RETRY_TOKEN_AFTER = 5  # seconds
GONE = (KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION, KafkaError.OFFSET_OUT_OF_RANGE)
PERMANENT_ERRORS = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError._BAD_COMPRESSION,
    KafkaError._BAD_MSG,
)

# The probe reports an outage once; the library would on every retry.
quiet = logging.getLogger("stream_perceptron_librdkafka")
quiet.addHandler(logging.NullHandler())


def _connect(kind: Any, servers: str, options: KafkaOptions, defaults: dict[str, Any]) -> Any:
    given = options.settings()
    for name in ("bootstrap_timeout_ms", "api_version"):  # only kafka-python has these
        given.pop(name, None)
    issuer = given.pop("sasl_oauth_token_provider", None)
    if given.get("compression_type", "") is None:
        given["compression_type"] = "none"
    if (check := given.pop("ssl_check_hostname", None)) is not None:
        wanted = str(check).lower() == "true"
        given["ssl_endpoint_identification_algorithm"] = "https" if wanted else "none"
    settings = {LIBRDKAFKA_NAMES.get(k, k).replace("_", "."): v for k, v in given.items()}
    if issuer is not None:
        settings["oauth_cb"] = lambda _: _token(issuer, servers)
    common = {"client.id": "stream-perceptron", "reconnect.backoff.max.ms": 2000}
    try:
        return kind(common | defaults | settings | {"bootstrap.servers": servers, "logger": quiet})
    except KafkaException as error:
        cause = error.args[0].str()
        for name, value in settings.items():
            if ("password" in name or "secret" in name or "key" in name) and value:
                cause = cause.replace(str(value), "…")
        raise ValueError(f"librdkafka refused its settings: {cause}") from None


def _token(issuer: Any, servers: str) -> tuple[str, float, str, dict[str, str]]:
    """The token, when it expires, the principal, and the extensions."""
    if not isinstance(issuer, OAuth | MskIam):  # the caller's own, written for kafka-python
        return issuer.token(), time.time() + ASSUMED_LIFETIME, "", issuer.extensions()
    try:
        text, expires_at = token_supply(issuer, servers)()
    except ConnectorError:  # raising would end the run, so give a token that is soon renewed
        text, expires_at = "none", time.time() + RETRY_TOKEN_AFTER
    return text, expires_at, "", dict(issuer.extensions)


class Consumer:
    """The `Reader` of interface.py."""

    def __init__(self, servers: str, options: KafkaOptions) -> None:
        defaults = {
            "group.id": "stream-perceptron",  # required, though never joined
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "error",
            "isolation.level": "read_committed",
            "check.crcs": True,
            "fetch.wait.max.ms": 100,
            "fetch.queue.backoff.ms": 10,
            "queued.max.messages.kbytes": 16384,
        }
        self.client = _connect(confluent_kafka.Consumer, servers, options, defaults)
        self.ends: dict[Partition, int] = {}
        self.is_gone = False

    def assign(self, offsets: Mapping[Partition, int]) -> None:
        self.ends, self.is_gone = {}, False
        self.client.assign([TopicPartition(*key, offset) for key, offset in offsets.items()])
        self.resume(offsets)

    def poll(self, timeout: float, with_times: bool, with_keys: bool = False) -> list[Fetched]:
        if self.is_gone:
            raise OffsetGone
        # consume() would wait for a full batch.
        first = self.client.poll(timeout)
        messages = [] if first is None else [first, *self.client.consume(BATCH - 1, 0)]
        records = [message for message in messages if message.error() is None]
        if len(records) < len(messages):
            for message in messages:
                self._note(message)
        fetched = []
        runs = itertools.groupby(records, lambda m: (m.topic(), m.partition(), m.leader_epoch()))
        for (topic, number, epoch), run in runs:
            group = list(run)
            stamps = (message.timestamp()[1] for message in group)
            fetched.append(
                Fetched(
                    (topic, number),
                    [message.offset() for message in group],
                    [message.value() for message in group],
                    [ms / 1000 if ms >= 0 else None for ms in stamps] if with_times else None,
                    [message.key() for message in group] if with_keys else None,
                    [message.headers() or [] for message in group] if with_keys else None,
                    epoch,
                )
            )
        return fetched

    def _note(self, message: Any) -> None:
        if (error := message.error()) is None:
            return
        if error.code() == KafkaError._PARTITION_EOF:
            self.ends[message.topic(), message.partition()] = message.offset()
        elif error.code() in GONE:
            self.is_gone = True
        elif error.fatal() or error.code() in PERMANENT_ERRORS:
            raise ConnectorError(f"cannot read from Kafka: {error.str()}")

    def position(self, partition: Partition) -> int | None:
        return self.ends.get(partition)

    def pause(self, partitions: Collection[Partition]) -> None:
        self.client.pause([TopicPartition(*partition) for partition in partitions])

    def resume(self, partitions: Collection[Partition]) -> None:
        self.client.resume([TopicPartition(*partition) for partition in partitions])

    def close(self) -> None:
        self.client.close()


class Producer:
    """The `Writer` of interface.py."""

    def __init__(self, servers: str, options: KafkaOptions, batch_bytes: int) -> None:
        defaults = {
            "batch.size": batch_bytes,  # it cannot split a batch that the topic finds too large
            "enable.idempotence": True,
            "message.timeout.ms": 0,
            "linger.ms": 2,
            "partitioner": "murmur2_random",  # as kafka-python and Java do
            "delivery.report.only.error": True,
            "on_delivery": self._refused,
        }
        self.client = _connect(confluent_kafka.Producer, servers, options, defaults)
        self.refusal: str | None = None

    def _refused(self, error: KafkaError | None, message: object) -> None:
        if error is not None:
            self.refusal = error.str()

    def look_up(self, topic: str) -> None:
        pass  # it queues records for a topic that it does not know yet

    def send(self, topic: str, key: bytes, value: bytes | None) -> None:
        try:
            self.client.produce(topic, value, key)
        except (KafkaException, BufferError) as error:
            raise ConnectorError(f"cannot write to {topic}: {error}") from None

    def flush(self, timeout: float) -> bool:
        left = self.client.flush(timeout)
        if self.refusal is not None:
            raise ConnectorError(f"Kafka refused a record: {self.refusal}")
        return not left

    def close(self) -> None:
        self.client.purge()
