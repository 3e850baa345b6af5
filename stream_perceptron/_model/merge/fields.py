"""The fields that the members which read an event as a table have met."""

from typing import Any

from stream_perceptron._core.learning.members.field_values import MOST_FIELDS


def unite_fields(saved: list[dict[str, Any]]) -> dict[int, bool]:
    """Whether each is a number, by its hash. The first model's come first."""
    fields: dict[int, bool] = {}
    for one in saved:
        for field, is_number in one["fields"]:
            if len(fields) < MOST_FIELDS:
                fields.setdefault(field, is_number)
    return fields
