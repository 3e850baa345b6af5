"""The queue between the server's threads, which wait for answers, and the loop's."""

import threading
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Any

from stream_perceptron._errors import BadEvent
from stream_perceptron._monitor.inbox import InboxRefusal

MOST_RECORDS, MOST_BYTES = 20_000, 64 * 2**20  # in the queue
LONGEST_WAIT = 10.0  # seconds in the queue

Answer = dict[str, Any] | BadEvent


@dataclass(eq=False)
class Request:
    records: list[bytes]
    holds_labels: bool
    answers: Future[list[Answer]] = field(default_factory=Future)

    def refuse(self, message: str) -> None:
        self.answers.set_exception(InboxRefusal(message, is_busy=False))


class Requests:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._queue: list[Request] = []
        self._records = self._bytes = 0  # queued since the loop last emptied the queue
        self._is_closed = False

    def submit(self, request: Request) -> list[Answer]:
        """Waits for the loop to answer, or raises InboxRefusal."""
        size = sum(map(len, request.records))
        with self._changed:
            if self._is_closed:
                raise InboxRefusal("the trainer has stopped", is_busy=False)
            if self._queue and (self._records >= MOST_RECORDS or self._bytes >= MOST_BYTES):
                raise InboxRefusal("the inbox's queue is full: try again", is_busy=True)
            self._queue.append(request)
            self._records += len(request.records)
            self._bytes += size
            self._changed.notify()
        if not wait([request.answers], LONGEST_WAIT).done:
            with self._changed:
                if request in self._queue:
                    self._queue.remove(request)
                    raise InboxRefusal("the trainer is behind: try again", is_busy=True)
        return request.answers.result()

    def take_all(self, timeout: float) -> list[Request]:
        with self._changed:
            self._changed.wait_for(lambda: self._queue, timeout)
            taken, self._queue = self._queue, []
            self._records = self._bytes = 0
        return taken

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
        for request in self.take_all(0):
            request.refuse("the trainer has stopped")
