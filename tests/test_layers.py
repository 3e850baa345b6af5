"""What may import what. import-linter cannot see the compiled modules, nor what a run loads."""

import os
import re
import tomllib
from pathlib import Path

import pytest

from tests.support.cli import run

ROOT = Path(__file__).parents[1]
CONTRACTS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"][
    "contracts"
]
IMPORT = re.compile(r"^ *from (stream_perceptron[\w.]*) c?import (\w+)", re.MULTILINE)


def imports():
    """(importer, imported) for every absolute import, since only those leave their folder."""
    for folder, package in (("stream_perceptron", ""), ("connectors", "stream_perceptron.")):
        for path in (ROOT / folder).rglob("*.p[yx]*"):
            if path.suffix in (".py", ".pyx", ".pxd", ".pxi"):
                importer = package + ".".join(path.relative_to(ROOT).with_suffix("").parts)
                for module, name in IMPORT.findall(path.read_text("utf-8")):
                    yield importer, f"{module}.{name}"


@pytest.mark.parametrize("contract", [c for c in CONTRACTS if c["type"] == "layers"])
def test_no_module_imports_one_of_a_higher_layer(contract):
    (container,) = contract["containers"]
    depths = {
        f"{container}.{name.strip('()')}": depth
        for depth, layer in enumerate(contract["layers"])
        for name in layer.split(" | ")
    }

    def depth_of(module):
        return depths.get(".".join(module.split(".")[: container.count(".") + 2]))

    pairs = [pair for pair in imports() if None not in map(depth_of, pair)]
    assert len(pairs) > 20
    assert [(a, b) for a, b in pairs if depth_of(b) < depth_of(a)] == []


def test_a_plain_run_imports_no_heavy_library():
    """Each would add a tenth of a second or more to every start."""
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = run("learn", "--label", "y", "--rule", "auto", stdin='{"a": 1, "y": 1}', env=environment)
    imported = set(re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE))
    assert (done.returncode, "click" in imported) == (0, True)
    assert imported & {"numpy", "scipy", "pandas", "pyarrow", "kafka", "matplotlib"} == set()
