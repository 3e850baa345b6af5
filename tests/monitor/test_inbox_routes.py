"""The routes of `learn --inbox`, who may use them, and the document that describes every route."""

import http.client
import json
from contextlib import closing
from types import SimpleNamespace

import jsonschema
import pytest

from stream_perceptron import Perceptron
from stream_perceptron._monitor.inbox import InboxRefusal
from stream_perceptron._monitor.monitor import watched_by
from stream_perceptron._monitor.routes import ROUTES
from stream_perceptron.connectors import feed
from tests.monitor.streams import tickets
from tests.monitor.test_http import ask
from tests.support.cli import Service


def inbox(folder, *options, **more):
    arguments = ["--inbox", "--rule", "auto", "--text", "body", "--state", folder / "state"]
    return Service("learn", *arguments, *options, **more)


def post(trainer, path, content):
    status, answer = ask(trainer.port, path, json.dumps(content))
    assert status == 200, answer
    return answer


def teach(trainer, count):
    made = tickets(count)
    answers = post(trainer, "/events", [{"body": ticket["body"]} for ticket in made])
    labels = [{"id": a["id"], "label": t["team"]} for a, t in zip(answers, made, strict=True)]
    assert {answer["outcome"] for answer in post(trainer, "/labels", labels)} == {"joined"}


@pytest.fixture(scope="module")
def trainer(tmp_path_factory):
    with inbox(tmp_path_factory.mktemp("inbox"), "--min-confidence", "0.8") as trainer:
        trainer.wait_for("source_up", 1)
        teach(trainer, 300)
        yield trainer


def test_an_event_is_answered_as_predict_would_and_a_retry_counts_once(trainer):
    event, before = (
        {"id": "once", "body": "refund my invoice", "x": 1},
        trainer.metric("events_total"),
    )
    asked = post(trainer, "/predict", event)
    assert (asked["prediction"], asked["unseen_fields"]) == ("billing", ["x"])
    assert post(trainer, "/events", event) == post(trainer, "/events", event) == asked
    assert trainer.metric("events_total") == before + 1


def test_a_label_is_joined_and_a_second_one_corrects_it(trainer):
    post(trainer, "/events", {"id": 7, "body": "late parcel"})
    labels = [{"id": 7, "label": team} for team in ("login", "shipping", "shipping")]
    answers = post(trainer, "/labels", [*labels, {"id": "early", "label": "login"}])
    assert [a["outcome"] for a in answers] == ["joined", "corrected", "duplicate", "waiting"]


def test_each_bad_item_gets_its_own_error_and_the_rest_go_in(trainer):
    body = r'[{"id": "a", "n": NaN}, 7, {"n": Infinity}, {"id": []}, {"id": "b", "body": "\ud83d"}]'
    status, answers = ask(trainer.port, "/events", body)
    assert (status, ["error" in answer for answer in answers]) == (200, [0, 1, 1, 1, 0])
    labels = [
        {"id": "a"},
        {"label": "login"},
        {"id": "a", "label": []},
        {"id": "b", "label": "login"},
    ]
    *bad, good = post(trainer, "/labels", labels)
    assert ([list(answer) for answer in bad], good) == (
        [["error"]] * 3,
        {"id": "b", "outcome": "joined"},
    )
    assert post(trainer, "/labels", {"id": "a", "label": "login"})["outcome"] == "joined"


def test_json_lines_are_refused_with_the_way_to_send_several(trainer):
    for path in ("/events", "/labels", "/predict"):
        status, answer = ask(trainer.port, path, '{"id": 1}\r\n{"id": 2}\r\n')
        assert (status, "not one on each line" in answer["error"]) == (400, True)
    assert ask(trainer.port, "/predict", '{\n"a": [\n{"b": 1}\n,\n{"b": 2}\n]\n}')[0] == 200


def test_review_gives_the_least_sure_first_and_only_what_has_no_label(trainer):
    sure, unsure = "password reset locked account", "password refund"
    post(trainer, "/events", [{"id": "sure", "body": sure}, {"id": "unsure", "body": unsure}])

    def waiting():
        return {
            one["id"]: one for one in ask(trainer.port, "/review")[1] if "sure" in str(one["id"])
        }

    first, second = waiting().values()
    assert (first["id"], first["event"]) == ("unsure", {"body": unsure})
    asked = post(trainer, "/predict", {"id": "unsure", "body": unsure})
    assert asked.items() <= first.items()
    assert (second["prediction"], second["reasons"]["login"][0] in sure) == ("login", True)
    post(trainer, "/labels", {"id": "unsure", "label": "billing"})
    assert list(waiting()) == ["sure"]


def test_a_backlog_that_came_before_the_first_label_raises_no_notice(tmp_path):
    with inbox(tmp_path) as trainer:
        trainer.wait_for("source_up", 1)
        teach(trainer, 600)
        status = ask(trainer.port, "/status")[1]
    assert (status["recent"]["error_rate"], status["notices"]) == (1, [])


def test_with_ask_review_gives_the_events_that_were_picked(tmp_path):
    with inbox(tmp_path, "--ask", "0.2", "--entity", "user") as trainer:
        trainer.wait_for("source_up", 1)
        answers = post(trainer, "/events", [{"body": t["body"], "user": 1} for t in tickets(300)])
        picked = {answer["id"] for answer in answers if answer.get("ask")}
        assert 0 < len(picked) < 300
        to_review = ask(trainer.port, "/review")[1]
    assert {one["id"] for one in to_review} == picked
    # The features from the user's past were never sent, so the answers do not name them.
    assert (list(to_review[0]["event"]), to_review[0]["unseen_fields"]) == (["body"], ["body"])


