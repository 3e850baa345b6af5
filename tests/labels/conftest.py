import dataclasses

import pytest

from stream_perceptron.connectors import LateLabels, feed, open_source
from tests.cli.conftest import cli as cli
from tests.cli.conftest import learn as learn
from tests.labels.joining import Recorder
from tests.service.events import write

LATE = [field.name for field in dataclasses.fields(LateLabels)]


@pytest.fixture
def join(tmp_path):
    """Feeds records, and labels from a second file if there are any."""

    def run(records, labels=None, model=None, time="t", **options):
        fields = {"label": "y", "id": "id", "time": time}
        settings = {name: options.pop(name) for name in LATE if name in options}
        if labels is not None:
            settings["source"] = open_source(write(tmp_path / "labels.jsonl", labels), **fields)
        fields |= {
            name: options.pop(name) for name in ("weight", "compare", "unwrap") if name in options
        }
        source = open_source(write(tmp_path / "events.jsonl", records), **fields)
        run.model = Recorder() if model is None else model
        report = feed(run.model, source, late_labels=LateLabels(**settings), **options)
        run.outcomes = {name: count for name, count in report.late_labels.items() if count}
        return report

    return run
