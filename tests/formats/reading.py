"""Reads bytes as `feed` would, and gives the events instead of learning them."""

import tempfile
from pathlib import Path

from stream_perceptron._errors import BadEvent
from stream_perceptron.connectors import open_source
from stream_perceptron.connectors._sources.source import Plan


def batches(data, suffix, *, learns=True, label="y", **options):
    wanted = {name: options.pop(name, ()) for name in ("verbatim", "numeric", "classes")}
    wanted["is_legacy"] = options.pop("is_legacy", False)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"data{suffix}")
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        source = open_source(path, label=label, **options).source
        try:
            source.open(Plan(needs_label=learns, **wanted))
            while not source.ended:
                if batch := source.read(0):
                    yield batch
        finally:
            source.close()


def read(data, suffix=".csv", **options):
    """Each event with all its fields, and "line N: CAUSE" for each rejected record."""
    return [
        f"line {batch.records.place(i).split()[-1]}: {event}"
        if isinstance(event, BadEvent)
        else batch.decoder.document(batch.records, i)
        for batch in batches(data, suffix, **options)
        for i, event in enumerate(batch.events)
    ]
