"""The HTTP routes, served by waitress, which buffers slow clients away from its workers."""

import hmac
import ipaddress
import socket
import threading
from collections.abc import Iterable
from http import HTTPStatus
from typing import TYPE_CHECKING, Any
from wsgiref.types import StartResponse, WSGIEnvironment

import msgspec
from prometheus_client import make_wsgi_app
from waitress import wasyncore

from stream_perceptron._errors import BadEvent, ConnectorError
from stream_perceptron._text import plain

from .connections import MAX_BODY, waitress_for
from .watched import NO_MODEL

if TYPE_CHECKING:
    from .monitor import Monitor

MAX_EVENTS = 1000
ROUTES = {"/metrics": "GET", "/healthz": "GET", "/readyz": "GET", "/predict": "POST"}


class _Refusal(Exception):
    def __init__(self, status: int, message: str, *headers: tuple[str, str]) -> None:
        self.status, self.message, self.headers = status, message, headers


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"an address is PORT or HOST:PORT, not {address!r}")
    return host.strip("[]") or "127.0.0.1", int(port)


class Server:
    def __init__(self, monitor: "Monitor", address: str, token: str | None) -> None:
        host, port = split_address(address)
        self.monitor, self.token = monitor, token
        self.metrics = make_wsgi_app(monitor.registry)
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, port), family=family)
        except OSError as error:
            raise ConnectorError(f"cannot listen on {address}: {error.strerror}") from None
        bound = listener.getsockname()[0]
        self.port: int = listener.getsockname()[1]
        self.is_local = ipaddress.ip_address(bound).is_loopback
        self.channels: dict[int, Any] = {}
        self.server = waitress_for(self.respond, listener, self.channels)
        self.thread = threading.Thread(target=self.server.run, name="http", daemon=True)
        self.thread.start()

    def close(self) -> None:
        self.server.task_dispatcher.shutdown()
        self.server.trigger.pull_trigger(lambda: wasyncore.close_all(self.channels))
        self.thread.join(5)

    def respond(self, request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        body = self.route(request, start)
        return [] if request["REQUEST_METHOD"] == "HEAD" else body

    def route(self, request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        path, method = request["PATH_INFO"], request["REQUEST_METHOD"].replace("HEAD", "GET")
        status, headers = 200, [("Content-Type", "application/json")]
        watched = self.monitor._watched
        try:
            if path not in ROUTES:
                raise _Refusal(404, f"the routes are {', '.join(ROUTES)}")
            if method != ROUTES[path]:
                raise _Refusal(405, f"use {ROUTES[path]}", ("Allow", ROUTES[path]))
            if path == "/metrics":
                body: Iterable[bytes] = self.metrics(request | {"REQUEST_METHOD": "GET"}, start)
                return body
            if path == "/healthz" and not watched.alive():
                raise _Refusal(503, "the loop is stuck")
            if path == "/readyz" and watched is self.monitor._nothing:
                raise _Refusal(503, "there is no model yet")
            if path == "/readyz" and not watched.ready():
                raise _Refusal(503, "the source is not reachable")
            answer = self.predict(request) if path == "/predict" else {"status": "ok"}
        except _Refusal as refusal:
            status, answer = refusal.status, {"error": refusal.message}
            headers += refusal.headers
        start(f"{status} {HTTPStatus(status).phrase}", headers)
        return [msgspec.json.encode(answer, enc_hook=plain) + b"\n"]

    def predict(self, request: WSGIEnvironment) -> Any:
        self.authorize(request.get("HTTP_AUTHORIZATION", ""))
        body = request["wsgi.input"].read(MAX_BODY + 1)
        if len(body) > MAX_BODY:
            raise _Refusal(413, "the body is larger than 1 MiB")
        try:
            given = msgspec.json.decode(body, type=dict[str, Any] | list[dict[str, Any]])
        except (ValueError, RecursionError) as error:
            raise _Refusal(400, f"the body is a JSON object or a list of them: {error}") from None
        events: list[dict[Any, Any]] = given if isinstance(given, list) else [given]
        if len(events) > MAX_EVENTS:
            raise _Refusal(413, f"the list has more than {MAX_EVENTS} events")
        watched = self.monitor._watched
        if watched.model is NO_MODEL:
            raise _Refusal(503, "there is no model yet")
        trainer, answers = watched.trainer, []
        # One lock for the whole list, so that one model answers all of it.
        with watched.lock:
            for number, event in enumerate(events, 1):
                answer = {"id": event.pop(trainer.id_field, number)}
                for field in (trainer.label_field, trainer.weight_field, trainer.time_field):
                    event.pop(field, None)
                try:
                    answer["prediction"], answer["probabilities"] = trainer.ask(event)
                except BadEvent as error:
                    raise _Refusal(400, f"event {number}: {error}") from None
                answers.append(answer)
        return answers if isinstance(given, list) else answers[0]

    def authorize(self, header: str) -> None:
        if self.token:
            scheme, _, given = header.partition(" ")
            matches = hmac.compare_digest(given.strip().encode("latin-1"), self.token.encode())
            if scheme.lower() != "bearer" or not matches:
                raise _Refusal(401, "a bearer token is needed", ("WWW-Authenticate", "Bearer"))
        elif not self.is_local:
            raise _Refusal(403, "beyond loopback, /predict needs STREAM_PERCEPTRON_TOKEN to be set")
