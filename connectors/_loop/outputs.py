"""What a run writes besides its state: predictions, dead letters, and a log of rejections."""

import base64
import logging
import time
from typing import Any

from stream_perceptron._errors import BadEvent
from stream_perceptron.connectors._batch import Records
from stream_perceptron.connectors._sinks.sink import Sink

log = logging.getLogger("stream_perceptron")

LOGGED_AT_ONCE = 10  # rejections; after these, one every few seconds
LOG_EVERY = 5


class Outputs:
    def __init__(self, predictions: Sink | None, dead_letters: Sink | None) -> None:
        self._predictions, self._dead_letters = predictions, dead_letters
        self._letters: list[dict[str, Any]] = []
        self._log_allowance, self._logged_at = float(LOGGED_AT_ONCE), time.monotonic()

    def reject(self, records: Records, index: int, error: BadEvent) -> None:
        place = records.place(index)
        self._log(place, error)
        if self._dead_letters is not None:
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

    def write(self, predictions: list[dict[str, Any]]) -> None:
        """Sends these on their way, and the dead letters that have gathered."""
        letters, self._letters = self._letters, []
        if self._predictions is not None and predictions:
            self._predictions.write(predictions)
        if self._dead_letters is not None and letters:
            self._dead_letters.write(letters)

    def confirm(self) -> None:
        for sink in (self._predictions, self._dead_letters):
            if sink is not None:
                sink.confirm()


def _original(record: Any) -> dict[str, str | None]:
    if not isinstance(record, bytes):
        return {"original": None if record is None else repr(record)}
    try:
        return {"original": record.decode().removesuffix("\n")}
    except UnicodeDecodeError:
        return {"original_base64": base64.b64encode(record.removesuffix(b"\n")).decode()}
