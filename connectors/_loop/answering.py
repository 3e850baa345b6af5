"""The run and the loop of an inbox, whose senders wait for an answer to each record."""

from typing import Any

from stream_perceptron._core.scoring import is_missing_label
from stream_perceptron._errors import BadEvent
from stream_perceptron._events.event import Event
from stream_perceptron._monitor.status import Status
from stream_perceptron._predictor import MAX_UNSEEN
from stream_perceptron.connectors._batch import EventBatch, Skipped
from stream_perceptron.connectors._inbox.requests import Answer
from stream_perceptron.connectors._inbox.source import Inbox
from stream_perceptron.connectors._labels.joiner import Joiner

from .loop import Loop
from .run import Run


class InboxRun(Run):
    """An event whose id is known is a retry: it gets the first answer, and counts for nothing."""

    _joiner: Joiner

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._answers: list[Answer] = []
        self._label_outcomes: list[tuple[Any, str]] = []
        self._joiner.outcomes = self._label_outcomes

    def _take_slice(
        self, batch: EventBatch, start: int, stop: int
    ) -> tuple[int, BadEvent | Skipped | None]:
        for index in range(start, stop):
            event = batch.events[index]
            id_ = event.id if isinstance(event, Event) else None
            if not batch.holds_labels and (first_answer := self._answer_to_retry(event)):
                self._answers.append(first_answer)
                continue
            unseen = {} if batch.holds_labels else self._unseen_fields(event)
            skipped = {"id": id_, "skipped": True}
            reached, error = self._joiner.take(batch, index, index + 1)
            if error is not None:
                self._answers.append(error if isinstance(error, BadEvent) else skipped)
            if reached == index:  # by that error, or because the budget is spent
                return index, error
            if self._label_outcomes:
                _, outcome = self._label_outcomes.pop()
                self._answers.append({"id": id_, "outcome": outcome})
            else:
                self._answers.append((self._joiner.answer_to(id_) or skipped) | unseen)
        return stop, None

    def _answer_to_retry(self, event: object) -> dict[str, Any] | None:
        """None for a new event, and for a known one that now brings the label that it lacked."""
        if not isinstance(event, Event) or event.id is None:
            return None
        try:
            if not is_missing_label(event.label) and self._joiner.awaits_label(event.id):
                return None
            return self._joiner.answer_to(event.id)
        except BadEvent:  # the id is too long, for which `take` rejects the record
            return None

    def _unseen_fields(self, event: object) -> dict[str, list[str]]:
        """As /predict has them. A transform's fields are unknown until the join has applied it."""
        if not isinstance(event, Event) or self._inputs.transform is not None:
            return {}
        try:
            fields = self._trainer.model._vectorizer.unseen_fields(event.features)
        except BadEvent:
            return {}
        entities = self._inputs.entities or ()
        return {"unseen_fields": [name for name in fields if name not in entities][:MAX_UNSEEN]}

    def hand_over_answers(self) -> list[Answer]:
        answers, self._answers = self._answers, []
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
        self.source.clock = self.run.clock
        super()._take_next()

    def _take(self, batch: EventBatch) -> None:
        if self.source.clock is not None:
            self.run.catch_up(self.source.clock)
        super()._take(batch)
        self.source.answer(self.run.hand_over_answers())
