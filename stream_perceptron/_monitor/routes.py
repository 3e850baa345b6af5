"""The HTTP routes, as a WSGI application."""

import hmac
from collections.abc import Iterable
from http import HTTPStatus
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

import msgspec
from prometheus_client import CollectorRegistry, make_wsgi_app

from stream_perceptron._errors import BadEvent
from stream_perceptron._text import plain

from .connections import MAX_BODY
from .watched import Watched

MAX_EVENTS = 1000
ROUTES = {"/metrics": "GET", "/healthz": "GET", "/readyz": "GET", "/predict": "POST"}


class _Refusal(Exception):
    def __init__(self, status: int, message: str, *headers: tuple[str, str]) -> None:
        self.status, self.message, self.headers = status, message, headers


class Routes:
    def __init__(
        self, watched: Watched, registry: CollectorRegistry, token: str | None, is_local: bool
    ) -> None:
        self.watched, self.token, self.is_local = watched, token, is_local
        self.metrics = make_wsgi_app(registry)

    def __call__(self, request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        body = self.route(request, start)
        return [] if request["REQUEST_METHOD"] == "HEAD" else body

    def route(self, request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        path, method = request["PATH_INFO"], request["REQUEST_METHOD"].replace("HEAD", "GET")
        status, headers = 200, [("Content-Type", "application/json")]
        loop = self.watched.loop
        try:
            if path not in ROUTES:
                raise _Refusal(404, f"the routes are {', '.join(ROUTES)}")
            if method != ROUTES[path]:
                raise _Refusal(405, f"use {ROUTES[path]}", ("Allow", ROUTES[path]))
            if path == "/metrics":
                body: Iterable[bytes] = self.metrics(request | {"REQUEST_METHOD": "GET"}, start)
                return body
            if path == "/healthz" and loop is not None and not loop.health().alive:
                raise _Refusal(503, "the loop is stuck")
            if path == "/readyz" and loop is None:
                raise _Refusal(503, "there is no model yet")
            if path == "/readyz" and loop is not None and not loop.health().ready:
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
        predictor = None if self.watched.loop is None else self.watched.loop.predictor()
        if predictor is None:
            raise _Refusal(503, "there is no model yet")
        try:
            answers = predictor.predict(events)
        except BadEvent as error:
            raise _Refusal(400, str(error)) from None
        return answers if isinstance(given, list) else answers[0]

    def authorize(self, header: str) -> None:
        if self.token:
            scheme, _, given = header.partition(" ")
            matches = hmac.compare_digest(given.strip().encode("latin-1"), self.token.encode())
            if scheme.lower() != "bearer" or not matches:
                raise _Refusal(401, "a bearer token is needed", ("WWW-Authenticate", "Bearer"))
        elif not self.is_local:
            raise _Refusal(403, "beyond loopback, /predict needs STREAM_PERCEPTRON_TOKEN to be set")
