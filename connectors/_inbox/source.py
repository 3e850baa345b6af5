"""The inbox: requests are written to a log, and the log is the source.

A request is answered once its records are synced and the run has taken them. After a kill the run
takes them again from its checkpoint, and so makes the same predictions that it had answered.
"""

import contextlib
import logging
import secrets
import time
from collections import deque
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import msgspec

from stream_perceptron._errors import BadEvent, StateError
from stream_perceptron._events.event import Path as FieldPath
from stream_perceptron._events.fields import Fields
from stream_perceptron._json import decode_json
from stream_perceptron._state.companions import INBOX, Needs, beside
from stream_perceptron._state.positions import Position, Positions
from stream_perceptron._text import option
from stream_perceptron.connectors._batch import EventBatch, Records
from stream_perceptron.connectors._formats.decoder import Decoding, FormatDecoder
from stream_perceptron.connectors._formats.jsonl import JsonLines
from stream_perceptron.connectors._sources.source import NewDecoder, Plan, Source
from stream_perceptron.connectors._stores.database import bytes_on_disk

from .log import Entry, Log
from .requests import MOST_RECORDS, Answer, Request, Requests

log = logging.getLogger("stream_perceptron")

LOCATION = "inbox:"  # for `open_source`, and the name of the stream
INBOX_TIMEOUT = 7 * 86400.0  # for labels, which here come from people
LABEL_FIELDS = Fields(label="label", id="id")  # of a posted label, whatever the events' are
TRIMMED_AT_ONCE, TRIMMED_AT_THE_EXIT = MOST_RECORDS, 500_000  # records; requests wait meanwhile


class PostedJson(JsonLines):
    def decode(self, record: bytes) -> dict[str, Any]:
        """Without the hints at other formats, which the inbox does not take."""
        return decode_json(record)


