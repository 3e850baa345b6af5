"""The run and the loop of an inbox, whose senders wait for an answer to each record."""

from typing import Any

from stream_perceptron._errors import BadEvent
from stream_perceptron._monitor.status import Status
from stream_perceptron.connectors._batch import EventBatch, Skipped
from stream_perceptron.connectors._inbox.requests import Answer
from stream_perceptron.connectors._inbox.source import Inbox
from stream_perceptron.connectors._labels.joiner import Joiner

from .loop import Loop
from .run import Run


class InboxRun(Run):
    """Has an answer or an error for each record that it takes."""

    _joiner: Joiner

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._answers: list[Answer] = []
        self._joiner.answers = self._answers

    def _count_no_event(self, reason: BadEvent | Skipped) -> None:
        super()._count_no_event(reason)
        skipped = {"id": None, "skipped": True}
        self._answers.append(reason if isinstance(reason, BadEvent) else skipped)

    def hand_over_answers(self) -> list[Answer]:
        answers = self._answers.copy()
        self._answers.clear()  # in place, since the join appends to this list
        return answers

    @property
    def clock(self) -> float | None:
        return self._joiner.now

    def catch_up(self, clock: float) -> None:
        """Lets events time out as they did while the inbox was idle, when its log is replayed."""
        with self._changing():
            self._joiner.catch_up(clock)

    def review(self, most: int) -> list[tuple[Any, dict[str, Any]]]:
        with self._lock:
            return self._joiner.unlabelled(most)


class InboxLoop(Loop):
    run: InboxRun
    source: Inbox

    @property
    def inbox(self) -> Inbox:
        return self.source

    def review(self, most: int) -> list[tuple[Any, dict[str, Any]]]:
        return self.run.review(most)

    def status(self, with_model: bool) -> Status:
        status = super().status(with_model)
        status.own["inbox_syncs"] = self.source.syncs
        status.gauges.append(("inbox_log_bytes", {}, self.source.log_bytes()))
        return status

    def _take_next(self) -> None:
        self.source.clock_to_log = self.run.clock
        super()._take_next()

    def _take(self, batch: EventBatch) -> None:
        if self.source.logged_clock is not None:
            self.run.catch_up(self.source.logged_clock)
        super()._take(batch)
        self.source.answer(self.run.hand_over_answers())
