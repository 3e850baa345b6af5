"""Every way out of a run, on the real process: what is saved, and what is said."""

import fcntl
import gzip
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import termios
from subprocess import PIPE

import pytest

from stream_perceptron import Perceptron, load
from stream_perceptron.connectors import feed
from tests.service.events import learned, lines, plain, saved_events, write
from tests.support.cli import COMMAND, Service, jsonl, learn, run
from tests.support.programs import wait_until

# The real command, with the waits after a signal cut from 10 and 50 seconds.
IMPATIENT = [
    sys.executable,
    "-c",
    "from stream_perceptron.connectors._loop import heartbeat; heartbeat.GRACE = 0.5\n"
    "from stream_perceptron.cli import _signals, main; _signals.LAST_RESORT = 8; main()",
]


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "events.jsonl", plain(20_000))


def ids_in(output):
    return [json.loads(line)["id"] for line in output.splitlines()]


def is_full(pipe):
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder) > 50_000


def test_a_hang_up_ends_the_run_as_sigterm_does(state):
    with Service("learn", "--label", "y", "--state", state) as service:
        service.send(plain(50))
        service.wait_for("events_total", 50)
        assert service.stop(signal.SIGHUP) == 0
    assert saved_events(state) == 50


def test_under_nohup_a_hang_up_is_ignored(state):
    def nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    with Service("learn", "--label", "y", "--state", state, preexec_fn=nohup) as service:
        service.wait_for("source_up", 1)
        service.process.send_signal(signal.SIGHUP)
        service.wait_for("last_event_age_seconds", service.metric("last_event_age_seconds") + 0.5)
        service.send(plain(50))
        service.wait_for("events_total", 50)


