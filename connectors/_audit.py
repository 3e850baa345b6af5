"""Looks at the first events and at the classes for signs of a mistaken command."""

import difflib
import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from stream_perceptron._model import LinearModel, field_names

from ._source import Batch, Fields

log = logging.getLogger("stream_perceptron")

SAMPLE = 1000
MOST_FIELDS = 2000
NUMBER = re.compile(r"\s*[+-]?\d*\.?\d+\s*")


class Audit:
    def __init__(self, model: Any, fields: Fields, expects_label: bool) -> None:
        self.is_ours = isinstance(model, LinearModel)
        self.roles = {
            name: role
            for role in ("text", "categorical", "ignore")
            for name in field_names(getattr(model, role) if self.is_ours else None)
        }
        self.roles |= {name: role for role, name in vars(fields).items() if name}
        self.expects_label = expects_label
        self.warns_of_third = self.is_ours and len(model.labels) <= 2
        self.strings: defaultdict[str, list[str]] = defaultdict(list)  # by field, for all seen
        self.examined = 0
        self.done = False

    def examine(self, batch: Batch) -> None:
        """Takes a batch before its labels are taken out."""
        if self.done or batch.holds_labels:
            return
        for event in batch.events[batch.start : batch.stop][: SAMPLE - self.examined]:
            x = event[0] if type(event) is tuple else event
            if isinstance(x, dict):
                self.examined += 1
                for name, value in _walk(x, "", 0):
                    if (
                        name in self.strings
                        or name in self.roles
                        or len(self.strings) < MOST_FIELDS
                    ):
                        values = self.strings[name]
                        if type(value) is str:
                            values.append(value[:200])
        if self.examined == SAMPLE:
            self.conclude()

    def conclude(self) -> None:
        if self.done or not self.examined:
            return
        self.done = True
        for name, role in self.roles.items():
            if name not in self.strings and (role != "label" or self.expects_label):
                log.warning("--%s: %s", role, self.missing(name))
        for name, values in self.strings.items():
            inherits = any(name.startswith(f"{parent}.") for parent in self.roles)
            if self.is_ours and values and name not in self.roles and not inherits:
                _check_strings(name, values)
            values.clear()

    def missing(self, name: str) -> str:
        seen = list(self.strings)
        close = [other for other in seen if other.casefold() == name.casefold()]
        close += difflib.get_close_matches(name, seen, 1)
        listed = ", ".join(f"{other!r:.60}" for other in seen[:40]) + ", …" * (len(seen) > 40)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        return f"no field {name!r} in the first {self.examined:,} events, only {listed}.{hint}"

    def check_classes(self, labels: list[Any]) -> None:
        if self.warns_of_third and len(labels) > 2:
            self.warns_of_third = False
            log.warning(
                "a third label, %.60r, makes the model multi-class; --classes rejects other labels",
                labels[2],
            )


def _check_strings(name: str, values: list[str]) -> None:
    distinct = set(values)
    if len(distinct) >= 10 and all(map(NUMBER.fullmatch, distinct)):
        log.warning(
            "%r holds numbers written as text, which are taken as categories: drop the quotes, or "
            "say --categorical or --ignore",
            name,
        )
    elif len(distinct) >= 50 and sum(value.count(" ") for value in distinct) > 3 * len(distinct):
        log.warning("%r looks like prose, but each value is one category: try --text", name)


def _walk(event: Mapping[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in event.items():
        yield f"{prefix}{key}", value
        for inner in value[:10] if type(value) is list else [value]:
            if type(inner) is dict and depth < 32:
                yield from _walk(inner, f"{prefix}{key}.", depth + 1)