class Inbox(Source):
    """`post_events` and `post_labels` are for the server's threads, and the rest for the loop."""

    name = LOCATION

    def __init__(self, decoding: Decoding, new_decoder: NewDecoder, accept_gaps: bool) -> None:
        assert decoding.fields.id is not None
        self._decoding, self._new_decoder, self._accept_gaps = decoding, new_decoder, accept_gaps
        self.clock_to_log: float | None = None  # the join's, which the loop sets before a `read`
        self.logged_clock: float | None = None  # that of the batch which `read` gave last
        self._id_name, self._id_path = decoding.fields.id, FieldPath(decoding.fields.id)
        self._requests = Requests()
        self._log: Log | None = None
        self._next = 0  # the number of the next record for the loop
        self._accepted: deque[Entry] = deque()  # in the log, and not yet given to the loop
        self._unanswered: deque[Request] = deque()  # the requests of those, in the same order
        self._answers: list[Answer] = []  # for the first of those requests, so far
        self._arrival = 0.0
        self._lost = 0
        self._is_failing = False
        self.syncs = 0

    def keep_beside(self, state: Path, needs: Callable[[], list[Needs] | None]) -> None:
        """`needs` gives what the checkpoints on disk need, or None while that is unknown."""
        self._state, self._needs = state, needs

    def log_bytes(self) -> int:
        return bytes_on_disk(beside(self._state, INBOX))

    # For the server

    def post_events(self, records: list[bytes]) -> list[Answer]:
        return self._post([self._with_id(record) for record in records], holds_labels=False)

    def post_labels(self, records: list[bytes]) -> list[Answer]:
        return self._post(records, holds_labels=True)

    def _post(self, records: list[bytes], holds_labels: bool) -> list[Answer]:
        return self._requests.submit(Request(records, holds_labels)) if records else []

    def _with_id(self, record: bytes) -> bytes:
        """The id goes into the log with the event, so that a replay finds the same one."""
        if self._decoding.unwrap is not None:  # the id belongs inside the sender's envelope
            return record
        try:
            event = decode_json(record)
        except (BadEvent, UnicodeDecodeError):  # the loop rejects the record, and counts it
            return record
        if self._id_path.find(event, None) not in (None, ""):
            return record
        # Added to the text, since encoding the event again could change its values.
        member = msgspec.json.encode({self._id_name: secrets.token_hex(12)})[1:]
        return record.rstrip()[:-1] + (b"," if event else b"") + member

    # For the loop

    def open(self, plan: Plan) -> bool:
        path, position = beside(self._state, INBOX), plan.positions.get(LOCATION)
        if position is not None and not path.exists():
            self._refuse_gap(f"{path}, which is missing")
        self._log = records = Log(path, like=self._state)
        self._next = records.first
        if position is not None and position["log"] != records.id:
            self._refuse_gap(f"another log than {path}")
        elif position is not None and position["next"] < records.first:
            self._lost = records.first - position["next"]
            self._refuse_gap(f"{self._lost:,} records that have been trimmed from {path}")
        elif position is not None:
            self._next = position["next"]
            records.end = max(records.end, self._next)  # a log's backup may be older than the state
        if self._next < records.end:
            log.info("taking %d records from %s", records.end - self._next, path)
        plan.positions[LOCATION] = self._position(self._next)
        events = PostedJson("the inbox", self._decoding.fields)
        self._event_decoder = self._new_decoder(events, plan)
        self._label_decoder = FormatDecoder(
            PostedJson("the inbox", LABEL_FIELDS), Decoding(LABEL_FIELDS, needs_id=True)
        )
        return position is not None

    def _refuse_gap(self, what: str) -> None:
        message = f"{self._state} goes on from {what}, so events that were answered may be lost"
        if not self._accept_gaps:
            raise StateError(f"{message}: restore the log, or give {option('accept_gaps')}")
        log.warning("%s", message)

    def _position(self, number: int) -> Position:
        assert self._log is not None
        return {"log": self._log.id, "next": number}

    def read(self, timeout: float) -> EventBatch | None:
        assert self._log is not None
        self._trim(TRIMMED_AT_ONCE)
        if self._next == self._log.end:
            self._accept(self._requests.take_all(timeout))
        if self._next == self._log.end:
            return None
        entry = self._accepted.popleft() if self._accepted else self._log.read(self._next)
        self._next, self.logged_clock = entry.stop, entry.clock
        return self._batch(entry)

    def _accept(self, requests: list[Request]) -> None:
        """Writes all the requests with one sync."""
        assert self._log is not None
        if not requests:
            return
        requests.sort(key=lambda request: request.holds_labels)  # so that labels find their events
        self._arrival = max(self._arrival, time.time())
        entries, start = [], self._log.end
        for holds_labels in (False, True):
            records = [
                r for one in requests if one.holds_labels == holds_labels for r in one.records
            ]
            if records:
                entry = Entry(start, self._arrival, self.clock_to_log, holds_labels, records)
                entries.append(entry)
                start = entry.stop
        self._unanswered += requests  # so that `close` answers them, whatever goes wrong
        try:
            self._log.append(entries)
        except StateError as error:
            self._note_failure(error)
            self._refuse_unanswered(f"{error}; nothing of this request was kept")
        else:
            self._is_failing = False
            self._accepted += entries
            self.syncs += 1

    def _batch(self, entry: Entry) -> EventBatch:
        # Where events carry their own times, a label's arrival must not move their clock.
        is_undated = entry.holds_labels and self._decoding.fields.time is not None
        records = Records(
            stream=LOCATION,
            values=entry.records,
            id=lambda index: f"{LOCATION}{entry.start + index + 1}",
            place=lambda index: f"inbox record {entry.start + index + 1}",
            position_after=lambda taken: self._position(entry.start + taken),
            times=None if is_undated else [entry.time] * len(entry.records),
        )
        decoder = self._label_decoder if entry.holds_labels else self._event_decoder
        batch = EventBatch.decode(records, decoder)
        batch.holds_labels = entry.holds_labels
        return batch

    def answer(self, answers: list[Answer]) -> None:
        """Takes an answer for each record that the run has taken since the last call."""
        if not self._unanswered:  # a replay, for which nobody waits
            return
        self._answers += answers
        while self._unanswered and len(self._answers) >= len(self._unanswered[0].records):
            request = self._unanswered.popleft()
            request.answers.set_result(self._answers[: len(request.records)])
            del self._answers[: len(request.records)]

    def _refuse_unanswered(self, message: str) -> None:
        while self._unanswered:
            self._unanswered.popleft().refuse(message)

    def _trim(self, most: int) -> None:
        """Drops the oldest records that are within the state and within every kept version."""
        assert self._log is not None
        if (needs := self._needs()) is None:
            return
        # A version from before the inbox would take the whole log.
        positions = [need.positions.get(LOCATION, {}) for need in needs]
        first = min(p["next"] if p.get("log") == self._log.id else 0 for p in positions)
        if first > self._log.first:
            try:
                self._log.trim(min(first, self._log.first + most))
            except StateError as error:
                self._note_failure(error)

    def _note_failure(self, error: StateError) -> None:
        """Logs only the first of a series."""
        if not self._is_failing:
            log.error("%s", error)
        self._is_failing = True

    def close(self) -> None:
        self._requests.close()
        self._refuse_unanswered(
            "the trainer stopped before it answered, and may have kept the request: "
            "sending it again with the same ids is harmless"
        )
        if self._log is not None:
            self._trim(TRIMMED_AT_THE_EXIT)
            self._log.close()
            self._log = None

    def behind(self) -> Collection[str]:
        return (LOCATION,) if self._log is not None and self._next < self._log.end else ()

    def skipped(self) -> int:
        lost, self._lost = self._lost, 0
        return lost


def warn_of_untaken_records(state: Path, positions: Positions) -> None:
    """For a run on another source, which would change the model that answered those records."""
    path = beside(state, INBOX)
    if LOCATION in positions and path.exists():
        with contextlib.closing(Log(path, like=state)) as records:
            untaken = records.end - positions[LOCATION]["next"]
        if untaken > 0:
            message = "%s lacks %d records that its inbox has answered: `learn --inbox` takes them"
            log.warning(message, state, untaken)
