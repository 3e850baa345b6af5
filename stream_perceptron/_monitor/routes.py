"""The HTTP routes, as a WSGI application."""

import hmac
import importlib.resources
import logging
import time
from collections.abc import Callable, Iterable, Sequence
from http import HTTPStatus
from typing import Any, NamedTuple
from wsgiref.types import StartResponse, WSGIEnvironment

import msgspec
from prometheus_client import CollectorRegistry, make_wsgi_app

from stream_perceptron._errors import BadEvent
from stream_perceptron._json import decode_json, split_json_list
from stream_perceptron._predictor import Predictor
from stream_perceptron._text import plain

from . import page
from .overview import overview
from .server import MAX_BODY, RECEIVED_AT
from .status import Watchable, Watched
from .traffic import Traffic

log = logging.getLogger("stream_perceptron")

MAX_EVENTS = 1000
EXPECTED_BODY = "the body is a JSON object or a list of them"
# The page may run only its own script, and talk only to this server.
PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

Header = tuple[str, str]
Document = dict[str, Any]


class Answer(NamedTuple):
    body: bytes
    headers: Sequence[Header]
    status: int = 200


class Route(NamedTuple):
    method: str
    queue: str  # a request waits only for others in its queue
    answer: Callable[["Routes", WSGIEnvironment], Answer]
    is_private: bool = False  # the route shows the model or the data, and so needs the token


def _json(content: Any, status: int = 200, *headers: Header) -> Answer:
    body = msgspec.json.encode(content, enc_hook=plain) + b"\n"
    return Answer(body, [("Content-Type", "application/json"), *headers], status)


class _Refusal(Exception):
    def __init__(self, status: int, message: str, *headers: Header) -> None:
        self.answer = _json({"error": message}, status, *headers)


