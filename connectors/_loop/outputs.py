"""What a run writes besides its state: predictions, dead letters, and a log of rejections."""

import base64
import logging
import time
from collections.abc import Mapping
from typing import Any

import msgspec

from stream_perceptron._errors import BadEvent, ConnectorError
from stream_perceptron._state.envelope import refusing_damage
from stream_perceptron._text import option
from stream_perceptron.connectors._batch import EventBatch, Records
from stream_perceptron.connectors._sinks.sink import Sink

log = logging.getLogger("stream_perceptron")

LOGGED_AT_ONCE = 10  # rejections
LOG_EVERY = 5  # seconds for each further one


class Outputs:
    def __init__(
        self,
        sinks: Mapping[str, Sink],
        unsent: Mapping[str, bytes],
        has_ids: bool = False,
    ) -> None:
        """The keys are "predictions" and "dead_letters". `unsent` is what an earlier run left."""
        self._sinks, self._unsent = sinks, dict(unsent)
        self._has_ids = has_ids
        self._letters: list[dict[str, Any]] = []
        self._log_allowance, self._logged_at = float(LOGGED_AT_ONCE), time.monotonic()

    def reject(self, records: Records, index: int, error: BadEvent) -> None:
        place = records.place(index)
        self._log(place, error)
        if "dead_letters" in self._sinks:
            letter = {"id": records.id(index), "place": place, "reason": error.reason}
            self._letters.append(letter | {"cause": str(error)} | _original(records.values[index]))

    def _log(self, place: str, error: BadEvent) -> None:
        now = time.monotonic()
        earned, self._logged_at = (now - self._logged_at) / LOG_EVERY, now
        self._log_allowance = min(self._log_allowance + earned, LOGGED_AT_ONCE)
        if self._log_allowance < 1:
            return
        self._log_allowance -= 1
        more = " (further ones are logged at a limited rate)" if self._log_allowance < 1 else ""
        log.warning("rejected %s: %s%s", place, error, more)

    def write(self, predictions: list[dict[str, Any]], batch: EventBatch, passes: int) -> None:
        """Writes the predictions, and the dead letters that have gathered since the last call."""
        letters, self._letters = self._letters, []
        _add_keys(letters if self._has_ids else predictions + letters, batch, passes)
        try:
            if predictions:
                self._sinks["predictions"].write(predictions)
        finally:
            if letters:
                self._sinks["dead_letters"].write(letters)

    def write_lost_labels(self, letters: list[dict[str, Any]]) -> None:
        if letters:
            self._sinks["dead_letters"].write(letters)

    def write_what_was_unsent(self) -> None:
        for name, lines in list(self._unsent.items()):
            if name in self._sinks:
                with refusing_damage("the state"):
                    items = msgspec.json.Decoder(dict[str, Any]).decode_lines(lines)
                del self._unsent[name]
                self._sinks[name].write(items)
            else:
                log.info("the state keeps %s until %s is given", _count(name, lines), option(name))

    def confirm(self) -> None:
        for sink in self._sinks.values():
            sink.confirm()

    def settle(self) -> ConnectorError | None:
        """Confirms what it can before an exit, and moves the rest to `unsent`.

        Returns the first failure. Raises it if a sink cannot tell what it has lost.
        """
        failure = None
        for name, sink in self._sinks.items():
            try:
                sink.confirm()
            except ConnectorError as error:
                if (lines := sink.unsent()) is None:
                    raise
                failure = failure or error
                if lines:
                    self._unsent[name] = lines
        return failure

    @property
    def unsent(self) -> dict[str, bytes]:
        return dict(self._unsent)

    def describe_unsent(self) -> str:
        return " and ".join(_count(name, lines) for name, lines in self._unsent.items())


def _add_keys(items: list[dict[str, Any]], batch: EventBatch, passes: int) -> None:
    """Adds a key to deduplicate on, since records' numbers start again with each new input."""
    if not items or not isinstance(items[0]["id"], int):  # a topic's offsets never start again
        return
    records = batch.records
    index_of = {records.id(i): i for i in range(batch.start, batch.stop)}
    for item in items:
        checksum = records.checksum(index_of[item["id"]])
        item["key"] = f"{passes}-{item['id']}-{checksum:08x}"
        if "label" in item:  # the label stays the last key of the line
            item["label"] = item.pop("label")


def _count(name: str, lines: bytes) -> str:
    count = lines.count(b"\n")
    return f"{count:,} unwritten {name.replace('_', ' ')}"


def _original(record: Any) -> dict[str, str | None]:
    if not isinstance(record, bytes):
        return {"original": None if record is None else repr(record)}
    try:
        return {"original": record.decode().removesuffix("\n")}
    except UnicodeDecodeError:
        return {"original_base64": base64.b64encode(record.removesuffix(b"\n")).decode()}
