"""What was released keeps working. released_surface.json lists it, and is only ever added to."""

import doctest
import importlib
import inspect
import json
from pathlib import Path

import pytest

from stream_perceptron import Perceptron
from stream_perceptron._monitor.metrics import HELP
from stream_perceptron.cli import main
from stream_perceptron.connectors import feed
from tests.support.cli import Service

RELEASED = json.loads(Path(__file__).with_name("released_surface.json").read_text())
MODULES = ("stream_perceptron", "stream_perceptron.connectors", "stream_perceptron.rules")
PUBLIC = [
    f"{module}:{name}"
    for module in MODULES
    for name in importlib.import_module(module).__all__
    if name not in ("rules", "Rule")  # a module and a union of types
]


def find(name):
    module, _, path = name.partition(":")
    found = importlib.import_module(module)
    for attribute in path.split("."):
        found = getattr(found, attribute)
    return found


def positional(signature):
    return [p.name for p in signature.parameters.values() if p.kind == p.POSITIONAL_OR_KEYWORD]


@pytest.mark.parametrize("name", RELEASED["calls"])
def test_every_released_call_still_binds_with_the_same_defaults(name):
    then = inspect.signature(eval(f"lambda {RELEASED['calls'][name][1:-1]}: None"))
    now = inspect.signature(find(name))
    assert positional(now)[: len(positional(then))] == positional(then)
    for parameter in then.parameters.values():
        assert now.parameters[parameter.name].default == parameter.default
    added = [p for p in now.parameters.values() if p.name not in then.parameters]
    assert [p for p in added if p.default is p.empty and "VAR" not in p.kind.name] == []


@pytest.mark.parametrize("name", RELEASED["attributes"])
def test_every_released_attribute_is_there(name):
    assert set(RELEASED["attributes"][name].split()) <= set(dir(find(name)))


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_every_released_flag_is_there_with_its_variable(command):
    parameters = main.commands[command].params
    variables = {flag: p.envvar for p in parameters for flag in p.opts}
    negations = {flag for p in parameters for flag in p.secondary_opts}
    for flag in set(RELEASED["flags"][command].split()) - negations:
        assert variables[flag] == "STREAM_PERCEPTRON_" + flag[2:].upper().replace("-", "_")


def test_every_released_summary_key_and_metric_is_there():
    assert set(RELEASED["summary"].split()) <= set(feed(Perceptron(), [({}, 1)]).to_dict())
    assert set(RELEASED["metrics"].split()) <= set(HELP)


def test_every_released_route_answers():
    with Service("learn", "--label", "y") as service:
        service.wait_for("source_up", 1)
        for route in RELEASED["routes"].split():
            assert service.request(route, b"{}" if route == "/predict" else None)[0] == 200


@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_name_has_an_example_that_gives_what_it_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Each example starts with just the name that it is about.
    names = {name.partition(":")[2]: find(name)}
    example = doctest.DocTestParser().get_doctest(find(name).__doc__, names, name, "", 0)
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert (result.failed, result.attempted > 0) == (0, True)