def test_a_closed_stdout_saves_the_state_and_the_next_run_ends_as_a_whole_one(source, state):
    arguments = [source, "--label", "y", "--state", state, "--predictions", "-"]
    with subprocess.Popen([*COMMAND, "learn", *arguments], stdout=PIPE, stderr=PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait(60) == 0
    saved = saved_events(state)
    assert 0 < saved < 20_000
    rest = ids_in(run("learn", *arguments).stdout)
    assert rest == list(range(rest[0], 20_001))
    assert rest[0] <= saved
    learn(source, "--label", "y", "--state", state.with_name("whole"))
    assert learned(load(state)) == learned(load(state.with_name("whole")))


def test_sigterm_on_a_full_pipe_ends_the_run_and_each_prediction_comes_once(source, state):
    arguments = ["learn", source, "--label", "y", "--state", state, "--predictions", "-"]
    with subprocess.Popen([*IMPATIENT, *arguments], stdout=PIPE, stderr=PIPE) as process:
        wait_until(lambda: is_full(process.stdout))
        process.terminate()
        assert process.wait(60) == 0
        first, said = process.stdout.read(), process.stderr.read()
    assert b"unwritten predictions for the next run" in said
    assert ids_in(first) + ids_in(run(*arguments).stdout) == list(range(1, 20_001))


def test_without_a_state_a_full_pipe_at_the_exit_is_a_failure(source):
    arguments = ["learn", source, "--label", "y", "--predictions", "-"]
    with subprocess.Popen([*IMPATIENT, *arguments], stdout=PIPE, stderr=PIPE) as process:
        wait_until(lambda: is_full(process.stdout))
        process.terminate()
        assert process.wait(60) == 1
        assert b"cannot write stdout: nothing reads from it" in process.stderr.read()


def test_sigterm_while_a_fifo_has_no_reader_ends_the_run_and_loses_nothing(source, state):
    os.mkfifo(fifo := state.with_name("fifo"))
    arguments = ["learn", source, "--label", "y", "--state", state]
    with subprocess.Popen([*IMPATIENT, *arguments, "--predictions", fifo]) as process:
        wait_until(state.with_name("state.lock").exists)
        process.terminate()
        assert process.wait(60) == 0
    assert ids_in(run(*arguments, "--predictions", "-").stdout) == list(range(1, 20_001))


def test_a_blocked_stderr_cannot_hold_the_process_after_a_signal(source, state):
    arguments = ["learn", source, "--label", "y", "--state", state, "--predictions", "-"]
    command = [*IMPATIENT, *arguments]
    with subprocess.Popen(command, stdout=PIPE, stderr=subprocess.STDOUT) as process:
        wait_until(lambda: is_full(process.stdout))
        filler = os.open(f"/proc/{process.pid}/fd/2", os.O_WRONLY | os.O_NONBLOCK)
        with pytest.raises(BlockingIOError):
            list(iter(lambda: os.write(filler, b"\n"), 0))
        os.close(filler)
        process.terminate()
        assert process.wait(60) == 1
    assert saved_events(state) > 0


@pytest.mark.parametrize("output", ["predictions", "dead-letters"])
def test_a_full_disk_under_an_output_loses_none_of_stdin(output, state, tmp_path):
    records = [*plain(30), {"a": 1e200, "y": "ham"}, *plain(30)]
    arguments = ["learn", "--label", "y", "--state", state]
    failed = run(*arguments, f"--{output}", "/dev/full", stdin=jsonl(records))
    assert (failed.returncode, saved_events(state)) == (1, 60)
    assert "cannot write /dev/full: No space left on device" in failed.stderr
    assert "the state keeps" in run(*arguments).stderr  # still, with nowhere to write them
    assert run(*arguments, f"--{output}", tmp_path / "out").returncode == 0
    assert run(*arguments, f"--{output}", tmp_path / "out").returncode == 0
    expected = [31] if output == "dead-letters" else [n for n in range(1, 62) if n != 31]
    assert [line["id"] for line in lines(tmp_path / "out")] == expected


def test_a_disk_that_fills_in_mid_line_gets_each_prediction_once(source, state, tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    arguments = [source, "--label", "y", "--state", state, "--predictions", tmp_path / "out"]
    assert run("learn", *arguments, preexec_fn=small_disk).returncode == 1
    assert saved_events(state) > 0
    learn(*arguments)
    assert [line["id"] for line in lines(tmp_path / "out")] == list(range(1, 20_001))


def test_a_trainer_whose_folder_was_made_again_leaves_the_new_state_alone(tmp_path):
    (folder := tmp_path / "folder").mkdir()
    arguments = ["--label", "y", "--state", folder / "state"]
    with Service("learn", *arguments, "--checkpoint-every", 0.05) as first:
        first.send(plain(50))
        wait_until(lambda: saved_events(folder / "state") == 50)
        first.process.send_signal(signal.SIGSTOP)
        shutil.rmtree(folder)
        folder.mkdir()
        learn(*arguments, stdin=jsonl(plain(7)))
        first.process.send_signal(signal.SIGCONT)
        assert first.wait() == 1
        assert "lost the lock" in first.stderr
        (rescued,) = folder.glob("state.rescued-*")
        assert str(rescued) in first.stderr
    assert (saved_events(folder / "state"), saved_events(rescued)) == (7, 50)


def test_a_source_that_fails_saves_what_came_before(state):
    cut = gzip.compress(jsonl(plain(5000)).encode())[:-200]
    command = [*COMMAND, "learn", "--label", "y", "--state", state]
    done = subprocess.run(command, input=cut, capture_output=True, timeout=60)
    assert (done.returncode, b"cannot read stdin" in done.stderr) == (1, True)
    assert 4000 < saved_events(state) < 5000


def test_a_failure_in_the_middle_of_an_event_leaves_the_last_checkpoint_and_says_so(state, caplog):
    class Explosive:
        def items(self):
            raise RuntimeError("boom")

    feed(Perceptron(), [({"a": 1}, "ham")], state=state)
    before = state.read_bytes()
    with pytest.raises(RuntimeError, match="boom"):
        feed(Perceptron(), [({"a": 2}, "spam"), (Explosive(), "ham")], state=state)
    assert state.read_bytes() == before
    assert "in the middle of an event" in caplog.text
