"""The routes, and the clients that could get in their way."""

import contextlib
import http.client
import json
import os
import socket
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from river import base, preprocessing

from stream_perceptron import AutoPerceptron, ConnectorError, Monitor, Perceptron
from stream_perceptron._monitor import server
from stream_perceptron.connectors import feed, open_source
from stream_perceptron.connectors._loop import heartbeat
from tests.service.events import learned, plain, write
from tests.support.cli import Service, run
from tests.support.programs import free_port, wait_until

SAMPLES = [(event, event.pop("y")) for event in plain(300)]


def ask(port, path, body=None, method=None, **headers):
    """The status and the body, which is decoded if it is JSON."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=10)) as client:
        client.request(method or ("GET" if body is None else "POST"), path, body, headers)
        response = client.getresponse()
        text = response.read().decode()
    is_json = response.headers["Content-Type"] == "application/json"
    return response.status, json.loads(text) if is_json and text else text


def exchange(port, request):
    with socket.create_connection(("127.0.0.1", port), 10) as client:
        client.sendall(request)
        return client.makefile("rb").read()


@pytest.fixture
def model(monitor):
    feed(model := AutoPerceptron(), SAMPLES, monitor=monitor)
    return model


@pytest.fixture
def port(monitor, model):
    return monitor.serve(0)


def test_an_event_or_a_list_is_answered_as_the_model_would_and_nothing_changes(port, model):
    events, before = [{"a": 2, "b": 70}, {"a": -2, "city": "new"}], learned(model)
    expected = [
        {
            "id": n,
            "prediction": model.predict_one(x),
            "probabilities": model.predict_proba_one(x),
            "model_version": 300,
            "unseen_fields": [],
        }
        for n, x in enumerate(events, 1)
    ]
    assert ask(port, "/predict", json.dumps(events[0])) == (200, expected[0])
    assert ask(port, "/predict", json.dumps(events)) == (200, expected)
    assert ask(port, "/predict", "[]") == (200, [])
    assert learned(model) == before
    assert "stream_perceptron_events_total 300.0" in ask(port, "/metrics")[1]


def test_the_id_is_echoed_and_neither_it_nor_the_label_is_a_feature(monitor, tmp_path):
    path = write(tmp_path / "events.jsonl", [{"key": 1, "a": 1, "y": True}])
    feed(Perceptron(), open_source(path, label="y", id="key"), monitor=monitor)
    _, answer = ask(monitor.serve(0), "/predict", '{"key": 1e200, "y": 1e200, "a": 1}')
    assert answer == {
        "id": 1e200,
        "prediction": True,
        "probabilities": {"true": 1},
        "model_version": 1,
        "unseen_fields": [],
    }


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("/nothing", None, 404, "/predict"),
        ("/predict", None, 405, "POST"),
        ("/metrics", "{}", 405, "GET"),
        ("/predict", "", 400, "JSON object"),
        ("/predict", "{", 400, "JSON object"),
        ("/predict", "[1]", 400, "JSON object"),
        ("/predict", b'{"a": "\xff"}', 400, "JSON object"),
        ("/predict", '{"a":' + "[" * 100_000, 400, "JSON object"),
        ("/predict", '[{}, {"a": 1e200}]', 400, "event 2"),
        ("/predict", json.dumps([{}] * 1001), 413, "1000 events"),
        ("/predict", "{}".ljust(2**20 + 1), 413, "1 MiB"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_request_gets_a_json_error(port, path, body, status, message):
    answered, answer = ask(port, path, body)
    assert answered == status
    assert message in answer["error"]


def test_a_body_of_exactly_the_limit_is_answered(port):
    assert ask(port, "/predict", "{}".rjust(2**20))[0] == 200


@pytest.mark.parametrize("chunked", [False, True])
def test_a_very_large_upload_is_told_why_it_was_refused(port, chunked):
    parts = [b" " * 2**20] * 40
    answer = ask(port, "/predict", iter(parts) if chunked else b"".join(parts))
    assert answer == (413, {"error": "the body is larger than 1 MiB"})


@pytest.mark.parametrize(
    ("header", "status"), [(b"Content-Length: 99999999999", b"413"), (b"no colon", b"400")]
)
def test_what_the_server_library_refuses_is_json_too(port, header, status):
    answer = exchange(port, b"POST /predict HTTP/1.1\r\n" + header + b"\r\n\r\n")
    head, _, body = answer.partition(b"\r\n\r\n")
    assert (head.split()[1], list(json.loads(body))) == (status, ["error"])


@pytest.mark.parametrize("path", [b"/healthz", b"/metrics"])
def test_head_is_answered_without_a_body(port, path):
    head, _, body = exchange(port, b"HEAD " + path + b" HTTP/1.0\r\n\r\n").partition(b"\r\n\r\n")
    assert (head.split()[1], body) == (b"200", b"")


class Stubborn(base.Classifier):
    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        return x["a"] > 0


def test_any_classifier_is_served_and_its_failure_is_a_json_error(monitor):
    monitor.watch(preprocessing.Binarizer() | Stubborn())
    port = monitor.serve(0)
    answer = {"id": 1, "prediction": True, "probabilities": {}, "model_version": 0}
    assert ask(port, "/predict", '{"a": 1}') == (200, answer)
    status, answer = ask(port, "/predict", "{}")
    assert (status, list(answer)) == (500, ["error"])


def test_a_monitor_is_healthy_at_once_and_ready_when_its_loop_has_begun(monitor):
    port = monitor.serve(0)
    assert [ask(port, path)[0] for path in ("/healthz", "/readyz")] == [200, 503]
    monitor.update(True, True)
    assert ask(port, "/readyz") == (200, {"status": "ok"})
    assert ask(port, "/predict", "{}") == (503, {"error": "there is no model yet"})


def test_a_loop_that_has_stood_still_for_long_is_unhealthy(port, monkeypatch):
    assert ask(port, "/healthz")[0] == 200
    monkeypatch.setattr(heartbeat, "STUCK_AFTER", 0)
    assert ask(port, "/healthz") == (503, {"error": "the loop is stuck"})


def test_a_port_can_be_taken_again_at_once_but_not_shared(monitor):
    port = free_port()
    for _ in range(3):
        with Monitor() as brief:
            brief.serve(port)
            assert exchange(port, b"GET /healthz HTTP/1.0\r\n\r\n").startswith(b"HTTP/1.0 200")
            with pytest.raises(ConnectorError, match="cannot listen"):
                monitor.serve(port)
    assert ask(monitor.serve(port), "/healthz")[0] == 200


def test_beyond_loopback_predictions_need_a_token_and_probes_do_not(monitor, model):
    port = monitor.serve("0.0.0.0:0")
    assert ask(port, "/predict", "{}")[0] == 403
    port = monitor.serve("0.0.0.0:0", token="right")
    headers = ["", "Bearer", "Bearer wrong", "Basic right", "Bearer \xe9", "bearer right"]
    statuses = [ask(port, "/predict", "{}", Authorization=header)[0] for header in headers]
    assert statuses == [401] * 5 + [200]
    assert [ask(port, path)[0] for path in ("/metrics", "/healthz", "/readyz")] == [200] * 3


def test_the_command_takes_its_token_from_the_environment_and_never_shows_it(tmp_path):
    token, state = "a-made-up-token", tmp_path / "state"
    environment = os.environ | {"STREAM_PERCEPTRON_TOKEN": token}
    options = ["--label", "y", "--state", state, "--summary", "-"]
    with Service("learn", *options, env=environment) as service:
        service.send(plain(5))
        service.wait_for("events_total", 5)
        refused = service.request("/predict", b"{}", {"Authorization": "Bearer wrong"})
        answered = service.request("/predict", b"{}", {"Authorization": f"Bearer {token}"})
        shown = [refused[1], answered[1], service.request("/metrics")[1]]
        service.stop()
        shown += [service.stdout, service.stderr, run("learn", "--help", env=environment).stdout]
    assert (refused[0], answered[0]) == (401, 200)
    assert token not in "".join(shown) + state.read_text("latin-1")


def test_one_model_answers_a_whole_list_while_learning_goes_on(monitor):
    stop, port, answers = threading.Event(), monitor.serve(0), set()
    endless = (sample for _ in iter(stop.is_set, True) for sample in SAMPLES)
    learner = threading.Thread(
        target=feed, args=(AutoPerceptron(), endless), kwargs={"monitor": monitor}
    )
    learner.start()
    try:
        wait_until(lambda: ask(port, "/readyz")[0] == 200)
        while len(answers) < 5:
            _, batch = ask(port, "/predict", json.dumps([{"a": 0.1, "b": 49}] * 1000))
            distinct = {str(answer["probabilities"]) for answer in batch}
            assert len(distinct) == 1
            answers |= distinct
    finally:
        stop.set()
        learner.join()


@pytest.mark.parametrize(
    "opening",
    [
        b"",
        b"POST /predict HTTP/1.1\r\nContent-Length: 100\r\n\r\n{",
        b"GET /metrics HTTP/1.1\r\n\r\n",
    ],
    ids=["silent", "slow to send", "never reads"],
)
def test_more_stalled_clients_than_connections_hold_up_neither_learning_nor_scrapes(opening):
    with Service("learn", "--label", "y") as service, contextlib.ExitStack() as clients:
        service.wait_for("source_up", 1)
        for _ in range(server.MAX_CONNECTIONS + 60):
            client = socket.create_connection(("127.0.0.1", service.port), 10)
            clients.enter_context(client).sendall(opening)
        service.send(plain(100))
        wait_until(lambda: "events_total 100.0" in ask(service.port, "/metrics")[1])
        assert ask(service.port, "/predict", "{}")[0] == 200
        assert service.stop() == 0


class Held(base.Classifier):
    """Each prediction waits for a permit."""

    def __init__(self):
        self.permits, self.asked = threading.Semaphore(0), 0

    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        self.asked += 1
        assert self.permits.acquire(timeout=30)
        return True


def test_probes_and_scrapes_do_not_queue_behind_predictions(monitor):
    monitor.watch(model := Held())
    port = monitor.serve(0)
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(1) as scraper:
        for _ in range(16):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", port), 10))
            client.sendall(b"POST /predict HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}")
        wait_until(lambda: model.asked)
        assert [ask(port, path)[0] for path in ("/healthz", "/readyz")] == [200, 200]
        # A scrape reads the counters under the model's lock, so it sits out the request in hand.
        scrape = scraper.submit(ask, port, "/metrics")
        while not wait([scrape], timeout=0.3).done:
            model.permits.release()
        assert (scrape.result()[0], model.asked < 8) == (200, True)
        model.permits.release(16)


def test_a_large_request_and_a_large_answer_need_no_temporary_file(monitor, monkeypatch, tmp_path):
    feed(Perceptron(), [({"a": n}, f"class {n}") for n in range(100)], monitor=monitor)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "not there"))
    body = json.dumps([{"a": 1}] * 1000).ljust(2**20)
    status, answers = ask(monitor.serve(0), "/predict", body)
    assert (status, len(answers), len(json.dumps(answers)) > 2**21) == (200, 1000, True)


def test_requests_are_counted_and_timed_by_route(monitor, port):
    for path, body in [("/predict", "{}"), ("/predict", "{}"), ("/predict", "{"), ("/no", None)]:
        ask(port, path, body)

    def value(name, **labels):
        return monitor.registry.get_sample_value(f"stream_perceptron_{name}", labels)

    counts = [value("requests_total", route="/predict", status=s) for s in ("200", "400", "500")]
    assert counts == [2, 1, 0]
    assert value("requests_total", route="other", status="404") == 1
    assert value("request_seconds_count", route="/predict") == 3
    assert 0 < value("request_seconds_sum", route="/predict") < 10
