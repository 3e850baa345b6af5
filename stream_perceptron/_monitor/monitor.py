"""Exports a classifier's running error and counts to Prometheus."""

import time
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from river import base

from .watched import NO_MODEL, Watched

if TYPE_CHECKING:
    from prometheus_client import CollectorRegistry

    from .server import Server


class Monitor:
    """Metrics for one classifier, in a registry of their own.

    Give it to `feed`, or in your own loop use `watch` or `update`.

    Parameters
    ----------
    window
        How many labelled events count as recent.

    Examples
    --------
    >>> monitor = Monitor()
    >>> monitor.update(y_true="spam", y_pred="ham")
    >>> monitor.registry.get_sample_value("stream_perceptron_mistakes_total")
    1.0

    """

    def __init__(self, window: int = 1000) -> None:
        self.window = window
        self._nothing = self._watched = Watched(NO_MODEL, window)
        self._earlier: Counter[str] = Counter()  # from loops that have ended
        self._server: Server | None = None

    @cached_property
    def registry(self) -> "CollectorRegistry":
        """The metrics, as prometheus-client takes them."""
        from .metrics import registry_for

        return registry_for(self)

    def update(
        self, y_true: Any, y_pred: Any, probabilities: Mapping[Any, float] | None = None
    ) -> None:
        """Scores one prediction of yours."""
        with self._nothing.lock:  # or two threads could each start a tally
            if self._watched is self._nothing or self._watched.model is not NO_MODEL:
                self._attach(Watched(NO_MODEL, self.window))
        with self._watched.lock:
            self._watched.trainer.observe(y_true, y_pred, probabilities)
            self._watched.last_event = time.monotonic()

    def watch(self, model: base.Classifier) -> base.Classifier:
        """Wraps any river classifier: each `learn_one` first scores what it would predict.

        A monitor follows one loop at a time. A clone or a pickle of the wrapper is not watched.
        """
        watched = Watched(model, self.window)
        self._attach(watched)
        return _Monitored(model, watched)

    def serve(self, address: str | int = 9464, *, token: str | None = None) -> int:
        """Serves /metrics, /healthz, /readyz and /predict in the background; returns the port.

        The address is a port, on loopback, or "HOST:PORT". Port 0 takes a free one. Beyond
        loopback, /predict answers only with `token` as the bearer token.
        """
        from .server import Server

        self.close()
        self._server = Server(self, str(address), token)
        return self._server.port

    def close(self) -> None:
        """Stops serving."""
        if self._server is not None:
            self._server.close()
            self._server = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _attach(self, watched: Watched) -> None:
        previous = self._watched
        with previous.lock:
            earlier = self._earlier + previous.own_counts() + previous.operations
            self._earlier, self._watched = earlier, watched


class _Monitored(base.Wrapper[Any], base.Classifier):
    def __init__(self, model: base.Classifier, watched: Watched) -> None:
        self.model = model
        self.watched = watched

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
        with self.watched.lock:
            self.watched.trainer.step(None, x, y, w)
            self.watched.last_event = time.monotonic()

    def predict_one(self, x: dict[Any, Any], **kwargs: Any) -> Any:
        with self.watched.lock:
            return self.model.predict_one(x, **kwargs)

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, float]:
        with self.watched.lock:
            return self.model.predict_proba_one(x, **kwargs)


def _itself(model: base.Classifier) -> base.Classifier:
    return model
