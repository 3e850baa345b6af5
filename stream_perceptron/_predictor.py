"""Answers questions from a model that another thread may be teaching."""

import threading
from typing import Any

from ._core.scoring.trainer import Trainer
from ._errors import BadEvent
from ._events.extractor import Extractor


class Predictor:
    """Learns nothing and counts nothing. `lock` is the one held while the model changes."""

    def __init__(self, trainer: Trainer, extractor: Extractor, lock: "threading.RLock") -> None:
        self._trainer, self._extractor, self._lock = trainer, extractor, lock

    def predict(self, documents: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Raises BadEvent, with the number of the event."""
        answers = []
        # One lock for the whole list, so that one model answers all of it.
        with self._lock:
            for number, document in enumerate(documents, 1):
                try:
                    event = self._extractor.split(document)
                    prediction, probabilities = self._trainer.ask(event.features)
                except BadEvent as error:
                    raise BadEvent(f"event {number}: {error}", error.reason) from None
                id_ = number if event.id is None else event.id
                answers.append(
                    {
                        "id": id_,
                        "prediction": prediction,
                        "probabilities": probabilities,
                        "model_version": self._trainer.model_version,
                    }
                )
        return answers
