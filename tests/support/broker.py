"""A real Apache Kafka of one node, on loopback. Importing this does not need pytest."""

from pathlib import Path
from typing import Self

from .cluster_node import Node, new_cluster_id
from .cluster_node import fetch_jars as fetch_jars
from .cluster_node import java_command as java_command
from .cluster_topics import TIMEOUT, Topics
from .programs import find, free_port, run


class Broker(Node, Topics):
    username = "learner"
    password = "loopback-only"

    def __init__(self, directory: str | Path, port: int | None = None):
        self.address = f"127.0.0.1:{port or free_port()}"
        self.secure_address = f"127.0.0.1:{free_port()}"
        # A listener that sends its clients on to a port where nothing listens.
        self.misadvertised_address = f"127.0.0.1:{free_port()}"
        self.dead_address = f"127.0.0.1:{free_port()}"
        super().__init__(
            Path(directory).resolve(),
            "server.properties",
            address=self.address,
            secure_address=self.secure_address,
            misadvertised_address=self.misadvertised_address,
            dead_address=self.dead_address,
            controller_address=f"127.0.0.1:{free_port()}",
            password=self.password,
        )
        self.ca_file = self.directory / "ca.pem"

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        # Kafka recovers from a kill, and a clean shutdown would only add seconds.
        self.kill()

    def start(self) -> None:
        """Return once every topic can be used. Does nothing to a running broker."""
        if self.server:
            return
        user = f"SCRAM-SHA-256=[name={self.username},password={self.password}]"
        self.format(new_cluster_id(), "--add-scram", user)
        if not self.ca_file.exists():
            self._make_certificate()
        self.launch()
        try:
            self.wait_until_started()
            admin = self.admin()
            for topic in admin.list_topics(timeout=TIMEOUT).topics.values():
                self.wait_for_leaders(topic.topic, len(topic.partitions))
        except BaseException:
            self.kill()
            raise

    def _make_certificate(self) -> None:
        """Self-signed, so the certificate is its own authority."""
        store = self.directory / "broker.p12"
        store.unlink(missing_ok=True)
        keytool = [find("keytool"), "-keystore", store, "-storepass", self.password]
        names = ["-dname", "CN=localhost", "-ext", "SAN=IP:127.0.0.1,DNS:localhost"]
        run(*keytool, "-genkeypair", "-keyalg", "EC", "-validity", "3650", *names)
        run(*keytool, "-exportcert", "-rfc", "-file", self.ca_file)
