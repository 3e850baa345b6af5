"""Sets up waitress so that no client, however large, slow or idle, can crowd out another.

waitress has no setting for most of this. This is the only module that reaches past its documented
interface, and the reason for its upper version bound.
"""

import logging
import socket
import threading
import time
from collections.abc import Callable
from typing import Any
from wsgiref.types import WSGIApplication

import msgspec
from waitress import wasyncore
from waitress.buffers import OverflowableBuffer
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import create_server
from waitress.task import ErrorTask, ThreadedTaskDispatcher, WSGITask

MAX_BODY = 2**20
MOST_CONNECTIONS = 256
NEVER = 2**30  # as the size at which a buffer moves to a file, which a read-only container lacks
RECEIVED_AT = "stream_perceptron.received_at"  # in a request, by the monotonic clock


class _CappedBuffer(OverflowableBuffer):
    """Drops what is far past the limit. Hanging up instead would hide the refusal."""

    def append(self, s: bytes) -> None:
        if len(self) <= MAX_BODY:
            super().append(s)


class _Parser(HTTPRequestParser):
    path = ""  # of a request too broken to have one

    def parse_header(self, header_plus: bytes) -> None:
        super().parse_header(header_plus)
        if self.body_rcv is not None:
            self.body_rcv.buf = _CappedBuffer(NEVER)

    def received(self, data: bytes) -> int:
        self.received_at = time.monotonic()
        return super().received(data)


class _Task(WSGITask):
    def get_environment(self) -> Any:
        task: Any = self
        return {**super().get_environment(), RECEIVED_AT: task.request.received_at}


class _JsonError(ErrorTask):
    """For what waitress refuses by itself."""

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
        # At its own limit waitress stops accepting, and scrapes would queue behind idle clients.
        if len(server.active_channels) >= MOST_CONNECTIONS:
            unserved = [other for other in server.active_channels.values() if not other.requests]
            if unserved:
                min(unserved, key=lambda other: other.last_activity).handle_close()
        super().__init__(server, *arguments, **options)


class _Queues:
    """A thread for each queue. More would only take turns at the interpreter and the model."""

    def __init__(self, queue_of: Callable[[str], str]) -> None:
        self.queue_of = queue_of
        self.queues: dict[str, ThreadedTaskDispatcher] = {}
        self.lock = threading.Lock()

    def add_task(self, channel: Any) -> None:
        name = self.queue_of(channel.requests[0].path)
        with self.lock:
            if name not in self.queues:
                self.queues[name] = ThreadedTaskDispatcher()
                self.queues[name].set_thread_count(1)
        self.queues[name].add_task(channel)

    def shutdown(self) -> None:
        for queue in list(self.queues.values()):
            queue.shutdown()


class Connections:
    """Serves in the background. A request waits only for those whose path has the same queue."""

    def __init__(
        self, app: WSGIApplication, listener: socket.socket, queue_of: Callable[[str], str]
    ) -> None:
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._channels: dict[int, Any] = {}
        queues: Any = _Queues(queue_of)
        server: Any = create_server(
            app,
            map=self._channels,
            _dispatcher=queues,
            sockets=[listener],
            connection_limit=MOST_CONNECTIONS + 16,
            max_request_header_size=2**15,
            outbuf_overflow=NEVER,
            outbuf_high_watermark=NEVER,  # past it, a thread waits for the client to read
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
        with trigger.lock:  # or the loop, woken by something else, closes the trigger under us
            trigger.thunks.append(lambda: wasyncore.close_all(self._channels))
            trigger.pull_trigger()
        self._thread.join(5)
