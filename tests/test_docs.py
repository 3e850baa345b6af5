"""Runs the examples in the manual and in the docstrings, and follows the manual's links."""

import contextlib
import doctest
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def commands(block):
    """(command, expected output). A command goes on after a backslash, or in a here-document."""
    for part in re.split(r"^\$ ", block, flags=re.M)[1:]:
        command = re.match(
            r"[^\n]*<<-?'?(\w+)'?.*?^\1\n|(?:[^\n]*[\\|]\n)*[^\n]*\n", part, re.M | re.S
        )
        yield command[0], part[command.end() :]


@pages_with("pycon")
def test_python_examples_give_what_they_show(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(
        "\n".join(blocks(page, "pycon")), {}, page.name, "", 0
    )
    result = doctest.DocTestRunner(optionflags=FLAGS).run(test)
    assert (result.failed, result.attempted > 0) == (0, True)


@pytest.fixture
def shell(tmp_path):
    """Runs a command in bash. What it leaves running in the background ends with the test."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "no_proxy": "localhost,127.0.0.1"}
    started = []

    def run(command):
        process = subprocess.Popen(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=tmp_path,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            start_new_session=True,
        )
        started.append(process)
        output, errors = process.communicate(timeout=120)
        assert process.returncode == 0, (command, errors)
        return output

    yield run
    for process in started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@pages_with("console")
def test_shell_examples_give_what_they_show(page, shell):
    for block in blocks(page, "console"):
        for command, expected in commands(block):
            output = shell(command)
            assert doctest.OutputChecker().check_output(expected, output, FLAGS), (command, output)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings_that_exist(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        text = target.read_text("utf-8") if anchor and target.is_file() else ""
        headings = [re.sub(r"[^\w -]", "", h).lower() for h in re.findall(r"^#+ (.*)", text, re.M)]
        if not target.exists() or anchor not in ("", *(h.replace(" ", "-") for h in headings)):
            broken.append(link)
    assert broken == []
