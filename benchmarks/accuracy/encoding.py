"""What the peers need done to an event. They see a number before it is scaled, which helps them."""

import datetime
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from river import preprocessing

from ..datasets import Dataset

MANY_VALUES = 50


def typed_events(dataset: Dataset) -> Iterator[dict[str, Any]]:
    """Without nulls, with codes as strings, and with a time as its hour and weekday."""
    for x, _ in dataset.samples:
        event: dict[str, Any] = {}
        for key, value in x.items():
            if value is None:
                continue
            if key in dataset.dates:
                moment = datetime.datetime.fromisoformat(value)
                event[f"{key}.hour"], event[f"{key}.weekday"] = moment.hour, moment.weekday()
            elif key in dataset.categorical:
                event[key] = str(value)
            else:
                event[key] = value
        yield event


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def encode(dataset: Dataset, *, scale: bool) -> Iterator[dict[str, float]]:
    """One-hot categories, word tokens and, if asked, standard numbers."""
    scaler = preprocessing.StandardScaler()
    for x in typed_events(dataset):
        features = {k: v for k, v in x.items() if not isinstance(v, str)}
        if scale:
            scaler.learn_one(features)
            features = scaler.transform_one(features)
        for key, value in x.items():
            if key in dataset.text_fields:
                features |= dict.fromkeys(words(value), 1.0)
            elif isinstance(value, str):
                features[f"{key}={value}"] = 1.0
        yield features


def count_words(dataset: Dataset) -> Iterator[dict[str, int]]:
    for x, _ in dataset.samples:
        yield Counter(word for field in dataset.text_fields for word in words(x[field]))


def encode_densely(dataset: Dataset) -> Iterator[dict[str, float]]:
    """For trees, the same numbers in every event.

    A category is one-hot. A field with many values is instead the share of positives among the
    earlier events that had its value.
    """
    events = list(typed_events(dataset))
    values: dict[str, set[str]] = defaultdict(set)
    blank: dict[str, float] = {}
    for x in events:
        for key, value in x.items():
            if isinstance(value, str):
                values[key].add(value)
            else:
                blank[key] = 0.0
    rated = [key for key in values if len(values[key]) > MANY_VALUES]
    for key in values:
        if key not in rated:
            blank |= {f"{key}={value}": 0.0 for value in sorted(values[key])}

    seen: Counter[Any] = Counter()
    positives: Counter[Any] = Counter()
    positive, all_positives = dataset.labels[-1], 0
    for i, (x, (_, y)) in enumerate(zip(events, dataset.samples, strict=True)):
        features = dict(blank)
        for key, value in x.items():
            if not isinstance(value, str):
                features[key] = value
            elif key not in rated:
                features[f"{key}={value}"] = 1.0
        prior = (all_positives + 0.5) / (i + 1)
        for key in rated:
            category = key, x.get(key)
            features[key] = (positives[category] + 2 * prior) / (seen[category] + 2)
            seen[category] += 1
            positives[category] += y == positive
        all_positives += y == positive
        yield features


def scaled_densely(dataset: Dataset) -> Iterator[dict[str, float]]:
    """As `encode_densely`, with the event's own numbers standardised."""
    scaler = preprocessing.StandardScaler()
    for x, features in zip(typed_events(dataset), encode_densely(dataset), strict=True):
        numbers = {k: v for k, v in x.items() if not isinstance(v, str)}
        scaler.learn_one(numbers)
        yield features | scaler.transform_one(numbers)
