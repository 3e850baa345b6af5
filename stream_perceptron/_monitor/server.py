"""Opens the port, and serves the routes on it."""

import ipaddress
import socket
from collections.abc import Callable
from wsgiref.types import WSGIApplication

from stream_perceptron._errors import ConnectorError

from .connections import Connections
from .routes import queue_of


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"an address is PORT or HOST:PORT, not {address!r}")
    return host.strip("[]") or "127.0.0.1", int(port)


class Server:
    def __init__(self, address: str, new_app: Callable[[bool], WSGIApplication]) -> None:
        """`new_app` is told whether only this machine can connect."""
        host, port = split_address(address)
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, port), family=family)
        except OSError as error:
            raise ConnectorError(f"cannot listen on {address}: {error.strerror}") from None
        bound = listener.getsockname()[0]
        self.port: int = listener.getsockname()[1]
        app = new_app(ipaddress.ip_address(bound).is_loopback)
        self._connections = Connections(app, listener, queue_of)

    def close(self) -> None:
        self._connections.close()
