"""Sets up waitress so that no client, however large, slow or idle, can crowd out another."""

import logging
import socket
from typing import Any
from wsgiref.types import WSGIApplication

import msgspec
from waitress.buffers import OverflowableBuffer
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import create_server
from waitress.task import ErrorTask

MAX_BODY = 2**20
MOST_CONNECTIONS = 256  # with a spill file each, half of the usual limit on open files


class _CappedBuffer(OverflowableBuffer):
    """Drops what is far past the limit. Hanging up instead would hide the refusal."""

    def append(self, s: bytes) -> None:
        if len(self) <= MAX_BODY:
            super().append(s)


class _Parser(HTTPRequestParser):
    def parse_header(self, header_plus: bytes) -> None:
        super().parse_header(header_plus)
        if self.body_rcv is not None:
            self.body_rcv.buf = _CappedBuffer(self.adj.inbuf_overflow)


class _JsonError(ErrorTask):
    """For what waitress refuses by itself, and for a classifier that raises."""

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
    error_task_class = _JsonError

    def __init__(self, server: Any, *arguments: Any, **options: Any) -> None:
        # At its own limit waitress stops accepting, and scrapes would queue behind idle clients.
        if len(server.active_channels) >= MOST_CONNECTIONS:
            unserved = [other for other in server.active_channels.values() if not other.requests]
            if unserved:
                min(unserved, key=lambda other: other.last_activity).handle_close()
        super().__init__(server, *arguments, **options)


def waitress_for(app: WSGIApplication, listener: socket.socket, channels: dict[int, Any]) -> Any:
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server: Any = create_server(
        app,
        map=channels,
        sockets=[listener],
        connection_limit=MOST_CONNECTIONS + 16,
        max_request_header_size=2**15,
        inbuf_overflow=2**16,
        outbuf_high_watermark=2**30,  # past it, a worker waits for the client to read
        channel_timeout=15,
        cleanup_interval=5,
        asyncore_use_poll=True,
        log_socket_errors=False,
        ident="stream-perceptron",
    )
    server.channel_class = _Channel
    return server
