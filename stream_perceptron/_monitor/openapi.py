"""The routes as an OpenAPI 3.1 document. A test holds the server to it."""

import importlib.metadata
from typing import Any

from stream_perceptron._core.scoring import Quality

from . import page

Schema = dict[str, Any]


def _of(kind: str, description: str = "") -> Schema:
    """`kind` is a JSON type, or several as in "number or null"."""
    kinds = kind.split(" or ")
    schema: Schema = {"type": kinds if len(kinds) > 1 else kind}
    return schema | {"description": description} if description else schema


def _object(required: dict[str, Schema], **optional: Schema) -> Schema:
    return {"type": "object", "properties": required | optional, "required": list(required)}


def _list(items: Schema, description: str = "") -> Schema:
    return _of("array", description) | {"items": items}


def _map(values: Schema, description: str) -> Schema:
    return _of("object", description) | {"additionalProperties": values}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


TEXT, NUMBER, COUNT, FLAG = map(_of, ("string", "number", "integer", "boolean"))
FIGURE = _of("number or null")
ID = _of("string or number")
LABEL = _of("string or number or boolean")
QUALITY = dict.fromkeys(Quality._fields, FIGURE)

ANSWER = {
    "id": ID,
    "prediction": _of(
        "string or number or boolean or null", "Null if the model abstains, or knows no class."
    ),
    "probabilities": _map(NUMBER, "By class."),
    "model_version": _of("integer", "Labelled events that the model has learned."),
}
ANSWER_MAY_HAVE = {
    "unseen_fields": _list(TEXT, "Fields that the model has never learned from."),
    "abstained": _of("boolean", "No class reached --min-confidence."),
    "ask": _of("boolean", "--ask picked this event for a label."),
    "let_through": _of("boolean", "--let-through picked this event not to be blocked."),
}
CONTRIBUTION = _object(
    {"field": TEXT, "value": {}, "effect": NUMBER},
    words=_list(_object({"word": TEXT, "effect": NUMBER}), "Of a text, the strongest first."),
    meaning=_of("string", "Of a feature from an entity's past: its value in plain words."),
)
EXPLANATION = {
    "towards": _of("string or number or boolean or null", "The class that the score speaks for."),
    "score": _of("number", "The sum of the effects and the bias."),
    "bias": NUMBER,
    "contributions": _list(CONTRIBUTION, "The strongest first."),
}
STATUS = {
    "alive": FLAG,
    "ready": FLAG,
    "notices": _list(_object({"name": TEXT, "message": TEXT}), "What is wrong now."),
    **dict.fromkeys(("events", "labelled", "rejected", "evicted"), COUNT),
    "late_labels": _map(COUNT, "By outcome."),
    **dict.fromkeys(("requests", "failed_requests"), COUNT),
    "last_event_age_seconds": NUMBER,
    "gauges": _map(_of("number or boolean"), "The gauges of /metrics, summed over their labels."),
    "classes": _list(_of("object"), "Of two classes, the second is the positive one."),
    "all": _object(QUALITY),
    "recent": _object(QUALITY),
    "window": _of("integer", "How many labels are recent."),
    "history": _list(_object({"time": NUMBER, "labelled": COUNT, **QUALITY})),
    **dict.fromkeys(("threshold", "min_confidence"), FIGURE),
    **{name: _list(_of("object")) for name in ("thresholds", "confidences", "fields", "weights")},
    "compared": {"anyOf": [_object(QUALITY), _of("null")]},
    "can_explain": FLAG,
    "has_inbox": FLAG,
}
SCHEMAS = {
    "Event": _of("object", "Any fields, as in a line of a JSON file."),
    "Label": _object({"id": ID, "label": LABEL}),
    "Prediction": _object(ANSWER, **ANSWER_MAY_HAVE, label=LABEL),
    "Skipped": _object({"id": ID, "skipped": _of("boolean", "By --where or --transform.")}),
    "Explanation": _object(ANSWER | EXPLANATION, **ANSWER_MAY_HAVE),
    "Outcome": _object(
        {"id": ID, "outcome": {"enum": ["joined", "corrected", "duplicate", "waiting"]}}
    ),
    "ToReview": _object(
        ANSWER
        | {"event": _ref("Event"), "reasons": _map(_list(TEXT), "For the likeliest classes.")},
        **{name: ANSWER_MAY_HAVE[name] for name in ("abstained", "unseen_fields")},
    ),
    "Status": _object(STATUS),
    "Healthy": _object({"status": {"const": "ok"}}),
    "Error": _object({"error": TEXT}),
}

