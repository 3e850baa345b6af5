"""The HTTP routes, as a WSGI application."""

import functools
import hmac
import importlib.resources
import ipaddress
import logging
import re
import time
from collections.abc import Callable, Iterable, Sequence
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlsplit
from wsgiref.types import StartResponse, WSGIEnvironment

import msgspec
from prometheus_client import CollectorRegistry, make_wsgi_app

from stream_perceptron._errors import BadEvent
from stream_perceptron._json import decode_json, split_json_list
from stream_perceptron._predictor import Predictor
from stream_perceptron._text import plain

from . import page
from .inbox import InboxRefusal, LoopWithInbox, with_inbox
from .openapi import describe_routes
from .overview import overview
from .server import MAX_BODY, RECEIVED_AT, Queue
from .status import Watchable
from .watched import Watched

log = logging.getLogger("stream_perceptron")

MAX_EVENTS = 1000
MAX_REVIEW = 500
EXPECTED_BODY = "the body is a JSON object or a list of them"
JSON_LINES = re.compile(rb"\}[ \t\r]*\n\s*\{")  # which no single JSON value holds
# The page may run only its own script, and talk only to this server.
PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
NO_SNIFFING = ("X-Content-Type-Options", "nosniff")

PAGE, SCRAPES, PROBES, PREDICTIONS = map(Queue, ("page", "scrapes", "probes", "predictions"))
# These requests wait for the disk. Those that wait at the same time share one sync.
INBOX = Queue("inbox", threads=32)

Header = tuple[str, str]
Document = dict[str, Any]


class Answer(NamedTuple):
    body: bytes
    headers: Sequence[Header]
    status: int = 200


class Route(NamedTuple):
    method: str
    queue: Queue
    answer: Callable[["Routes", WSGIEnvironment], Answer]
    is_private: bool = False  # the route shows or changes the model or the data


def _json(content: Any, status: int = 200, *headers: Header) -> Answer:
    body = msgspec.json.encode(content, enc_hook=plain) + b"\n"
    json_headers = [
        ("Content-Type", "application/json"),
        ("Cache-Control", "no-store"),
        NO_SNIFFING,
    ]
    return Answer(body, [*json_headers, *headers], status)


class _Refusal(Exception):
    """Ends a request with an error status."""

    def __init__(self, status: int, message: str, *headers: Header) -> None:
        self.answer = _json({"error": message}, status, *headers)


