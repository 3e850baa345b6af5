from types import SimpleNamespace

from stream_perceptron import Perceptron
from stream_perceptron._monitor import throttle


def test_only_a_slow_figure_is_kept_and_only_for_a_while(monkeypatch):
    clock, model = SimpleNamespace(now=0.0), Perceptron()
    monkeypatch.setattr(throttle, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def figure(seconds):
        def find():
            clock.now += seconds
            return clock.now

        return throttle.throttled(model, "figure", find)

    assert [figure(0.01), figure(0.01)] == [0.01, 0.02]
    assert [figure(1), figure(1)] == [1.02, 1.02]
    clock.now = 60
    assert figure(1) == 61