REFUSALS = {
    400: "The request, or its one item, cannot be used.",
    401: "The token is missing or wrong.",
    403: "This caller needs STREAM_PERCEPTRON_TOKEN to be set, or is another site's page.",
    404: "The trainer does not run with --inbox.",
    413: "The body has more than 1 MiB, or more than 1,000 items.",
    429: "The inbox's queue is full, and nothing was taken. Try again.",
    500: "The request failed, and the log says why.",
    501: "The classifier cannot explain itself.",
    503: "Not now: the error says why. Nothing was taken.",
}
PRIVATE = (401, 403, 500, 503)
TAKES_ITEMS = (*PRIVATE, 400, 413)


def _one_or_a_list(*names: str, or_error: bool = False) -> Schema:
    items = [*names, "Error"] if or_error else names
    many = _list({"anyOf": [*map(_ref, items)]}) | {"maxItems": 1000}
    return {"anyOf": [*map(_ref, names), many]}


def _operation(
    summary: str,
    answer: Schema,
    refusals: tuple[int, ...] = (),
    media_type: str = "application/json",
) -> Schema:
    responses = {"200": {"description": "OK", "content": {media_type: {"schema": answer}}}}
    for status in sorted(refusals):
        content = {"application/json": {"schema": _ref("Error")}}
        responses[str(status)] = {"description": REFUSALS[status], "content": content}
    operation: Schema = {"summary": summary, "responses": responses}
    if 401 in refusals:
        operation["security"] = [{"token": []}, {}]  # none is needed on loopback, if none is set
    return operation


def _get(summary: str, answer: Schema, *refusals: int, **more: Any) -> Schema:
    return {"get": _operation(summary, answer, refusals) | more}


def _post(summary: str, item: str, answer: Schema, *refusals: int) -> Schema:
    body = {"required": True, "content": {"application/json": {"schema": _one_or_a_list(item)}}}
    return {"post": _operation(summary, answer, (*TAKES_ITEMS, *refusals)) | {"requestBody": body}}


def _text(summary: str, media_type: str) -> Schema:
    return {"get": _operation(summary, TEXT, media_type=media_type)}


LIMIT = {"name": "limit", "in": "query", "schema": COUNT | {"minimum": 1, "maximum": 500}}
PATHS = {
    "/predict": _post("Predict, and learn nothing.", "Event", _one_or_a_list("Prediction")),
    "/explain": _post(
        "Predict, with what each field adds.", "Event", _one_or_a_list("Explanation"), 501
    ),
    "/events": _post(
        "Predict, and keep the event for its label. A retry with the same id is harmless.",
        "Event",
        _one_or_a_list("Prediction", "Skipped", or_error=True),
        404,
        429,
    ),
    "/labels": _post(
        "Label an event, or correct its label.",
        "Label",
        _one_or_a_list("Outcome", or_error=True),
        404,
        429,
    ),
    "/review": _get(
        "The newest events that wait for a label, least sure first; with --ask, those it picked.",
        _list(_ref("ToReview")),
        *PRIVATE,
        400,
        404,
        parameters=[LIMIT],
    ),
    "/status": _get("The figures of the status page.", _ref("Status"), *PRIVATE),
    "/metrics": _text("Metrics for Prometheus.", "text/plain"),
    "/healthz": _get("Whether the loop is alive.", _ref("Healthy"), 503),
    "/readyz": _get("Whether a model is loaded and its source is reachable.", _ref("Healthy"), 503),
    "/readyz/predict": _get("Whether a model is loaded.", _ref("Healthy"), 503),
    "/openapi.json": _get("This document.", _of("object")),
    "/": _text("The status page.", "text/html"),
    "/page.css": _text("The status page's style.", "text/css"),
    **{f"/{name}": _text("A script of the page.", "text/javascript") for name in page.SCRIPTS},
}


def describe_routes() -> Schema:
    return {
        "openapi": "3.1.0",
        "info": {"title": "stream-perceptron", "version": version()},
        "paths": PATHS,
        "components": {
            "schemas": SCHEMAS,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def version() -> str:
    return importlib.metadata.version("stream-perceptron")
