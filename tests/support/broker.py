"""A real Apache Kafka on loopback, from Maven Central. Importing this does not need pytest."""

import hashlib
import json
import re
import shutil
import signal
import time
import uuid
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from string import Template
from typing import Any, Self

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec
from filelock import FileLock

from .programs import TOOLS, MissingProgram, Server, find, free_port, run, wait_until

FILES = Path(__file__).with_name("kafka")
TIMEOUT = 60
# These JVMs live for seconds or minutes, so a quick start matters more than peak speed.
JVM_FLAGS = ["-Xms128m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]

Value = bytes | str | dict[str, Any] | None


def fetch_jars() -> Path:
    """The folder of Kafka's jars, named after the pom so that a new version is fetched afresh."""
    pom = FILES / "pom.xml"
    jars = TOOLS / "kafka" / hashlib.sha256(pom.read_bytes()).hexdigest()[:12]
    jars.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(TOOLS / "kafka.lock"):
        if not jars.exists():
            # Renamed once complete, so that an interrupted download is not taken for the cache.
            partial = jars.with_name("partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            shutil.copy(pom, partial)
            goal = "dependency:copy-dependencies"
            run(find("mvn"), "-B", "-q", goal, f"-DoutputDirectory={partial}", cwd=partial)
            partial.rename(jars)
    return jars


def java_command() -> list[str]:
    """The start of a command that runs a class with Kafka on the class path."""
    java = find("java")
    try:
        version = re.search(r'version "(\d+)', run(java, "-version"))
    except RuntimeError:  # macOS has a `java` that only offers to install one.
        version = None
    if not version or int(version[1]) < 17:
        raise MissingProgram(f"Kafka needs Java 17 or newer, which {java} is not")
    return [java, *JVM_FLAGS, "-cp", str(fetch_jars() / "*")]


def _encode(value: Value) -> bytes | None:
    if isinstance(value, dict):
        value = json.dumps(value)
    return value.encode() if isinstance(value, str) else value


class Broker:
    """One node that keeps its data in `directory`. It restarts on the same ports and data."""

    username = "learner"
    password = "loopback-only"

    def __init__(self, directory: str | Path, port: int | None = None):
        self.directory = Path(directory).resolve()
        self.address = f"127.0.0.1:{port or free_port()}"
        self.secure_address = f"127.0.0.1:{free_port()}"
        self.ca_file = self.directory / "ca.pem"
        self._controller_address = f"127.0.0.1:{free_port()}"
        self._server: Server | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        # Kafka recovers from a kill, and a clean shutdown would only add seconds.
        self.kill()

    def url(self, topic: str) -> str:
        return f"kafka://{self.address}/{topic}"

    def start(self) -> None:
        """Return once every topic can be used. Does nothing to a running broker."""
        if self._server:
            return
        java = java_command()
        config = self._write_config()
        if not self.ca_file.exists():
            self._make_certificate()
        if not (self.directory / "data/meta.properties").exists():
            user = f"SCRAM-SHA-256=[name={self.username},password={self.password}]"
            options = ["-c", config, "-t", uuid.uuid4().hex[:21] + "A", "--add-scram", user]
            run(*java, "kafka.tools.StorageTool", "format", *options)
        self._server = Server([*java, "kafka.Kafka", str(config)], self.directory / "broker.log")
        try:
            self._server.wait_for_log("Kafka Server started")
            admin = self._admin()
            for topic in admin.list_topics(timeout=TIMEOUT).topics.values():
                self._wait_for_leaders(topic.topic, len(topic.partitions))
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        """Shut down cleanly."""
        if self._server:
            self._server.stop()
            self._server = None

    def kill(self) -> None:
        """Crash, with SIGKILL."""
        if self._server:
            self._server.kill()
            self._server = None

    def freeze(self, seconds: float) -> None:
        """Answer nothing for a while, as in a long pause or a cut network."""
        assert self._server
        self._server.process.send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        self._server.process.send_signal(signal.SIGCONT)

    def create_topic(
        self, name: str | None = None, partitions: int = 1, config: Mapping[str, Any] | None = None
    ) -> str:
        name = name or f"topic-{uuid.uuid4().hex[:12]}"
        settings = {key: str(value) for key, value in (config or {}).items()}
        admin = self._admin()
        admin.create_topics([NewTopic(name, partitions, 1, config=settings)])[name].result(TIMEOUT)
        self._wait_for_leaders(name, partitions)
        return name

    def delete_topic(self, topic: str) -> None:
        admin = self._admin()
        admin.delete_topics([topic])[topic].result(TIMEOUT)
        wait_until(
            lambda: topic not in admin.list_topics(timeout=TIMEOUT).topics,
            TIMEOUT,
            f"{topic} to be deleted",
        )

    def add_partitions(self, topic: str, total: int) -> None:
        admin = self._admin()
        admin.create_partitions([NewPartitions(topic, total)])[topic].result(TIMEOUT)
        self._wait_for_leaders(topic, total)

    def delete_records(self, topic: str, partition: int, before_offset: int) -> None:
        admin = self._admin()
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
        producer = Producer(self._client_config() | settings)
        count = self._partition_count(producer, topic)
        for i, (value, key, timestamp) in enumerate(zip(values, keys, timestamps, strict=True)):
            by_key_or_turn = i % count if key is None else -1
            target = by_key_or_turn if partition is None else partition
            producer.produce(topic, _encode(value), _encode(key), target, timestamp=timestamp)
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

    def _write_config(self) -> Path:
        self.directory.mkdir(parents=True, exist_ok=True)
        config = self.directory / "server.properties"
        config.write_text(
            Template((FILES / "server.properties").read_text()).substitute(
                directory=self.directory.as_posix(),
                address=self.address,
                secure_address=self.secure_address,
                controller_address=self._controller_address,
                password=self.password,
            )
        )
        return config

    def _make_certificate(self) -> None:
        """Self-signed, so the certificate is its own authority."""
        store = self.directory / "broker.p12"
        store.unlink(missing_ok=True)
        keytool = [find("keytool"), "-keystore", store, "-storepass", self.password]
        names = ["-dname", "CN=localhost", "-ext", "SAN=IP:127.0.0.1,DNS:localhost"]
        run(*keytool, "-genkeypair", "-keyalg", "EC", "-validity", "3650", *names)
        run(*keytool, "-exportcert", "-rfc", "-file", self.ca_file)

    def _client_config(self) -> dict[str, Any]:
        return {"bootstrap.servers": self.address, "log_level": 3}

    def _admin(self) -> AdminClient:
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

    def _wait_for_leaders(self, topic: str, partitions: int) -> None:
        """Metadata names a leader before it serves requests, so ask each for an offset."""
        admin = self._admin()
        ends = {TopicPartition(topic, p): OffsetSpec.latest() for p in range(partitions)}

        def all_answer() -> bool:
            if len(admin.list_topics(topic, timeout=TIMEOUT).topics[topic].partitions) < partitions:
                return False
            answers = admin.list_offsets(ends, request_timeout=5)
            return not any(answer.exception() for answer in answers.values())

        wait_until(all_answer, TIMEOUT, f"the leaders of {topic}")
