"""Exports a classifier's running error and counts to Prometheus."""

import ipaddress
import threading
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from river import base

from .user_loop import Monitored, UserLoop
from .watched import Watched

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
        self._watched = Watched()
        self._empty_loop = UserLoop(None, window)
        self._closed = threading.Event()
        self._server: Server | None = None

    @cached_property
    def registry(self) -> "CollectorRegistry":
        """The metrics, as prometheus-client takes them."""
        from .metrics import registry_for

        return registry_for(self._watched, self._empty_loop)

    def update(
        self, y_true: Any, y_pred: Any, probabilities: Mapping[Any, float] | None = None
    ) -> None:
        """Scores one prediction of yours."""
        with self._watched.lock:  # so that two threads do not each start a tally
            loop = self._watched.loop
            if not isinstance(loop, UserLoop) or loop.has_model:
                loop = UserLoop(None, self.window)
                self._watched.switch_to(loop)
        loop.score(y_true, y_pred, probabilities)

    def watch(self, model: base.Classifier) -> base.Classifier:
        """Wraps any river classifier: each `learn_one` first scores what it would predict.

        A monitor follows one loop at a time. A clone or a pickle of the wrapper is not watched.
        """
        loop = UserLoop(model, self.window)
        self._watched.switch_to(loop)
        return Monitored(model, loop)

    def serve(self, address: str | int = 9464, *, token: str | None = None) -> int:
        """Serves the status page, /metrics and the rest in the background; returns the port.

        The address is a port, on loopback, or "HOST:PORT". Port 0 takes a free one. Beyond
        loopback, whatever shows the model or the data needs `token` as the bearer token.
        """
        from .routes import Routes, queue_of
        from .server import Server, listen

        self.close()
        listener = listen(str(address))
        host, port = listener.getsockname()[:2]
        is_local = ipaddress.ip_address(host).is_loopback
        routes = Routes(self._watched, self.registry, token, is_local)
        self._server = Server(routes, listener, queue_of)
        self._closed = threading.Event()
        sampler = threading.Thread(
            target=self._watched.keep_sampling, args=[self._closed], daemon=True
        )
        sampler.start()
        return int(port)

    def close(self) -> None:
        """Stops serving."""
        self._closed.set()
        if self._server is not None:
            self._server.close()
            self._server = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def watched_by(monitor: Monitor) -> Watched:
    """For `feed` and the terminal. A method would become part of Monitor's public interface."""
    return monitor._watched