class Routes:
    def __init__(
        self,
        watched: Watched,
        registry: CollectorRegistry,
        traffic: Traffic,
        token: str | None,
        is_local: bool,
    ) -> None:
        self.watched, self.traffic, self.token, self.is_local = watched, traffic, token, is_local
        self.metrics_app = make_wsgi_app(registry)
        traffic.expect("/predict", 200, 400, 500)

    def __call__(self, request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        path = request["PATH_INFO"]
        try:
            answer = self.dispatch(path, request)
        except _Refusal as refusal:
            answer = refusal.answer
        except Exception as error:  # a user's own classifier may raise anything
            log.exception("%s failed: %r", path, error)
            answer = _json({"error": "the request failed, and the log says why"}, 500)
        seconds = time.monotonic() - request[RECEIVED_AT]
        self.traffic.count(path if path in ROUTES else "other", answer.status, seconds)
        start(f"{answer.status} {HTTPStatus(answer.status).phrase}", list(answer.headers))
        return [] if request["REQUEST_METHOD"] == "HEAD" else [answer.body]

    def dispatch(self, path: str, request: WSGIEnvironment) -> Answer:
        if (route := ROUTES.get(path)) is None:
            raise _Refusal(404, f"the routes are {', '.join(ROUTES)}")
        if request["REQUEST_METHOD"].replace("HEAD", "GET") != route.method:
            raise _Refusal(405, f"use {route.method}", ("Allow", route.method))
        if route.is_private:
            self.authorize(path, request.get("HTTP_AUTHORIZATION", ""))
        return route.answer(self, request)

    def authorize(self, path: str, header: str) -> None:
        if self.token:
            scheme, _, given = header.partition(" ")
            matches = hmac.compare_digest(given.strip().encode("latin-1"), self.token.encode())
            if scheme.lower() != "bearer" or not matches:
                raise _Refusal(401, "a bearer token is needed", ("WWW-Authenticate", "Bearer"))
        elif not self.is_local:
            raise _Refusal(403, f"beyond loopback, {path} needs STREAM_PERCEPTRON_TOKEN to be set")

    def metrics(self, request: WSGIEnvironment) -> Answer:
        headers: list[Header] = []
        scrape = request | {"REQUEST_METHOD": "GET"}
        body = b"".join(self.metrics_app(scrape, lambda _, given: headers.extend(given)))
        return Answer(body, headers)

    def health(self, request: WSGIEnvironment) -> Answer:
        if (loop := self.watched.loop) is not None and not loop.health().alive:
            raise _Refusal(503, "the loop is stuck")
        return _json({"status": "ok"})

    def readiness(self, request: WSGIEnvironment) -> Answer:
        if not self.loop().health().ready:
            raise _Refusal(503, "the source is not reachable")
        return _json({"status": "ok"})

    def predict(self, request: WSGIEnvironment) -> Answer:
        return self.answer_events(Predictor.predict, request)

    def explain(self, request: WSGIEnvironment) -> Answer:
        if (predictor := self.loop().predictor()) is not None and not predictor.can_explain:
            raise _Refusal(501, "only a Perceptron or an AutoPerceptron can explain itself")
        return self.answer_events(Predictor.explain, request)

    def status(self, request: WSGIEnvironment) -> Answer:
        return _json(overview(self.loop()), 200, ("Cache-Control", "no-store"))

    def answer_events(
        self, question: Callable[[Predictor, list[Document]], list[Any]], request: WSGIEnvironment
    ) -> Answer:
        records, is_list = _records(request)
        try:
            events = [decode_json(record) for record in records]
        except BadEvent as error:
            raise _Refusal(400, f"{EXPECTED_BODY}: {error}") from None
        if (predictor := self.loop().predictor()) is None:
            raise _Refusal(503, "there is no model yet")
        try:
            answers = question(predictor, events)
        except BadEvent as error:
            raise _Refusal(400, str(error)) from None
        return _json(answers if is_list else answers[0])

    def loop(self) -> Watchable:
        if (loop := self.watched.loop) is None:
            raise _Refusal(503, "there is no model yet")
        return loop


def _records(request: WSGIEnvironment) -> tuple[list[bytes], bool]:
    """The body's items, not yet decoded, and whether they came as a list."""
    body = request["wsgi.input"].read(MAX_BODY + 1)
    if len(body) > MAX_BODY:
        raise _Refusal(413, "the body is larger than 1 MiB")
    try:
        items = split_json_list(body)
    except BadEvent as error:
        raise _Refusal(400, f"{EXPECTED_BODY}: {error}") from None
    if items is None:
        return [body], False
    if len(items) > MAX_EVENTS:
        raise _Refusal(413, f"the list has more than {MAX_EVENTS} events")
    return items, True


def _static(name: str, kind: str) -> Route:
    headers = [
        ("Content-Type", f"{kind}; charset=utf-8"),
        ("Content-Security-Policy", PAGE_POLICY),
        ("X-Content-Type-Options", "nosniff"),
    ]
    file = importlib.resources.files(page) / name
    return Route("GET", "page", lambda *_: Answer(file.read_bytes(), headers))


ROUTES = {
    "/": _static("index.html", "text/html"),
    "/page.css": _static("page.css", "text/css"),
    "/page.js": _static("page.js", "text/javascript"),
    "/chart.js": _static("chart.js", "text/javascript"),
    "/status": Route("GET", "page", Routes.status, is_private=True),
    "/metrics": Route("GET", "scrapes", Routes.metrics),
    "/healthz": Route("GET", "probes", Routes.health),
    "/readyz": Route("GET", "probes", Routes.readiness),
    "/predict": Route("POST", "predictions", Routes.predict, is_private=True),
    "/explain": Route("POST", "predictions", Routes.explain, is_private=True),
}


def queue_of(path: str) -> str:
    # waitress drops extra leading slashes before the application sees a path.
    route = ROUTES.get("/" + path.lstrip("/"))
    return "probes" if route is None else route.queue
