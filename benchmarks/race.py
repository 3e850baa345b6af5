"""Times rivals in turn, and tabulates the result."""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

HEADER = (
    *("work", "against", "events", "ours, µs", "theirs, µs", "speed-up (range)", "in CPU time"),
    *("our error, %", "their error, %"),
)


class Lap(NamedTuple):
    seconds: float
    cpu: float
    error: float = math.nan  # in percent


def race(sides: Mapping[str, Callable[[], Lap]], rounds: int) -> dict[str, list[Lap]]:
    """Each side runs once a round, and the order turns, so a slow spell hits them all alike."""
    laps: dict[str, list[Lap]] = {name: [] for name in sides}
    order = list(sides)
    for _ in range(rounds):
        for name in order:
            laps[name].append(sides[name]())
        order.append(order.pop(0))
    return laps


def median(laps: Sequence[Lap]) -> Lap:
    return Lap(*map(statistics.median, zip(*laps, strict=True)))


def row(work: str, peer: str, events: int, ours: list[Lap], theirs: list[Lap]) -> list[str]:
    """The cells under HEADER. The range is that of the ratios within each round."""
    ratios = [their.seconds / our.seconds for our, their in zip(ours, theirs, strict=True)]
    our, their = median(ours), median(theirs)
    return [
        work,
        peer,
        f"{events:,}",
        *(figure(lap.seconds / events * 1e6) for lap in (our, their)),
        f"{figure(their.seconds / our.seconds)}× ({figure(min(ratios))}–{figure(max(ratios))})",
        f"{figure(their.cpu / our.cpu)}×",
        *("" if math.isnan(lap.error) else f"{lap.error:.2f}" for lap in (our, their)),
    ]


def figure(value: float) -> str:
    """Three digits, and never an exponent."""
    digits = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{max(digits, 0)}f}"


def percentiles(seconds: Sequence[float]) -> list[str]:
    """The median, the 99th percentile and the maximum, in milliseconds."""
    cuts = statistics.quantiles(seconds, n=100, method="inclusive")
    return [figure(value * 1000) for value in (cuts[49], cuts[98], max(seconds))]
