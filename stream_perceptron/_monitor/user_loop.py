"""A loop that the user writes, and a monitor watches."""

import threading
import time
from collections.abc import Mapping
from typing import Any

from river import base

from stream_perceptron._core.scoring import Trainer
from stream_perceptron._events.event import Extractor
from stream_perceptron._events.fields import Fields
from stream_perceptron._predictor import Predictor

from .status import Health, Status, status_of


class UserLoop:
    """Stands for the user's loop. With no model, scores predictions that were made elsewhere."""

    def __init__(self, model: base.Classifier | None, window: int) -> None:
        self.has_model = model is not None
        self.lock = threading.RLock()  # held while the model or the tally changes
        self._trainer = Trainer(base.Classifier if model is None else model, window)
        self._last_event_at = time.monotonic()

    def learn(self, x: Any, y: Any, w: float) -> None:
        with self.lock:
            self._trainer.step(None, x, y, w)
            self._last_event_at = time.monotonic()

    def score(self, y_true: Any, y_pred: Any, probabilities: Mapping[Any, float] | None) -> None:
        with self.lock:
            self._trainer.observe(y_true, y_pred, probabilities)
            self._last_event_at = time.monotonic()

    def status(self, with_model: bool) -> Status:
        with self.lock:
            return status_of(self._trainer, self._last_event_at, with_model)

    def health(self) -> Health:
        return Health(alive=True, ready=True)

    def predictor(self) -> Predictor | None:
        if not self.has_model:
            return None
        return Predictor(self._trainer, Extractor(Fields()), self.lock)


class Monitored(base.Wrapper[Any], base.Classifier):
    """The wrapper that `Monitor.watch` returns. Its clones and pickles are the bare model."""

    def __init__(self, model: base.Classifier, loop: UserLoop) -> None:
        self.model = model
        self.loop = loop

    @property
    def _wrapped_model(self) -> base.Classifier:
        return self.model

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Any:
        return self.model.clone(new_params, include_attributes)

    def __reduce__(self) -> tuple[Any, ...]:
        return _itself, (self.model,)

    def __repr__(self) -> str:
        return repr(self.model)

    def learn_one(self, x: dict[Any, Any], y: Any, w: float = 1.0) -> None:
        self.loop.learn(x, y, w)

    def predict_one(self, x: dict[Any, Any], **kwargs: Any) -> Any:
        with self.loop.lock:
            return self.model.predict_one(x, **kwargs)

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, float]:
        with self.loop.lock:
            return self.model.predict_proba_one(x, **kwargs)


def _itself(model: base.Classifier) -> base.Classifier:
    return model
