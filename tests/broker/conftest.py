import pytest


@pytest.fixture(params=["kafka-python", "librdkafka"])
def client(request, monkeypatch):
    """Runs the test's commands on each client in turn."""
    monkeypatch.setenv("STREAM_PERCEPTRON_KAFKA_CLIENT", request.param)
    return request.param
