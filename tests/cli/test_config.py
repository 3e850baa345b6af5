"""`--config`, misspelt variables and `--log-format json`."""

import json
import os
import tomllib
from pathlib import Path

import pytest

from stream_perceptron import load
from tests.support import cli as process

BASE = 'sources = ["orders.csv"]\nlabel = "y"\nrule = "auto"\nstate = "m.state"\nsummary = "-"\n'


@pytest.fixture
def configured(cli):
    rows = [f"{n},{n % 7},c{n % 3},2026-03-01T10:{n:02}:00,{'ab'[n % 2]}" for n in range(60)]
    Path("orders.csv").write_text("\n".join(["n,amount,city,at,y", *rows, ""]))

    def run(text, flags="", status=0):
        Path("learn.toml").write_text(text, encoding="utf-8")
        return cli(f"learn --config learn.toml {flags}", status=status)

    return run


def test_a_file_gives_the_model_that_the_same_flags_give(configured, cli):
    text = """
        ignore = ["n", "at"]
        cross = [["city", "amount"]]
        classes = ["b", "a"]
        class-weight = {a = 2, b = 0.5}
        max-memory = "64MiB"
        checkpoint-every = 5
        linear = true
        passes = 2
    """
    from_file = configured(BASE + text).lines
    flags = "--ignore n,at --cross city,amount --classes b,a --class-weight a=2,b=0.5 --passes 2"
    line = "learn orders.csv --label y --rule auto --linear --max-memory 64MiB --summary -"
    assert from_file == cli(f"{line} --state flags.state {flags}").lines
    assert repr(load("m.state")) == repr(load("flags.state"))


def test_a_setting_that_is_taken_out_of_the_file_goes_back_to_its_default(configured, cli):
    base = BASE + 'time = "at"\n'
    more = """
        threshold = 0.2
        ignore = ["n"]
        forget-after = 1000
        max-mistakes = 500
        skip = ["2026-03-01T10:00..2026-03-01T10:09"]
    """
    configured(base)
    before = cli("inspect --state m.state --as-config").stdout
    configured(base + more)
    assert tomllib.loads(cli("inspect --state m.state --as-config").stdout)["threshold"] == 0.2
    assert "--threshold changes from 0.2 to none" in configured(base).stderr
    assert cli("inspect --state m.state --as-config").stdout == before


@pytest.mark.parametrize(("line", "flag"), [('rule = "pa"', "--rule"), ("scale = true", "--scale")])
def test_taking_out_a_setting_that_cannot_change_is_refused_by_name(configured, line, flag):
    base = BASE.replace('rule = "auto"\n', "")
    configured(base + line)
    assert flag in configured(base, status=2).stderr


def test_entities_that_are_taken_out_of_the_file_are_not_taken_from_the_state(configured):
    base = BASE + 'time = "at"\n'
    configured(base + 'entity = ["city"]')
    assert "was made with --entity" in configured(base, status=1).stderr


def test_flags_and_variables_override_the_file(configured, monkeypatch):
    monkeypatch.setenv("STREAM_PERCEPTRON_FORGET_AFTER", "77")
    configured(BASE + 'threshold = 0.2\nforget-after = 5\nignore = "n"', "--threshold 0.3")
    model = load("m.state")
    assert (model.threshold, model.forget_after, list(model.ignore)) == (0.3, 77, ["n"])


def test_a_file_saved_on_windows_is_read(configured):
    assert configured("\ufeff" + BASE.replace("\n", "\r\n")).lines[-1]["labelled"] == 60


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("treshold = 0.2", "no option 'treshold'; the nearest is 'threshold'"),
        ("max_memory = 5", "the nearest is 'max-memory'"),
        ("[model]\nlinear = true", "no option 'model'"),
        ('linear = "no"', "linear is true or false"),
        ("keep = 1.5", "keep: '1.5' is not a whole number"),
        ('id = ["a", "b"]', "id: it takes one field"),
        ("keep = [1, 2]", "keep takes one value"),
        ('classes = ["a,b", "c"]', "cannot have a comma"),
        ("threshold = 0,2", "line 6"),
        ('token = "hunter2"', "looks like a secret"),
        ('kafka-sasl-plain-password = "hunter2"', "looks like a secret"),
    ],
)
def test_a_wrong_line_is_refused_by_name(configured, line, said):
    error = configured(BASE + line, status=2).stderr
    assert ("learn.toml: " in error, said in error, "hunter2" in error) == (True, True, False)
    assert not Path("m.state").exists()