class Routes:
    """The application. `is_local` says that the port is on loopback."""

    def __init__(
        self, watched: Watched, registry: CollectorRegistry, token: str | None, is_local: bool
    ) -> None:
        self.watched, self.token, self.is_local = watched, token, is_local
        self.metrics_app = make_wsgi_app(registry)
        watched.traffic.start_at_zero("/predict", statuses=(200, 400, 500))
        for route in ("/events", "/labels"):
            watched.traffic.start_at_zero(route, statuses=(429, 503))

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
        self.watched.traffic.count(path if path in ROUTES else "other", answer.status, seconds)
        start(f"{answer.status} {HTTPStatus(answer.status).phrase}", list(answer.headers))
        return [] if request["REQUEST_METHOD"] == "HEAD" else [answer.body]

    def dispatch(self, path: str, request: WSGIEnvironment) -> Answer:
        if (route := ROUTES.get(path)) is None:
            raise _Refusal(404, f"the routes are {', '.join(ROUTES)}")
        if request["REQUEST_METHOD"].replace("HEAD", "GET") != route.method:
            raise _Refusal(405, f"use {route.method}", ("Allow", route.method))
        if route.is_private:
            self.authorize(path, route, request)
        return route.answer(self, request)

    def authorize(self, path: str, route: Route, request: WSGIEnvironment) -> None:
        needs_token = f"{path} needs STREAM_PERCEPTRON_TOKEN to be set"
        if self.token:
            scheme, _, token = request.get("HTTP_AUTHORIZATION", "").partition(" ")
            matches = hmac.compare_digest(token.strip().encode("latin-1"), self.token.encode())
            if scheme.lower() != "bearer" or not matches:
                raise _Refusal(401, "a bearer token is needed", ("WWW-Authenticate", "Bearer"))
        elif not self.is_local:
            raise _Refusal(403, f"beyond loopback, {needs_token}")
        elif with_inbox(self.loop()) is not None:
            if _is_from_another_site(request):
                raise _Refusal(403, f"another site's page may not use {path}")
            # Browsers send Origin with every POST, so a program may ask by any host name.
            is_programs_question = route.queue is PREDICTIONS and "HTTP_ORIGIN" not in request
            if not (is_programs_question or _is_direct(request.get("HTTP_HOST", "localhost"))):
                raise _Refusal(403, f"under a host name other than localhost, {needs_token}")

    def loop(self) -> Watchable:
        if (loop := self.watched.loop) is None:
            raise _Refusal(503, "there is no model yet")
        return loop

    def predictor(self) -> Predictor:
        if (predictor := self.loop().predictor()) is None:
            raise _Refusal(503, "there is no model yet")
        return predictor

    # Watching

    def metrics(self, request: WSGIEnvironment) -> Answer:
        headers: list[Header] = []
        scrape = request | {"REQUEST_METHOD": "GET"}
        body = b"".join(self.metrics_app(scrape, lambda _, more: headers.extend(more)))
        return Answer(body, headers)

    def health(self, request: WSGIEnvironment) -> Answer:
        if (loop := self.watched.loop) is not None and not loop.health().alive:
            raise _Refusal(503, "the loop is stuck")
        return _json({"status": "ok"})

    def readiness(self, request: WSGIEnvironment) -> Answer:
        if not self.loop().health().ready:
            raise _Refusal(503, "the source is not reachable")
        return _json({"status": "ok"})

    def readiness_to_predict(self, request: WSGIEnvironment) -> Answer:
        self.predictor()
        return _json({"status": "ok"})

    def status(self, request: WSGIEnvironment) -> Answer:
        return _json(overview(self.watched, self.loop()))

    def openapi(self, request: WSGIEnvironment) -> Answer:
        return _json(describe_routes())

    # Asking

    def predict(self, request: WSGIEnvironment) -> Answer:
        return self.answer_events(Predictor.predict, request)

    def explain(self, request: WSGIEnvironment) -> Answer:
        if not self.predictor().can_explain:
            raise _Refusal(501, "only a Perceptron or an AutoPerceptron can explain itself")
        return self.answer_events(Predictor.explain, request)

    def answer_events(
        self, question: Callable[[Predictor, list[Document]], list[Any]], request: WSGIEnvironment
    ) -> Answer:
        records, is_list = _records(request)
        try:
            events = [decode_json(record) for record in records]
        except BadEvent as error:
            raise _Refusal(400, f"{EXPECTED_BODY}: {error}") from None
        try:
            answers = question(self.predictor(), events)
        except BadEvent as error:
            raise _Refusal(400, str(error)) from None
        return _json(answers if is_list else answers[0])

    # Teaching

    def events(self, request: WSGIEnvironment) -> Answer:
        return _post(self.loop_with_inbox().inbox.post_events, request)

    def labels(self, request: WSGIEnvironment) -> Answer:
        return _post(self.loop_with_inbox().inbox.post_labels, request)

    def review(self, request: WSGIEnvironment) -> Answer:
        loop = self.loop_with_inbox()
        limit = parse_qs(request["QUERY_STRING"]).get("limit", [str(MAX_REVIEW)])[0]
        if limit not in map(str, range(1, MAX_REVIEW + 1)):
            raise _Refusal(400, f"limit is a whole number from 1 to {MAX_REVIEW}")
        return _json(self.predictor().least_sure(loop.review(MAX_REVIEW), int(limit)))

    def loop_with_inbox(self) -> LoopWithInbox:
        if (loop := with_inbox(self.loop())) is None:
            raise _Refusal(404, "only `learn --inbox` has this route")
        return loop


