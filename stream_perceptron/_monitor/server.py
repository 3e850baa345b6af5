"""The HTTP server: waitress, set up so that no large, slow or idle client crowds out another.

waitress has no setting for most of this. This is the only module that reaches past its documented
interface, and the reason for its upper version bound.
"""

import logging
import socket
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple
from wsgiref.types import WSGIApplication

import msgspec
from waitress import wasyncore
from waitress.buffers import OverflowableBuffer
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import create_server
from waitress.task import ErrorTask, ThreadedTaskDispatcher, WSGITask

from stream_perceptron._errors import ConnectorError

MAX_BODY = 2**20
MAX_CONNECTIONS = 256
# waitress moves a buffer larger than this to a temporary file, which a container may not allow.
IN_MEMORY_LIMIT = 2**30
RECEIVED_AT = "stream_perceptron.received_at"  # a request's key for its monotonic arrival time


class _CappedBuffer(OverflowableBuffer):
    """Discards the rest of an oversized body. If we hung up, the client would miss our 413."""

    def append(self, s: bytes) -> None:
        if len(self) <= MAX_BODY:
            super().append(s)


class _Parser(HTTPRequestParser):
    path = ""  # waitress sets no path on a request that it cannot parse

    def parse_header(self, header_plus: bytes) -> None:
        super().parse_header(header_plus)
        if self.body_rcv is not None:
            self.body_rcv.buf = _CappedBuffer(IN_MEMORY_LIMIT)

    def received(self, data: bytes) -> int:
        self.received_at = time.monotonic()
        return super().received(data)


class _Task(WSGITask):
    def get_environment(self) -> Any:
        task: Any = self
        return {**super().get_environment(), RECEIVED_AT: task.request.received_at}


class _JsonError(ErrorTask):
    """Gives waitress's own refusals the same JSON form as ours."""

    def execute(self) -> None:
        task: Any = self
        error = task.request.error
        body = msgspec.json.encode({"error": f"{error.reason}: {error.body!s:.200}"}) + b"\n"
        task.status, task.content_length = f"{error.code} {error.reason}", len(body)
        task.response_headers.append(("Content-Type", "application/json"))
        task.set_close_on_finish()
        task.write(body)


class _Channel(HTTPChannel):
    parser_class = _Parser
    task_class = _Task
    error_task_class = _JsonError

    def __init__(self, server: Any, *arguments: Any, **options: Any) -> None:
        # Close the longest idle connection. At its own limit waitress would stop accepting, and
        # scrapes would wait behind idle clients.
        if len(server.active_channels) >= MAX_CONNECTIONS:
            idle = [other for other in server.active_channels.values() if not other.requests]
            if idle:
                min(idle, key=lambda other: other.last_activity).handle_close()
        super().__init__(server, *arguments, **options)

    def writable(self) -> bool:
        """Not while a request's thread has the buffer: waitress would spin and starve it."""
        return not self.requests and bool(super().writable())


class Queue(NamedTuple):
    """A request waits only for other requests in its queue."""

    name: str
    threads: int = 1  # unless requests block, more would only take turns at the GIL and the model


class _Queues:
    """Stands in for waitress's one dispatcher. A queue's threads start at its first request."""

    def __init__(self, queue_of: Callable[[str], Queue]) -> None:
        self.queue_of = queue_of
        self.queues: dict[Queue, ThreadedTaskDispatcher] = {}
        self.lock = threading.Lock()

    def add_task(self, channel: Any) -> None:
        queue = self.queue_of(channel.requests[0].path)
        with self.lock:
            if queue not in self.queues:
                self.queues[queue] = ThreadedTaskDispatcher()
                self.queues[queue].set_thread_count(queue.threads)
        self.queues[queue].add_task(channel)

    def shutdown(self) -> None:
        for queue in list(self.queues.values()):
            queue.shutdown()


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"an address is PORT or HOST:PORT, not {address!r}")
    return host.strip("[]") or "127.0.0.1", int(port)


def listen(address: str) -> socket.socket:
    host, port = split_address(address)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise ConnectorError(f"cannot listen on {address}: {error.strerror}") from None


class Server:
    """Serves the application in the background."""

    def __init__(
        self, app: WSGIApplication, listener: socket.socket, queue_of: Callable[[str], Queue]
    ) -> None:
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._channels: dict[int, Any] = {}
        queues: Any = _Queues(queue_of)
        server: Any = create_server(
            app,
            map=self._channels,
            _dispatcher=queues,
            sockets=[listener],
            connection_limit=MAX_CONNECTIONS + 16,
            max_request_header_size=2**15,
            outbuf_overflow=IN_MEMORY_LIMIT,
            outbuf_high_watermark=IN_MEMORY_LIMIT,  # so no thread waits for a slow reader
            channel_timeout=15,
            cleanup_interval=5,
            asyncore_use_poll=True,
            log_socket_errors=False,
            ident="stream-perceptron",
        )
        server.channel_class = _Channel
        self._server = server
        self._thread = threading.Thread(target=self._server.run, name="http", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._server.task_dispatcher.shutdown()
        trigger = self._server.trigger
        # Without the lock, waitress's thread could close the trigger before we have pulled it.
        with trigger.lock:
            trigger.thunks.append(lambda: wasyncore.close_all(self._channels))
            trigger.pull_trigger()
        self._thread.join(5)
