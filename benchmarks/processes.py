"""Measures whole processes. Those still running are read from /proc, which needs Linux."""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.support.cli import Service
from tests.support.programs import MissingProgram, free_port, wait_until

from .bench import Bench
from .race import Lap

PEERS = Path(__file__).with_name("peers")


def timed(*arguments: object, python: Path | None = None) -> tuple[Lap, str]:
    """Runs Python from its start to its exit. Also returns stdout followed by stderr."""
    # -P, or the other Python would import this checkout.
    command = [python or sys.executable, "-P", *map(str, arguments)]
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    seconds, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        raise RuntimeError(f"{done.args} exited with {done.returncode}:\n{done.stderr}")
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Lap(seconds, cpu), done.stdout + done.stderr


def learn(bench: Bench, events: int, *arguments: object, python: Path | None = None) -> Lap:
    """Our command as a service runs it: with the metrics served, and checkpoints."""
    state = bench.new_path(".state")
    options = ["--state", state, "--checkpoint-every", "1s", "--listen", free_port()]
    options += ["--summary", "-", "--quiet"]
    lap, output = timed("-m", "stream_perceptron", "learn", *arguments, *options, python=python)
    state.unlink()
    summary = json.loads(output.splitlines()[0])
    assert summary["labelled"] == events, summary
    return lap._replace(error=100 * summary["error_rate"])


def peer(script: str, events: int, *arguments: object) -> Lap:
    """A script in peers/, which prints how many events it took and, if it learns, its error."""
    lap, output = timed(PEERS / script, *arguments)
    taken, error = output.split()[:2]
    assert int(taken) == events, output
    return lap._replace(error=float(error))


@contextmanager
def serving(*arguments: object) -> Iterator[Service]:
    """A `learn` in the background, once it is ready."""
    if not Path("/proc/self/stat").exists():
        raise MissingProgram("it reads /proc, which this system lacks")
    with Service("learn", *arguments, "--quiet") as service:
        wait_until(lambda: service.request("/readyz")[0] == 200, 60, "the trainer to be ready")
        yield service


def cpu_seconds(service: Service) -> float:
    fields = Path(f"/proc/{service.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(service: Service, *, peak: bool = False) -> float:
    """Resident memory."""
    status = Path(f"/proc/{service.process.pid}/status").read_text()
    return int(status.partition("VmHWM:" if peak else "VmRSS:")[2].split()[0]) * 1024 / 1e6
