"""Runs the examples in the manual and in the docstrings, and follows the manual's links."""

import doctest
import os
import re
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


@pages_with("console")
def test_shell_examples_give_what_they_show(page, tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for block in blocks(page, "console"):
        for command, expected in commands(block):
            done = subprocess.run(
                ["bash", "-o", "pipefail", "-c", command],
                cwd=tmp_path,
                env=os.environ | {"PATH": path},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                timeout=120,
            )
            assert done.returncode == 0, (command, done.stderr)
            matches = doctest.OutputChecker().check_output(expected, done.stdout, FLAGS)
            assert matches, (command, done.stdout)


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
