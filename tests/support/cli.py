"""Runs the real command in a real process."""

import json
import signal
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from contextlib import suppress

from prometheus_client.parser import text_string_to_metric_families

from tests.support.programs import free_port, wait_until

COMMAND = [sys.executable, "-m", "stream_perceptron"]


def jsonl(events):
    return "".join(json.dumps(event) + "\n" for event in events)


def run(*arguments, stdin="", **options):
    """The finished process, with its output as text."""
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(
        command, input=stdin, capture_output=True, encoding="utf-8", timeout=180, **options
    )


def learn(*arguments, stdin="", status=0, **options):
    """The summary of a `learn` that must exit with `status`."""
    done = run("learn", *arguments, "--summary", "-", stdin=stdin, **options)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


class Service:
    """A command in the background, listening on a port of its own. Killed on leaving `with`."""

    def __init__(self, *arguments, **options):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._stdout, self._stderr = (tempfile.NamedTemporaryFile() for _ in range(2))  # noqa: SIM115
        self.process = subprocess.Popen(
            [*COMMAND, *map(str, arguments), "--listen", str(self.port)],
            stdin=subprocess.PIPE,
            stdout=self._stdout,
            stderr=self._stderr,
            **options,
        )

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        self.kill()
        if kind is not None:
            print(self.stderr)

    @property
    def stdout(self):
        with open(self._stdout.name, encoding="utf-8") as file:
            return file.read()

    @property
    def stderr(self):
        with open(self._stderr.name, encoding="utf-8") as file:
            return file.read()

    def send(self, events):
        self.process.stdin.write(jsonl(events).encode())
        self.process.stdin.flush()

    def request(self, path, body=None, headers=None):
        """(status, text); the status is None if nothing answers."""
        request = urllib.request.Request(self.url + path, body, headers or {})
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(request, timeout=30) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read().decode()
        except OSError:
            return None, ""

    def metric(self, name, **labels):
        """The sum of the matching samples, named without the prefix; None if there are none."""
        # Tests poll this, and parsing the whole page costs more than serving it.
        lines = [line for line in self.request("/metrics")[1].split("\n") if name in line]
        values = [
            sample.value
            for family in text_string_to_metric_families("\n".join(lines))
            for sample in family.samples
            if sample.name == f"stream_perceptron_{name}"
            and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    def wait_for(self, name, at_least, timeout=60, **labels):
        def reached():
            assert self.process.poll() is None, self.stderr
            value = self.metric(name, **labels)
            return value is not None and value >= at_least

        wait_until(reached, timeout, f"{name} to reach {at_least}")

    def wait(self, timeout=120):
        return self.process.wait(timeout)

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.wait()

    def kill(self):
        self.process.kill()
        self.process.wait()
        with suppress(OSError):
            self.process.stdin.close()
