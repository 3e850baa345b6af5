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


STEPS: dict[int, Callable[[Body], Body]] = {1: _from_1_to_2}  # by the format that each one reads
FORMAT_VERSION = max(STEPS) + 1


def upgrade(body: Body, version: int) -> Body:
    for older in range(version, FORMAT_VERSION):
        body = STEPS[older](body)
    return body
