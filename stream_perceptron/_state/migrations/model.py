"""Migrations of a saved model: its `settings` and what it `learned`."""

from typing import Any

from stream_perceptron._core.learning import format_1


def from_1_to_2(model: dict[str, Any]) -> dict[str, Any]:
    is_arow = model["settings"].get("rule", {}).get("name") == "arow"
    learned = format_1.upgrade(model["learned"], is_arow)
    if b"\xff#" in bytes(learned["features"]["names"]["text"]):  # it has hashed slots
        learned["features"]["slots"] = max(model["settings"]["max_features"] // 4, 64)
    return model | {"learned": learned}
