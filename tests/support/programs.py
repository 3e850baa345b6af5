"""Finding, running and waiting for outside programs. Importing this does not need pytest."""

import os
import random
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

TOOLS = Path(__file__).resolve().parents[2] / ".tools"


class MissingProgram(Exception):
    """An outside program is not on this machine. The message says which."""


def which(name: str) -> str | None:
    return shutil.which(name) or shutil.which(name, path=TOOLS / "bin")


def find(name: str) -> str:
    """The path of a program on PATH or in .tools/bin."""
    if path := which(name):
        return path
    raise MissingProgram(f"{name} is not installed (looked on PATH and in .tools/bin)")


@contextmanager
def skip_if_missing() -> Iterator[None]:
    """Turn MissingProgram into a skip, except in CI, where a skip would go unnoticed."""
    import pytest

    try:
        yield
    except MissingProgram as missing:
        if os.environ.get("CI") == "true":
            pytest.fail(f"{missing}, and CI=true allows no skipping", pytrace=False)
        pytest.skip(str(missing))


def require(name: str) -> str:
    """The path of a program that a test cannot do without. Prometheus is fetched if need be."""
    from .prometheus import PROGRAMS, provide

    with skip_if_missing():
        return provide(name) if name in PROGRAMS else find(name)


def run(*command: str | Path, input: bytes = b"", cwd: Path | None = None) -> str:
    """Run a command to its end and return its output, which a failure also shows."""
    done = subprocess.run(command, input=input, cwd=cwd, capture_output=True, timeout=600)
    output = (done.stdout + done.stderr).decode(errors="replace")
    if done.returncode:
        raise RuntimeError(f"{command[0]} exited with {done.returncode}:\n{output[-4000:]}")
    return output


_ports_given: set[int] = set()


def free_port() -> int:
    """A loopback port that nothing listens on."""
    # Below the ephemeral range, or an outgoing connection could take it while its server restarts.
    while True:
        port = random.SystemRandom().randrange(10_000, 32_000)
        if port not in _ports_given:
            with suppress(OSError), socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
                _ports_given.add(port)
                return port


def wait_until(condition: Callable[[], T | None], timeout: float = 30, what: str = "") -> T:
    """Call `condition` until it returns something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            what = what or getattr(condition, "__qualname__", repr(condition))
            raise TimeoutError(f"waited {timeout} s for {what}; it last gave {value!r}")
        time.sleep(0.05)
    return value


class Server:
    """A background process that writes to a log file and dies with this interpreter."""

    def __init__(self, command: list[str], log: Path):
        self.log = log
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT
            )
        # The pipe closes however this interpreter ends, even by SIGKILL, when atexit would not run.
        self._tether = subprocess.Popen(
            ["/bin/sh", "-c", f"read _; kill -9 {self.process.pid}"],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def wait_for_log(self, text: str, timeout: float = 120) -> None:
        """Return once the log has `text`. A server that does not get there is killed."""

        def logged() -> bool:
            return text in self.log.read_text(errors="replace")

        try:
            with suppress(TimeoutError):
                wait_until(lambda: logged() or self.process.poll() is not None, timeout)
            if not logged():
                tail = self.log.read_text(errors="replace")[-4000:]
                raise RuntimeError(f"{self.process.args[0]} did not start. {self.log}:\n{tail}")
        except BaseException:
            self.kill()
            raise

    def stop(self, timeout: float = 30) -> None:
        try:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(timeout)
        finally:
            self.kill()

    def kill(self) -> None:
        self.process.kill()
        self._tether.kill()
        self._tether.wait()
        self._tether.stdin.close()
        self.process.wait()
