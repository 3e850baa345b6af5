"""Answers questions from a model that another thread may be teaching."""

import threading
from collections.abc import Callable
from typing import Any

from ._core.scoring import Trainer, class_name
from ._errors import BadEvent
from ._events.event import Extractor
from ._model import LinearModel, internals

MAX_UNSEEN = 100  # fields named in one answer

Document = dict[str, Any]
Answer = dict[str, Any]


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

    @property
    def threshold(self) -> float | None:
        return self._trainer.model.threshold if self.can_explain else None

    def predict(self, documents: list[Document]) -> list[Answer]:
        """A bad event raises BadEvent, whose message gives the event's place in the list."""
        return self._answer(documents, self._prediction)

    def explain(self, documents: list[Document]) -> list[Answer]:
        """As `predict`, with what each field adds to the score."""
        return self._answer(documents, self._explanation)

    def strongest_weights(self, top: int) -> dict[str, dict[str, float]]:
        with self._lock:
            return strongest_weights(self._trainer.model, top) if self.can_explain else {}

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


def strongest_weights(model: LinearModel, top: int) -> dict[str, dict[str, float]]:
    """Weights by feature for each class. Of two classes, only the positive one has weights."""
    labels = model._labels()
    if len(labels) == 2:
        labels = ["the positive side" if labels[1] is None else labels[1]]
    return {
        class_name(label): {str(name): weight for name, weight in weights.items()}
        for label, weights in zip(labels, model._strongest(top), strict=True)
    }
