"""Brings the body of a state in an older format up to the present one, a format at a time."""

from collections.abc import Callable
from typing import Any

from . import model

Body = dict[str, Any]


def _from_1_to_2(body: Body) -> Body:
    """Takes a file's body, or any record of a group's topic."""
    if "model" in body:
        body["model"] = model.from_1_to_2(body["model"])
    return body


def _from_2_to_3(body: Body) -> Body:
    """Format 3 only adds keys, and a key that is missing means the behaviour of format 2."""
    return body


# By the format that each step reads.
STEPS: dict[int, Callable[[Body], Body]] = {1: _from_1_to_2, 2: _from_2_to_3}
FORMAT_VERSION = max(STEPS) + 1


def upgrade(body: Body, version: int) -> Body:
    for older in range(version, FORMAT_VERSION):
        body = STEPS[older](body)
    return body
