"""Answers questions from a model that another thread may be teaching."""

import contextlib
import heapq
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from ._core.scoring import Trainer, class_name
from ._errors import BadEvent
from ._events.event import Extractor
from ._model import LinearModel, internals

MAX_UNSEEN = 100  # fields named in one answer
MAX_REASONS = 4  # for a class of an event under review

Document = dict[str, Any]
Answer = dict[str, Any]


class Weight(NamedTuple):
    name: str  # the feature's
    meaning: str  # the same for people, with a band as its range of values
    towards: str  # the class that a positive weight speaks for
    weight: float


class Predictor:
    """Learns nothing and counts nothing. The loop holds `lock` while the model changes."""

    def __init__(self, trainer: Trainer, extractor: Extractor, lock: "threading.RLock") -> None:
        self._trainer, self._extractor, self._lock = trainer, extractor, lock

    @property
    def model(self) -> Any:
        return self._trainer.model

    @property
    def can_explain(self) -> bool:
        return isinstance(self._trainer.model, LinearModel)

    def settings(self) -> dict[str, Any]:
        """The model's arguments, or none for a classifier that is not ours."""
        return self.model._settings() if self.can_explain else {}

    def predict(self, documents: list[Document]) -> list[Answer]:
        """A bad event raises BadEvent, whose message gives the event's place in the list."""
        return self._answer(documents, self._prediction)

    def explain(self, documents: list[Document]) -> list[Answer]:
        """As `predict`, with what each field adds to the score."""
        return self._answer(documents, self._explanation)

    def least_sure(self, waiting: list[tuple[Any, Document]], most: int) -> list[Answer]:
        """Of these ids and features, newest first, those whose two likeliest classes are closest.

        The model answers as it is now, so each label that it learns changes what it asks next.
        """
        answers = []
        for id_, x in reversed(waiting):
            # A change of settings may have made a waiting event unreadable.
            with self._lock, contextlib.suppress(BadEvent):
                answers.append({"id": id_, "event": x} | self._prediction(x))
        chosen = heapq.nsmallest(most, answers, key=_lead)
        for answer in chosen:
            with self._lock:
                answer["reasons"] = {}
        return chosen

    def strongest_weights(self, top: int) -> list[Weight]:
        with self._lock:
            return [
                Weight(name, name, towards, weight)
                for towards, weights in strongest_weights(self.model, top).items()
                for name, weight in weights.items()
                if weight
            ]

    def _answer(self, documents: list[Document], answer: Callable[[Any], Answer]) -> list[Answer]:
        answers = []
        # One lock for the whole list, so that one model answers all of it.
        with self._lock:
            for number, document in enumerate(documents, 1):
                try:
                    event = self._extractor.split(document)
                    id_ = number if event.id is None else event.id
                    answers.append({"id": id_} | answer(event.features))
                except BadEvent as error:
                    raise BadEvent(f"event {number}: {error}", error.reason) from None
        return answers

    def _prediction(self, x: Any) -> Answer:
        prediction, probabilities = self._trainer.ask(x)
        answer: Answer = {
            "prediction": prediction,
            "probabilities": probabilities,
            "model_version": self._trainer.model_version,
        }
        if self.can_explain:
            answer["unseen_fields"] = self.model._vectorizer.unseen_fields(x)[:MAX_UNSEEN]
        return answer

    def _explanation(self, x: Any) -> Answer:
        model, answer = self._trainer.model, self._prediction(x)
        labels = model._labels()
        effects = internals.effects_by_field(model, x)
        return answer | {
            "towards": labels[1] if len(labels) == 2 else answer["prediction"],
            "score": sum(contribution.effect for contribution in effects),
            "bias": sum(effect for field, _, effect in effects if field is None),
            "contributions": [effect._asdict() for effect in effects if effect.field is not None],
        }


def _lead(answer: Answer) -> float:
    """By how much the likeliest class leads the next."""
    first, second, *_ = *heapq.nlargest(2, answer["probabilities"].values()), 0, 0
    return float(first - second)


def strongest_weights(model: LinearModel, top: int) -> dict[str, dict[str, float]]:
    """Weights by feature for each class. Of two classes, only the positive one has weights."""
    labels = model._labels()
    if len(labels) == 2:
        labels = ["the positive side" if labels[1] is None else labels[1]]
    return {
        class_name(label): {str(name): weight for name, weight in weights.items()}
        for label, weights in zip(labels, model._strongest(top), strict=True)
    }
