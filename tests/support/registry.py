"""A real Schema Registry on loopback: Apicurio, which speaks Confluent's API. Needs no pytest."""

import http.server
import json
import shutil
import signal
import socket
import socketserver
import threading
import urllib.parse
from contextlib import suppress
from pathlib import Path
from typing import Self

from confluent_kafka.schema_registry import SchemaRegistryClient
from filelock import FileLock

from .cluster_node import JVM_FLAGS
from .programs import TOOLS, Server, find, free_port, run

VERSION = "2.6.13.Final"
API = "/apis/ccompat/v7"


def fetch_registry() -> Path:
    """The jar that starts it."""
    folder = TOOLS / "registry" / VERSION
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(TOOLS / "registry.lock"):
        if not folder.exists():
            # Renamed once complete, so that an interrupted download is not taken for the cache.
            partial = folder.with_name("partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            artifact = f"-Dartifact=io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all"
            goal = ["dependency:copy", artifact, f"-DoutputDirectory={partial}"]
            run(find("mvn"), "-B", "-q", *goal, cwd=partial)
            (archive,) = partial.glob("*.tar.gz")
            run(find("tar"), "-xzf", archive, cwd=partial)
            archive.unlink()
            partial.rename(folder)
    return next(folder.rglob("*-runner.jar"))


class SchemaRegistry:
    """It keeps its schemas in memory, so an outage is made by `suspend` or by a `Gateway`."""

    def __init__(self, directory: str | Path):
        self.directory, self.port = Path(directory), free_port()
        self.url = f"http://127.0.0.1:{self.port}{API}"

    def __enter__(self) -> Self:
        address = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={self.port}"]
        command = [find("java"), *JVM_FLAGS, *address, "-jar", str(fetch_registry())]
        self.server = Server(command, self.directory / "registry.log")
        self.server.wait_for_log("Listening on")
        return self

    def __exit__(self, *_: object) -> None:
        self.server.kill()

    def client(self) -> SchemaRegistryClient:
        return SchemaRegistryClient({"url": self.url, "timeout": 60})

    def suspend(self) -> None:
        """Answer nothing, as in a long pause or a cut network."""
        self.server.process.send_signal(signal.SIGSTOP)

    def wake(self) -> None:
        self.server.process.send_signal(signal.SIGCONT)


class Gateway(socketserver.ThreadingTCPServer):
    """Stands before the registry as a load balancer would: it can fail, and ask for credentials."""

    daemon_threads = True

    def __init__(self, registry: SchemaRegistry, authorization: str | None = None):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.registry_port, self.authorization = registry.port, authorization
        self.url = f"http://127.0.0.1:{self.server_address[1]}{API}"
        self.failure: int | None = None  # the status of every answer; 0 hangs up instead
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Relay(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        """Passes on one request, which has no body."""
        lines = []
        while line := self.rfile.readline().strip():
            lines.append(line.decode())
        gateway, status = self.server, self.server.failure
        if gateway.authorization and f"Authorization: {gateway.authorization}" not in lines:
            status = 401
        with suppress(OSError):
            if status is None:
                self._relay([line for line in lines if not line.startswith(("Conn", "Auth"))])
            elif status:
                head = f"HTTP/1.1 {status} No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
                self.wfile.write(head.encode())

    def _relay(self, lines: list[str]) -> None:
        with socket.create_connection(("127.0.0.1", self.server.registry_port)) as registry:
            registry.sendall("\r\n".join([*lines, "Connection: close", "", ""]).encode())
            while chunk := registry.recv(65536):
                self.wfile.write(chunk)


class MockRegistry(http.server.ThreadingHTTPServer):
    """Gives fixed answers, for what only Confluent's own registry has: contexts and GUIDs.

    `answers` are by path, with `?subject=…` after it if the request has a subject.
    """

    def __init__(self, answers: dict[str, object]):
        super().__init__(("127.0.0.1", 0), _Answer)
        self.answers, self.url = answers, f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Answer(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        url = urllib.parse.urlsplit(self.path)
        key = urllib.parse.unquote(url.path).lstrip("/")
        if subjects := urllib.parse.parse_qs(url.query).get("subject"):
            key += f"?subject={subjects[0]}"
        answer = self.server.answers.get(key)
        body = json.dumps(answer or {"error_code": 40403, "message": "Schema not found"}).encode()
        self.send_response(200 if answer else 404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass
