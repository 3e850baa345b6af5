import pytest

from tests.broker.team import Team


@pytest.fixture(params=["kafka-python", "librdkafka"])
def client(request, monkeypatch):
    """Runs the test's commands on each client in turn."""
    monkeypatch.setenv("STREAM_PERCEPTRON_KAFKA_CLIENT", request.param)
    return request.param


@pytest.fixture
def _short_timeouts(monkeypatch):
    monkeypatch.setenv("STREAM_PERCEPTRON_KAFKA_SESSION_TIMEOUT_MS", "3000")
    monkeypatch.setenv("STREAM_PERCEPTRON_KAFKA_HEARTBEAT_INTERVAL_MS", "300")
    monkeypatch.setenv("STREAM_PERCEPTRON_KAFKA_TRANSACTION_TIMEOUT_MS", "6000")


@pytest.fixture
def team(broker, _short_timeouts):
    with Team(broker) as team:
        yield team