TEACHING = [("/events", "{}"), ("/labels", "[]"), ("/review", None)]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "other.test"},
        {"Host": "localhost.other.test"},
        {"Host": "127.0.0.1.other.test", "X-Forwarded-Host": "localhost"},
        {"Host": "[broken"},
    ],
    ids=str,
)
def test_on_loopback_a_request_from_another_site_is_refused(trainer, headers):
    before = trainer.metric("events_total")
    for request in [*TEACHING, ("/status", None)]:
        assert ask(trainer.port, *request, **headers)[0] == 403
    assert trainer.metric("events_total") == before


@pytest.mark.parametrize("host", ["localhost:8000", "LOCALHOST", "127.0.0.1:8000", "[::1]:8000"])
def test_the_page_may_come_through_a_tunnel(trainer, host):
    assert ask(trainer.port, "/labels", "[]", Host=host, Origin=f"http://{host}") == (200, [])


def test_a_program_may_still_ask_and_scrape_under_any_name(trainer):
    for request in [("/predict", "{}"), ("/metrics", None), ("/readyz", None)]:
        assert ask(trainer.port, *request, Host="model.test")[0] == 200
    page = {"Host": "other.test", "Origin": "http://other.test"}
    assert ask(trainer.port, "/explain", "{}", **page)[0] == 403


def with_a_stand_in_inbox(monitor, post):
    feed(Perceptron(), [({"a": 1}, True)], monitor=monitor)
    loop = watched_by(monitor).loop
    parts = {name: getattr(loop, name) for name in ("status", "health", "predictor")}
    stand_in = SimpleNamespace(post_events=post, post_labels=post)
    watched_by(monitor).switch_to(SimpleNamespace(**parts, inbox=stand_in, review=lambda _: []))


def test_beyond_loopback_teaching_needs_the_token_and_then_any_name_will_do(monitor):
    with_a_stand_in_inbox(monitor, lambda records: [{}] * len(records))

    def statuses(port, **headers):
        return {ask(port, *request, **headers)[0] for request in TEACHING}

    assert statuses(monitor.serve("0.0.0.0:0")) == {403}
    for address in ("0.0.0.0:0", "127.0.0.1:0"):
        port = monitor.serve(address, token="right")
        assert statuses(port) == statuses(port, Authorization="Bearer wrong") == {401}
        assert statuses(port, Authorization="Bearer right", Host="model.test") == {200}


def closed(schema):
    """The schema, refusing any key that it does not name."""
    if isinstance(schema, list):
        return [closed(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    more = {"additionalProperties": False} if "properties" in schema else {}
    return {key: closed(part) for key, part in schema.items()} | more


def as_described(port, target, body=None, **headers):
    """The status of the answer, once the answer has been held to /openapi.json."""
    document = closed(ask(port, "/openapi.json")[1])
    method = "GET" if body is None else "POST"
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as client:
        client.request(method, target, body, headers)
        response = client.getresponse()
        text, media_type = response.read().decode(), response.headers.get_content_type()
    operation = document["paths"][target.partition("?")[0]][method.lower()]
    schema = operation["responses"][str(response.status)]["content"][media_type]["schema"]
    answer = json.loads(text) if media_type == "application/json" else text
    jsonschema.validate(answer, schema | {"components": document["components"]})
    return response.status


def test_openapi_describes_every_route_and_its_answers(trainer):
    port, paths = trainer.port, ask(trainer.port, "/openapi.json")[1]["paths"]
    described = {path: [method.upper() for method in of_path] for path, of_path in paths.items()}
    assert described == {path: [route.method] for path, route in ROUTES.items()}
    item = '{"id": "described", "body": "hello"}'
    for path, route in ROUTES.items():
        (operation,) = paths[path].values()
        assert ("security" in operation) == route.is_private
        if route.method == "POST":
            good = '{"id": "described", "label": "login"}' if path == "/labels" else item
            bodies = [good, f"[{good}]", "{", "", json.dumps([{}] * 1001)]
            assert [as_described(port, path, body) for body in bodies] == [200, 200, 400, 400, 413]
    post(trainer, "/events", {"body": "hello"})
    for path, route in ROUTES.items():
        if route.method == "GET":
            assert as_described(port, path) == 200
    assert as_described(port, "/events", '[{"body": "refund", "label": "billing"}, 7]') == 200
    assert [as_described(port, f"/review?limit={n}") for n in (1, 0, 501, "x")] == [
        200,
        400,
        400,
        400,
    ]
    assert as_described(port, "/review", Host="other.test") == 403


def test_without_an_inbox_its_routes_say_so(monitor):
    port = monitor.serve(0)
    assert {as_described(port, *request) for request in TEACHING} == {503}
    feed(Perceptron(), [({"a": 1}, True)], monitor=monitor)
    assert {as_described(port, *request) for request in TEACHING} == {404}
    assert "--inbox" in ask(port, "/review")[1]["error"]
    assert as_described(port, "/status") == 200


@pytest.mark.parametrize(("is_busy", "status"), [(True, 429), (False, 503)])
def test_an_inbox_that_cannot_take_a_request_says_why(monitor, is_busy, status):
    def refuse(records):
        raise InboxRefusal("the reason", is_busy)

    with_a_stand_in_inbox(monitor, refuse)
    port = monitor.serve(0)
    assert ask(port, "/events", "[{}]") == (status, {"error": "the reason"})
    assert as_described(port, "/events", "{}") == as_described(port, "/labels", "{}") == status
