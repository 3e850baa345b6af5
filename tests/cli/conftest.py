import gc
import json
import logging
from pathlib import Path
from typing import NamedTuple

import pytest

from stream_perceptron.cli import main


class Done(NamedTuple):
    status: int
    stdout: str
    stderr: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.stdout.splitlines()]


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs a command line in this process, in a folder that holds and.csv and xor.csv."""
    monkeypatch.chdir(tmp_path)
    Path("and.csv").write_text("a,b,y\n0,0,0\n0,1,0\n1,0,0\n1,1,1\n")
    Path("xor.csv").write_text("a,b,y\n0,0,0\n0,1,1\n1,0,1\n1,1,0\n")
    log = logging.getLogger("stream_perceptron")
    monkeypatch.setattr(log, "handlers", [])

    def run(line, *more, status=0):
        with pytest.raises(SystemExit) as exit_:
            main([*line.split(), *more], "stream-perceptron")
        done = Done(exit_.value.code, *capfd.readouterr())
        assert done.status == status, done.stderr
        return done

    yield run
    log.setLevel(logging.NOTSET)
    gc.unfreeze()


@pytest.fixture
def learn(cli):
    """The summary of a `learn` whose label is y."""

    def run(line, *more, status=0):
        return cli(f"learn --label y --summary - {line}", *more, status=status).lines[-1]

    return run
