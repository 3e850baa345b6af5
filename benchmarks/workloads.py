"""Seeded synthetic events, and events written as files."""

import itertools
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from stream_perceptron import AutoPerceptron

from .datasets import Dataset, Sample

KEYS = [f"x{i}" for i in range(20)]
NOISE = 0.05
CATEGORY_FIELDS = 10
# Vowpal Wabbit's names for these fields, so that both sides can read the very same file.
LABEL, TEXT = "_label", "_text"
TITLES = {"adult": "mixed categories", "SMS": "sparse text", "letter": "26 classes"}


def dense_arrays(
    events: int, noise: float = NOISE, decimals: int | None = 4
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Normal numbers with so many decimals; labels ±1 by a plane, and a few of them flipped."""
    random = np.random.default_rng(0)
    plane = random.standard_normal(len(KEYS))
    X = random.standard_normal((events, len(KEYS)))
    if decimals is not None:
        X = X.round(decimals)
    return X, np.where((X @ plane > 0) ^ (random.random(events) < noise), 1, -1)


def dense(events: int, decimals: int | None = 4) -> Iterator[Sample]:
    for x, y in zip(*dense_arrays(events, NOISE, decimals), strict=True):
        yield dict(zip(KEYS, x.tolist(), strict=True)), int(y)


def dense_frame(events: int, decimals: int | None = 4) -> pl.DataFrame:
    X, y = dense_arrays(events, NOISE, decimals)
    return pl.DataFrame({**dict(zip(KEYS, X.T, strict=True)), LABEL: y})


def with_late_labels(events: int, delay: int) -> Iterator[bytes]:
    """Dense events with ids, as JSON lines. Each label has its own line, `delay` events later."""
    frame = dense_frame(events).with_row_index("id")
    unlabelled = frame.drop(LABEL).write_ndjson().encode().splitlines(keepends=True)
    labels = frame.select("id", LABEL).write_ndjson().encode().splitlines(keepends=True)
    for pair in itertools.zip_longest(unlabelled, [b""] * delay + labels, fillvalue=b""):
        yield b"".join(pair)


def orders(events: int) -> Iterator[Sample]:
    """Nested, with an id and a timestamp, as services log them."""
    start = datetime(2024, 1, 1, tzinfo=UTC)
    for i, (x, y) in enumerate(zip(*dense_arrays(events), strict=True)):
        numbers = x.tolist()
        order = {
            "id": f"order-{i}",
            "at": start + timedelta(milliseconds=50 * i),
            "user": {"country": f"c{i % 37}", "plan": f"p{i % 3}", "history": numbers[:4]},
            "device": {"system": f"s{i % 5}", "browser": f"b{i % 7}"},
            "basket": dict(zip(KEYS[4:12], numbers[4:12], strict=True)),
        }
        yield order, int(y)


def categories(events: int, features: int) -> Iterator[Sample]:
    """Each field takes its share of the features, all equally often: the worst case for caches."""
    keys = KEYS[:CATEGORY_FIELDS]
    for values in np.random.default_rng(0).integers(
        features // len(keys), size=(events, len(keys))
    ):
        numbers = values.tolist()
        yield {key: f"v{n}" for key, n in zip(keys, numbers, strict=True)}, numbers[0] % 2


def model_with(features: int) -> AutoPerceptron:
    """A model that has learned this many words."""
    model = AutoPerceptron(classes=(-1, 1), text="tag")
    for first in range(0, features, 100):
        words = " ".join(f"v{first + i}" for i in range(100))
        model.learn_one({"tag": words}, 1 if first % 200 else -1)
    return model


def repeated(dataset: Dataset, events: int) -> pl.DataFrame:
    """The set over and over, with labels as Vowpal Wabbit needs them: ±1, or counted from 1."""
    labels = dataset.labels
    codes = dict(zip(labels, (-1, 1) if len(labels) == 2 else itertools.count(1), strict=False))
    frame = pl.DataFrame([x | {LABEL: codes[y]} for x, y in dataset.samples])
    if dataset.text:
        frame = frame.rename({dataset.text: TEXT})
    return frame[np.arange(events) % len(frame)]


def json_lines(samples: Iterable[Sample]) -> Iterator[bytes]:
    return (msgspec.json.encode(x | {LABEL: y}) + b"\n" for x, y in samples)


def write_pairs(path: Path, frame: pl.DataFrame, after_label: str) -> None:
    """Lines of libsvm; or, with " | " after the label, of Vowpal Wabbit's own format."""
    features = frame.drop(LABEL).schema.items()
    pairs = [
        pl.format(f"{index}{':' if kind.is_numeric() else '='}{{}}", name)
        for index, (name, kind) in enumerate(features, 1)
    ]
    words = pl.concat_str(pairs, separator=" ", ignore_nulls=True)
    lines = frame.select(pl.format(f"{{}}{after_label}{{}}", LABEL, words))
    lines.write_csv(path, include_header=False, quote_style="never")


def write(path: Path, lines: Iterable[bytes]) -> Path:
    with path.open("wb") as file:
        file.writelines(lines)
    return path
