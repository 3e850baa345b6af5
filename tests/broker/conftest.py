import os

import pytest

from tests.broker.team import Team

# Stands for a release of kafka-python in which a private name that we use has moved.
MOVE_A_PRIVATE_NAME = """
from kafka.record.default_records import DefaultRecordBatch as Batch
uncompress = Batch._maybe_uncompress
del Batch._maybe_uncompress
Batch.__iter__ = lambda batch: uncompress(batch) or batch
"""


@pytest.fixture(params=["kafka-python", "librdkafka"])
def client(request, monkeypatch):
    """Runs the test's commands on each client in turn."""
    monkeypatch.setenv("STREAM_PERCEPTRON_KAFKA_CLIENT", request.param)
    return request.param


@pytest.fixture(
    params=["kafka-python", "librdkafka", pytest.param("public", marks=pytest.mark.slow)]
)
def reader(request, monkeypatch):
    """As `client`, and also through kafka-python's public way of reading."""
    if request.param == "public":
        request.getfixturevalue("_public_reading")
    client = "librdkafka" if request.param == "librdkafka" else "kafka-python"
    monkeypatch.setenv("STREAM_PERCEPTRON_KAFKA_CLIENT", client)
    return client


@pytest.fixture
def _public_reading(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("site")
    (folder / "sitecustomize.py").write_text(MOVE_A_PRIVATE_NAME)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)


@pytest.fixture
def _short_timeouts(monkeypatch):
    monkeypatch.setenv("STREAM_PERCEPTRON_KAFKA_SESSION_TIMEOUT_MS", "3000")
    monkeypatch.setenv("STREAM_PERCEPTRON_KAFKA_HEARTBEAT_INTERVAL_MS", "300")
    monkeypatch.setenv("STREAM_PERCEPTRON_KAFKA_TRANSACTION_TIMEOUT_MS", "6000")


@pytest.fixture
def team(broker, _short_timeouts):
    with Team(broker) as team:
        yield team
