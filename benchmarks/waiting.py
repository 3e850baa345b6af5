"""Twenty million events that wait for chargebacks: speed, memory, pauses and restarts."""

import json
import random
import threading
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from tests.support.cli import Service

from .accuracy import print_table
from .bench import Bench
from .processes import cpu_seconds, megabytes, serving, timed
from .race import figure

# Events so far, after each of three runs. One in 200 gets its chargeback, and waits no more.
SIZES = (2_020_000, 18_100_000, 20_120_000)
APART = 0.38  # seconds between events, so that all of them just fit within the timeout
CHARGEBACK_EVERY, LATEST_CHARGEBACK = 200, int(3 * 86400 / APART)  # in events
OPTIONS = ["--label", "y", "--id", "id", "--time", "t", "--scale", "--ignore", "memo"]
OPTIONS += ["--label-timeout", "90d", "--assume-after", "1h", "--default-label", "ok"]


def id_of(number: int) -> int:
    """Scattered, as UUIDs are. Ids that count up would flatter an index."""
    return number * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128


def payments(start: int, stop: int) -> Iterator[bytes]:
    """JSON lines of 500 bytes, and the chargebacks among them, a thousand at a time."""
    rng, bodies = random.Random(start), []
    for _ in range(1000):
        fields = {f"x{i}": round(rng.gauss(0, 1), 3) for i in range(10)}
        fields |= {"shop": f"s{rng.randrange(500)}", "memo": rng.randbytes(250).hex()}
        bodies.append(json.dumps(fields, separators=(",", ":"))[1:441].encode() + b'"}\n')
    for first in range(start, stop, 1000):
        lines = []
        for number, body in enumerate(bodies, first):
            moment = 1_600_000_000 + number * APART
            lines.append(b'{"id":"%032x","t":%.1f,%b' % (id_of(number), moment, body))
            if number % CHARGEBACK_EVERY == 0:
                earlier = id_of(max(number - rng.randrange(LATEST_CHARGEBACK), 0))
                lines.append(b'{"id":"%032x","t":%.1f,"y":"fraud"}\n' % (earlier, moment))
        yield b"".join(lines)


def ask_until(done: threading.Event, service: Service, waits: list[float]) -> None:
    """A request waits for whatever holds the loop: a checkpoint, or a write to the store."""
    while not done.wait(0.02):
        started = time.perf_counter()
        service.request("/predict", b'{"x0": 1}')
        waits.append(time.perf_counter() - started)


def grow(state: Path, start: int, stop: int) -> list[str]:
    done, waits = threading.Event(), []
    with serving(*OPTIONS, "--state", state) as service:
        asking = threading.Thread(target=ask_until, args=(done, service, waits))
        cpu, began = cpu_seconds(service), time.perf_counter()
        asking.start()
        try:
            service.process.stdin.writelines(payments(start, stop))
            service.process.stdin.flush()
            service.wait_for("lifetime_events", stop)
        finally:
            done.set()
            asking.join()
        seconds, cpu = time.perf_counter() - began, cpu_seconds(service) - cpu
        memory, waiting = megabytes(service, peak=True), service.metric("waiting_events")
        assert service.stop() == 0
    restart = ["-m", "stream_perceptron", "learn", "/dev/null", "--state", state, "--quiet"]
    restart_seconds = min(timed(*restart)[0].seconds for _ in range(3))
    store = state.with_name(state.name + ".waiting")
    rates = [f"{(stop - start) / taken:,.0f}" for taken in (seconds, cpu)]
    waits.sort()
    pauses = [waits[int(0.99 * len(waits))] * 1000, waits[-1] * 1000]
    sizes = [path.stat().st_size / 1e6 for path in (state, store)]
    return [f"{waiting:,.0f}", *rates, *map(figure, (memory, *pauses, restart_seconds, *sizes))]


def run(bench: Bench) -> None:
    state, sizes = bench.new_path(".state"), [0, *(round(bench.size(n), -3) for n in SIZES)]
    print_table(
        "Events of 500 bytes that wait on disk",
        [
            *("waiting", "events a second", "a second of CPU", "peak memory, MB"),
            *("p99 pause, ms", "longest, ms", "restart, s", "state, MB", "store, MB"),
        ],
        [grow(state, start, stop) for start, stop in pairwise(sizes)],
    )
