"""What needs a real process: pipes, signals, closed streams and terminals."""

import contextlib
import gzip
import json
import os
import pty
import select
import signal
import subprocess
from subprocess import PIPE

import pytest

from tests.support.cli import COMMAND, jsonl, learn, run

AND = jsonl({"a": a, "b": b, "y": a & b} for a in (0, 1) for b in (0, 1))
LEARN = [*COMMAND, "learn", "--label", "y"]
TERMINAL = {"PATH": os.environ["PATH"], "TERM": "xterm", "LC_ALL": "C.UTF-8", "COLUMNS": "100"}


@contextlib.contextmanager
def learning(*arguments, **streams):
    streams = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE} | streams
    with subprocess.Popen([*LEARN, *arguments], bufsize=0, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(descriptor, wanted):
    seen = b""
    while wanted not in seen:
        assert select.select([descriptor], [], [], 60)[0], seen
        chunk = os.read(descriptor, 2**16)
        assert chunk, seen
        seen += chunk
    return seen


@pytest.fixture
def terminal():
    """Our end, and the command's."""
    ends = pty.openpty()
    yield ends
    for end in ends:
        os.close(end)


@pytest.fixture
def broken_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


def test_stdin_is_spooled_for_later_passes():
    summary = learn("--label", "y", "--classes", "0,1", "--passes", 20, stdin=AND)
    assert summary["mistakes_per_pass"] == [2, 3, 3, 2, 1, 0]


@pytest.mark.parametrize(("cut", "status", "said"), [(0, 0, b"4 events"), (9, 1, b"cannot read")])
def test_gzip_on_stdin_is_read_and_a_cut_one_is_a_failure(cut, status, said):
    data = gzip.compress(AND.encode())
    done = subprocess.run(LEARN, input=data[: len(data) - cut], capture_output=True, timeout=60)
    assert (done.returncode, said in done.stderr) == (status, True)


@pytest.mark.parametrize(
    ("format", "header", "row"),
    [
        ("jsonl", b"", b'{"a": 1, "y": 1}\n'),
        ("csv", b"a,y\r\n", b'"1",1\r\n'),
        ("libsvm", b"", b"1 1:1\n"),
    ],
)
def test_a_slow_pipe_gets_each_prediction_before_its_next_event(format, header, row):
    with learning("--format", format, "--predictions", "-") as process:
        process.stdin.write(header)
        for number in (1, 2, 3):
            process.stdin.write(row)
            assert json.loads(read_until(process.stdout.fileno(), b"\n"))["id"] == number


def test_a_spent_budget_ends_the_command_while_the_pipe_is_open():
    with learning("--max-mistakes", "1") as process:
        process.stdin.write(AND.encode())
        assert process.wait(60) == 3


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_silent_pipe_with_the_summary(number):
    with learning("--predictions", "-", "--summary", "-") as process:
        process.stdin.write(AND.encode())
        read_until(process.stdout.fileno(), b'"label":1}\n')
        process.send_signal(number)
        assert process.wait(60) == 0
        summary = json.loads(process.stdout.read())
        assert (summary["stopped"], summary["events"]) == ("signal", 4)
        assert process.stderr.read().startswith(b"Stopped by a signal: 4 events")


def test_when_the_reader_of_stdout_has_gone_the_command_ends_quietly(broken_pipe):
    with learning("--predictions", "-", "--summary", "-", "--quiet", stdout=broken_pipe) as process:
        process.stdin.write(AND.encode())
        assert (process.wait(60), process.stderr.read()) == (0, b"")


def test_when_the_reader_of_stderr_has_gone_learning_goes_on(broken_pipe):
    with learning("--summary", "-", stderr=broken_pipe) as process:
        stdout, _ = process.communicate(b"junk\n" + AND.encode(), 60)
        assert (process.returncode, json.loads(stdout)["events"]) == (0, 4)


@pytest.mark.parametrize(
    ("closed", "status", "stderr"),
    [
        ("<&-", 1, "Error: cannot read stdin: Bad file descriptor\n"),
        (">&-", 1, "Error: cannot write stdout: Bad file descriptor\n"),
        ("2>&-", 0, ""),
    ],
)
def test_no_file_takes_the_place_of_a_closed_stream(tmp_path, closed, status, stderr):
    command = [*LEARN, "--predictions", "-", "--state", tmp_path / "m"]
    done = subprocess.run(
        ["sh", "-c", f'exec "$@" {closed}', "sh", *command],
        **{"input": AND, "capture_output": True, "text": True, "timeout": 60},
    )
    assert (done.returncode, done.stderr) == (status, stderr)


def test_a_log_gets_plain_rows_of_progress():
    with learning() as process:
        process.stdin.write(AND.encode() * 256)
        shown = read_until(process.stderr.fileno(), b"\n")
        assert shown.startswith(b"1,024 events, error ")
        assert b"\x1b" not in shown


def test_a_terminal_gets_a_live_line_and_its_cursor_back(terminal):
    ours, theirs = terminal
    with learning(stderr=theirs, env=TERMINAL) as process:
        process.stdin.write(AND.encode())
        assert b"\x1b[?25l" in read_until(ours, b"4 events, error")
        process.stdin.close()
        assert b"\x1b[?25h" in read_until(ours, b"Reached the end")


def test_control_characters_in_the_input_never_reach_the_terminal(terminal, tmp_path):
    ours, theirs = terminal
    odd, state = "\x1b]0;x\x07\x9b2J\x7f", tmp_path / "m"
    events = [{odd: value, "y": f"{odd}{i}"} for i, value in enumerate([1, odd, 1e200, 2])]
    outputs = ["--predictions", "-", "--dead-letters", "-", "--summary", "-", "--state", state]
    with learning(*outputs, "--text", "typo", stdout=theirs, stderr=theirs) as process:
        process.stdin.write(jsonl(events).encode())
        process.stdin.close()
        shown = read_until(ours, b'"suggestion"').decode()
        assert process.wait(60) == 0
    for more in ([], ["--json"], ["--event", json.dumps({odd: 1})]):
        shown += run("inspect", "--state", state, *more).stdout
    assert "\\x1b]0;x" in shown
    assert "\\u009b2J" in shown
    assert all(character.isprintable() for character in shown if character not in "\r\n")
