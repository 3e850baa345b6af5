"""A source made of any iterable of (x, y)."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from stream_perceptron._errors import BadEvent, ConnectorError

from .source import Batch, Plan, Positions, Source


class Samples(Source):
    name = "samples"

    def __init__(self, samples: Iterable[Any]) -> None:
        self.samples, self.count = samples, 0
        self.can_rewind = not isinstance(samples, Iterator)
        # Anything but a list may be live: reading ahead would wait, and take what is not used.
        self.batch_size = 256 if isinstance(samples, Sequence) else 1

    def open(self, plan: Plan) -> bool:
        self.rewind({}, 1)
        return False

    def rewind(self, positions: Positions, pass_number: int) -> None:
        self.iterator, self.count, self.ended = iter(self.samples), 0, False
        self.is_repeat = pass_number > 1

    def read(self, timeout: float) -> Batch | None:
        records = list(itertools.islice(self.iterator, self.batch_size))
        if not records:
            if self.is_repeat and not self.count:
                raise ConnectorError("the samples can be read only once: pass iter(samples)")
            self.ended = True
            return None
        first, self.count = self.count + 1, self.count + len(records)
        return Batch(self.name, records, _decode, first.__add__, lambda i: f"sample {first + i}")

    def progress(self) -> float | None:
        if isinstance(self.samples, Sequence) and self.samples:
            return self.count / len(self.samples)
        return None


def _decode(samples: Sequence[Any]) -> list[Any]:
    return [
        (*sample, None) if type(sample) is tuple and len(sample) == 2 else _unusual(sample)
        for sample in samples
    ]


def _unusual(sample: Any) -> Any:
    match sample:
        case (x, y):
            return x, y, None
        case (x, y, dict(options)):  # river's datasets give keyword arguments this way
            return x, y, options.get("w")
        case (x, y, weight):
            return x, y, weight
    return BadEvent(f"a sample is (x, y) or (x, y, w), not {sample!r:.60}", "malformed")