def _is_from_another_site(request: WSGIEnvironment) -> bool:
    """A browser sets these two headers itself, and no form or script can change them."""
    if request.get("HTTP_SEC_FETCH_SITE", "none") not in ("none", "same-origin"):
        return True
    own_origin = f"http://{request.get('HTTP_HOST')}"
    return bool(request.get("HTTP_ORIGIN", own_origin) != own_origin)


@functools.lru_cache(maxsize=16)
def _is_direct(host_header: str) -> bool:
    """Only "localhost" or an IP address is. Another name may be a site's, pointed at 127.0.0.1."""
    try:
        host = urlsplit(f"//{host_header}").hostname
        if host != "localhost":
            ipaddress.ip_address(host or "")
    except ValueError:
        return False
    return True


def _records(request: WSGIEnvironment) -> tuple[list[bytes], bool]:
    """The body's items, not yet decoded, and whether they came as a list."""
    body = request["wsgi.input"].read(MAX_BODY + 1)
    if len(body) > MAX_BODY:
        raise _Refusal(413, "the body is larger than 1 MiB")
    if not body.strip():
        raise _Refusal(400, f"{EXPECTED_BODY}, and this one is empty")
    try:
        items = split_json_list(body)
    except BadEvent as error:
        raise _Refusal(400, f"{EXPECTED_BODY}: {error}") from None
    if items is None and JSON_LINES.search(body):
        raise _Refusal(400, "send several objects as one JSON list, not one on each line")
    if items is None:
        return [body], False
    if len(items) > MAX_EVENTS:
        raise _Refusal(413, f"the list has more than {MAX_EVENTS} events")
    return items, True


def _post(
    take: Callable[[list[bytes]], list[Document | BadEvent]], request: WSGIEnvironment
) -> Answer:
    """In a list, a bad item is answered with its error and the others are taken."""
    records, is_list = _records(request)
    try:
        results = take(records) if records else []
    except InboxRefusal as refusal:
        status = 429 if refusal.is_busy else 503
        raise _Refusal(status, str(refusal), ("Retry-After", "1")) from None
    answers = [{"error": str(one)} if isinstance(one, BadEvent) else one for one in results]
    if is_list:
        return _json(answers)
    return _json(answers[0], 400 if isinstance(results[0], BadEvent) else 200)


def _static(name: str, kind: str) -> Route:
    headers = [
        ("Content-Type", f"{kind}; charset=utf-8"),
        ("Content-Security-Policy", PAGE_POLICY),
        NO_SNIFFING,
    ]
    file = importlib.resources.files(page) / name
    return Route("GET", PAGE, lambda *_: Answer(file.read_bytes(), headers))


ROUTES = {
    "/": _static("index.html", "text/html"),
    "/page.css": _static("page.css", "text/css"),
    **{f"/{name}": _static(name, "text/javascript") for name in page.SCRIPTS},
    "/status": Route("GET", PAGE, Routes.status, is_private=True),
    "/openapi.json": Route("GET", PAGE, Routes.openapi),
    "/metrics": Route("GET", SCRAPES, Routes.metrics),
    "/healthz": Route("GET", PROBES, Routes.health),
    "/readyz": Route("GET", PROBES, Routes.readiness),
    "/readyz/predict": Route("GET", PROBES, Routes.readiness_to_predict),
    "/predict": Route("POST", PREDICTIONS, Routes.predict, is_private=True),
    "/explain": Route("POST", PREDICTIONS, Routes.explain, is_private=True),
    "/events": Route("POST", INBOX, Routes.events, is_private=True),
    "/labels": Route("POST", INBOX, Routes.labels, is_private=True),
    "/review": Route("GET", PAGE, Routes.review, is_private=True),
}


def queue_of(path: str) -> Queue:
    # waitress drops extra leading slashes before the application sees a path.
    route = ROUTES.get("/" + path.lstrip("/"))
    return PROBES if route is None else route.queue