@pytest.mark.parametrize(
    "flags",
    [
        "--rule pa --C 0.5 --no-bias --averaged --class-weight a=2,b=1 --cross city,amount",
        "--rule reflection --seed 4 --shuffle --passes 3 --tolerance 1 --ignore at",
        "--rule auto --id n --time at --label-timeout 90d --default-label a --text city "
        "--skip 2026-03-01T10:00..2026-03-01T10:09 --max-mistakes 90 --per 100 --on-budget freeze",
        "--rule auto --time at --entity city --entity-spans 90s,1d --where city=c0,c1 "
        "--datetime at",
        "--rule auto --id n --time at --label-delay 5m --label-timeout 1h --default-label a "
        "--assume-after 1m --relabel --blocks b --let-through 0.5 --ask 0.1 --compare amount",
    ],
)
def test_the_settings_that_inspect_prints_make_the_same_run(configured, cli, flags):
    first = cli(f"learn orders.csv --label y --state m.state --summary - {flags}").lines
    printed = cli("inspect --state m.state --as-config").stdout
    assert configured(printed, "orders.csv --state again.state --summary -").lines == first
    assert cli("inspect --state again.state --as-config").stdout == printed
    assert " changes " not in configured(printed, "orders.csv --state m.state").stderr


def test_a_second_label_is_refused_since_the_first_would_become_a_feature(cli):
    assert (
        "one field, and was given 'a', 'y'"
        in cli("learn and.csv --label a --label y", status=2).stderr
    )
    cli("learn and.csv --label y --label y")


def test_predict_takes_a_file_too(configured, cli):
    configured(BASE)
    Path("predict.toml").write_text('sources = "orders.csv"\nstate = "m.state"\ntop-k = 1')
    lines = cli("predict --config predict.toml").lines
    assert [len(line["probabilities"]) for line in lines] == [1] * 60


def test_a_misspelt_variable_draws_a_warning_without_its_value(cli, monkeypatch):
    monkeypatch.setenv("STREAM_PERCEPTRON_TOKN", "hunter2")
    monkeypatch.setenv("STREAM_PERCEPTRON_TOP_K", "1")
    monkeypatch.setenv("STREAM_PERCEPTRON_THRESHOLDS", "1")  # for `inspect`
    assert cli("learn and.csv --label y --quiet").stderr == (
        "warning: nothing reads the variable STREAM_PERCEPTRON_TOKN; "
        "the nearest is STREAM_PERCEPTRON_TOKEN\n"
    )


def logged(done):
    return [json.loads(line) for line in done.stderr.splitlines()]


def test_with_json_every_line_of_stderr_is_an_object(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import logging, warnings\n"
        "def f(x):\n"
        "    warnings.warn('from Python')\n"
        "    logging.getLogger('other').error('two\\nlines')\n"
        "    return x\n"
    )
    done = process.run(
        *("learn", "--label", "y", "--transform", "mine:f", "--log-format", "json"),
        stdin='{"a": 1, "y": 1}\n\x1b[2J\n',
        cwd=tmp_path,
    )
    lines = logged(done)
    said = [(line["level"], line["message"]) for line in lines]
    assert {("warning", "from Python"), ("error", "two\nlines")} <= set(said)
    assert any(level == "warning" and "line 2" in message for level, message in said)
    assert (lines[-1]["summary"]["rejected"], lines[-1]["time"][:2]) == (1, "20")


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [("--passes 0", 2, "--passes"), ("--pases 1", 2, "--pases"), ("gone.csv --label y", 1, "gone")],
)
def test_with_json_the_last_error_is_an_object_too(tmp_path, arguments, status, said):
    environment = os.environ | {"STREAM_PERCEPTRON_LOG_FORMAT": "json"}
    done = process.run("learn", *arguments.split(), cwd=tmp_path, env=environment)
    (line,) = logged(done)
    assert (done.returncode, line["level"], said in line["message"]) == (status, "error", True)


def test_a_file_that_asks_for_json_has_its_own_errors_in_json(configured):
    (line,) = logged(configured('log-format = "json"\ntreshold = 1', status=2))
    assert "treshold" in line["message"]
