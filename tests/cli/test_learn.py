import base64
import json
from pathlib import Path

import pytest

from stream_perceptron import Perceptron, load, rules
from stream_perceptron.connectors import feed, open_source
from stream_perceptron.connectors._loop import audit as _audit
from stream_perceptron.connectors._sources.source import Plan
from tests.support.cli import jsonl


def write(events):
    Path("e.jsonl").write_text(jsonl(events))


def test_the_summary_is_the_only_line_on_stdout_and_is_told_on_stderr(cli):
    done = cli("learn and.csv --label y --classes 0,1 --passes 20 --summary -")
    [summary] = done.lines
    expected = {
        **{"events": 24, "labelled": 24, "mistakes": 11, "updates": 11, "rejected": 0},
        **{"error_rate": 11 / 24, "passes": 6, "mistakes_per_pass": [2, 3, 3, 2, 1, 0]},
        **{"stopped": "converged", "classes": [0, 1], "features": 2},
        "margin_at_most": pytest.approx(56**0.5 / 22),
    }
    assert {key: summary[key] for key in expected} == expected
    assert done.stderr.startswith("Converged: 24 events")


def test_quiet_with_a_summary_file_prints_nothing(cli):
    assert cli("learn and.csv --label y --quiet --summary s.json") == (0, "", "")
    assert json.loads(Path("s.json").read_text())["stopped"] == "end_of_input"


@pytest.mark.parametrize(
    ("flags", "model"),
    [
        ("--learning-rate 0.1 --no-bias", Perceptron(rules.Rosenblatt(0.1), fit_bias=False)),
        ("--rule reflection --relaxation 1.5 --seed 3", Perceptron(rules.Reflection(1.5), seed=3)),
        ("--rule pa --C 0.1 --averaged", Perceptron(rules.PassiveAggressive(0.1), averaged=True)),
        ("--rule arow --r 2 --scale", Perceptron(rules.AROW(2), scale=True)),
        ("--class-weight 1=3 --ignore b", Perceptron(class_weight={1: 3}, ignore="b")),
        ("--categorical a,b --init uniform", Perceptron(categorical=["a", "b"], init="uniform")),
    ],
)
def test_flags_give_the_model_that_the_library_would(learn, flags, model):
    learn(f"xor.csv --state m {flags}")
    feed(model := model.clone(), open_source("xor.csv", label="y"))
    assert (load("m").weights, load("m").bias) == (model.weights, model.bias)


@pytest.mark.parametrize(
    ("flags", "status", "stopped"),
    [
        ("--passes 9", 0, "pass_limit"),
        ("--passes 9 --tolerance 4", 0, "converged"),
        ("--passes 9 --max-mistakes 5", 3, "budget"),
        ("--passes 9 --max-mistakes 3 --per 3", 3, "budget"),
        ("--passes 9 --max-mistakes 5 --on-budget freeze", 0, "pass_limit"),
    ],
)
def test_only_a_budget_spent_with_stop_exits_with_3(learn, flags, status, stopped):
    assert learn(f"xor.csv {flags}", status=status)["stopped"] == stopped


def test_shuffle_follows_the_seed(learn):
    one, again, other = (learn(f"xor.csv --passes 30 --shuffle --seed {n}") for n in (1, 1, 2))
    assert one == again != other


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--rule pa --learning-rate 1", "--learning-rate does not apply to --rule pa"),
        ("--C 1", "--C does not apply to --rule rosenblatt"),
        ("--rule reflection --r 1", "--r does not apply to --rule reflection"),
        ("--rule auto --scale", "--scale does not apply to --rule auto"),
        ("--rule auto --relaxation 0", "--relaxation does not apply to --rule auto"),
        ("--learning-rate nan", "learning_rate"),
        ("--per 5", "--per needs --max-mistakes"),
        ("--on-budget freeze", "--on-budget needs --max-mistakes"),
        ("--max-mistakes 6 --per 5", "--per is below --max-mistakes"),
        ("--tolerance 1", "--tolerance needs --passes"),
        ("--classes 1", "classes takes 2 to"),
        ("--class-weight 5", "--class-weight is balanced or"),
        ("--weight y", "must be different fields"),
        ("--format jsonl --columns a,y", "apply only to CSV"),
        ("--start latest", "--start applies only to Kafka"),
        ("--label-timeout 1m", "--label-timeout needs --id"),
        ("--checkpoint-every soon", "is not a time"),
        ("--predictions ./and.csv", "SOURCE and --predictions are the same place"),
        ("--summary nowhere/s.json", "a folder that exists"),
        ("--summary .", "a folder that exists"),
    ],
)
def test_wrong_usage_exits_with_2_and_names_the_cause(cli, flags, message):
    assert message in cli(f"learn and.csv --label y {flags}", status=2).stderr
    assert Path("and.csv").read_text().startswith("a,b,y\n")


def test_only_libsvm_needs_no_label(cli):
    Path("a1").write_text("+1 1:1\n-1 2:1\n")
    assert "--format libsvm" in cli("learn a1", status=2).stderr
    assert cli("learn a1 --format libsvm --summary -").lines[0]["classes"] == [-1, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv", "cannot read absent.csv: No such file or directory"),
        ("and.csv --predictions nowhere/p", "cannot write nowhere/p: No such file or directory"),
    ],
)
def test_a_failure_exits_with_1_and_one_line(cli, arguments, message):
    assert cli(f"learn {arguments} --label y", status=1).stderr == f"Error: {message}\n"


def test_variables_set_options_and_flags_and_the_command_line_wins(cli, monkeypatch):
    write([{"a b": 1, "c": 1, "d": 1, "y": y} for y in (0, 1)])
    variables = {"SOURCE": "e.jsonl", "LABEL": "y", "IGNORE": "a b,c", "PASSES": "7", "STATE": "m"}
    variables |= {"NO_BIAS": "true", "QUIET": "1", "SCALE": "false", "ACCEPT_GAPS": "0", "PER": ""}
    for name, value in variables.items():
        monkeypatch.setenv(f"STREAM_PERCEPTRON_{name}", value)
    done = cli("learn --passes 3 --summary -")
    assert (done.lines[0]["passes"], done.stderr) == (3, "")
    model = load("m")
    assert (list(model.weights), model.fit_bias, model.scale) == (["d"], False, False)


@pytest.mark.parametrize(
    "labels", [("ham", "spam"), (0, 1), (-1, 1), (2, 3), (False, True), ("no", "NA")]
)
@pytest.mark.parametrize("name", ["e.jsonl", "e.csv"])
def test_any_two_labels_learn_alike_and_come_back_as_given(learn, name, labels):
    rows = [(a, b, labels[a & b]) for a in (0, 1) for b in (0, 1)]
    write([dict(zip("aby", row, strict=True)) for row in rows])
    Path("e.csv").write_text("a,b,y\n" + "".join(f"{a},{b},{y}\n" for a, b, y in rows))
    summary = learn(f"{name} --passes 20")
    assert json.dumps(summary["classes"]) == json.dumps(labels)
    assert summary["mistakes_per_pass"] == learn("and.csv --passes 20")["mistakes_per_pass"]


def test_spellings_of_a_label_in_a_source_are_one_class(learn):
    write([{"y": y} for y in (1, 1.0, "1", " 1", " spam", "spam")])
    assert learn("e.jsonl")["classes"] == ["spam", 1]


def test_labels_that_differ_in_case_and_a_third_class_draw_warnings(cli):
    write([{"y": y} for y in ("ham", "spam", "Spam", "eggs")])
    stderr = cli("learn e.jsonl --label y").stderr
    assert "'spam' and 'Spam' differ only in case" in stderr
    assert stderr.count("makes the model multi-class") == 1


def test_a_label_that_is_an_id_is_named_past_the_limit_on_classes(cli):
    write([{"y": f"u{i}"} for i in range(1002)])
    done = cli("learn e.jsonl --label y --summary -")
    assert "the label looks like an id or a number" in done.stderr
    assert done.lines[0]["rejected"] == 2
    assert len(done.stderr.splitlines()) < 45


def test_a_file_of_rejected_records_fails_after_naming_the_cause(cli):
    Path("e.tsv").write_text("a\ty\n1,5\t1\n2,5\t0\n")
    stderr = cli("learn e.tsv --label y", status=1).stderr
    assert "use --decimal-comma" in stderr
    assert "nothing was learned: all 2 records were rejected" in stderr


def test_a_misspelt_label_fails_with_the_fields_seen_and_saves_nothing(cli):
    write([{"amount": 1, "label": 1}])
    stderr = cli("learn e.jsonl --label lable --state m", status=1).stderr
    assert "only 'amount', 'label'. Did you mean 'label'?" in stderr
    assert not Path("m").exists()


@pytest.mark.parametrize("flag", ["--text", "--ignore", "--categorical", "--weight"])
def test_a_misspelt_field_draws_a_warning_with_the_fields_seen(cli, flag):
    write([{"body": 1, "y": 1}])
    stderr = cli(f"learn e.jsonl --label y {flag} bdy").stderr
    assert f"{flag}: no field 'bdy'" in stderr
    assert "only 'body', 'y'. Did you mean 'body'?" in stderr


def test_a_slow_streams_misspelt_label_is_named_while_it_is_idle(caplog, monkeypatch, tmp_path):
    (path := tmp_path / "e.jsonl").write_text('{"label": 1}\n')
    given = open_source(path, label="lable")
    source = given.source
    source.open(Plan())
    audit = _audit.Audit(Perceptron(), given.settings, learns=True)
    audit.examine(source.read(0))
    source.close()
    monkeypatch.setattr(_audit, "PATIENCE", -1)
    audit.tick()
    audit.tick()
    assert caplog.text.count("no field 'lable'") == 1


def test_a_nested_weight_and_a_nested_text_field_are_found(cli):
    write([{"meta": {"w": 5, "body": "hi"}, "y": 1}])
    assert cli("learn e.jsonl --label y --weight meta.w --text meta.body --quiet").stderr == ""


def test_a_misspelt_class_weight_draws_a_warning(cli):
    stderr = cli("learn and.csv --label y --class-weight 1=2,spma=5").stderr
    assert stderr.count("--class-weight names") == stderr.count("'spma'") == 1


@pytest.mark.parametrize(
    ("values", "warning"),
    [
        ([1, "oops", 2, "again"], "also text such as 'oops'"),
        (["oops", 1, 2], "also text such as 'oops'"),
        ([f"{i}.5" for i in range(12)], "numbers written as text"),
        (["$1,200.50", "$3"], "formatted numbers such as '$1,200.50'"),
        (["15%", "2.5%"], "formatted numbers"),
        ([f"call me on day {i} please" for i in range(60)], "try --text"),
    ],
)
def test_a_field_that_is_likely_misread_draws_one_warning(cli, values, warning):
    write([{"v": value, "y": 1} for value in values])
    [line] = cli("learn e.jsonl --label y --quiet").stderr.splitlines()
    assert line.startswith("warning: 'v' ")
    assert warning in line


def test_gaps_in_a_number_column_are_missing_and_na_stays_a_category(cli):
    Path("e.csv").write_text("n,land,y\n?,NA,0\n1,SE,1\nNA,NA,0\n,NA,1\nnan,SE,0\n")
    assert cli("learn e.csv --label y --state m --quiet").stderr == ""
    assert set(load("m").weights) == {"n", "land=NA", "land=SE"}


def test_the_weight_column_is_honoured_and_a_negative_weight_rejected(learn):
    Path("e.csv").write_text("a,w,y\n1,5,0\n1,-1,1\n1,heavy,1\n")
    assert learn("e.csv --weight w --classes 0,1 --state m")["rejected"] == 2
    assert load("m").weights == {"a": -10}


def test_strict_stops_at_the_first_bad_record_and_names_its_line(cli):
    Path("e.jsonl").write_text('{"a": 1, "y": 1}\n\n{"a": Infinity}\n{"a": 1, "y": 1}\n')
    done = cli("learn e.jsonl --label y --strict --predictions -", status=1)
    assert done.stderr == "Error: e.jsonl line 3: 'a' is Infinity, which is beyond ±1e100\n"
    assert len(done.lines) == 1


def test_a_flood_of_bad_records_is_counted_in_full_and_logged_in_part(cli):
    Path("e.jsonl").write_text('{"a": 1, "y": 1}\n' + "junk\n" * 5000)
    done = cli("learn e.jsonl --label y --summary - --quiet")
    assert done.lines[0]["rejected"] == 5000
    assert 10 <= len(done.stderr.splitlines()) < 20
    assert "limited rate" in done.stderr


@pytest.mark.parametrize("flags", ["", "--shuffle"])
def test_dead_letters_hold_the_original_bytes_the_place_and_the_cause(cli, flags):
    deep = b'{"y": 1, "a": ' + b"[" * 40 + b"1" + b"]" * 40 + b"}"
    wide = json.dumps({"y": 1, "v": [1] * 100_001}).encode()
    bad = [b'{"a": "\xff"}', b'{ "a":1e200,  "y": 1 }', b'{"y": 7}', deep, wide]
    Path("e.jsonl").write_bytes(b"\n".join([b'{"y": 1}', b"", *bad]))
    done = cli(f"learn e.jsonl --label y --classes 0,1 --dead-letters - {flags}")
    first, *others = letters = sorted(done.lines, key=lambda letter: letter["id"])
    assert base64.b64decode(first["original_base64"]) == bad[0]
    assert [letter["original"].encode() for letter in others] == bad[1:]
    assert [of["reason"] for of in letters] == ["malformed", "value", "label", "limit", "limit"]
    assert (first["id"], first["place"]) == (2, "e.jsonl line 3")
    assert first["cause"].startswith("the record is not UTF-8 text: give the file's encoding")


def test_predictions_are_made_before_learning_and_unlabelled_events_get_one(cli):
    write([{"a": 1, "y": "ham"}, {"a": -1, "y": "spam"}, {"a": -1}])
    first, second, third = cli("learn e.jsonl --label y --predictions -").lines
    assert first.pop("key").startswith("1-1-")
    assert first == {
        "id": 1,
        "prediction": None,
        "probabilities": {},
        "model_version": 0,
        "label": "ham",
    }
    assert (second["prediction"], second["label"]) == ("ham", "spam")
    assert (third["id"], third["prediction"], "label" in third) == (3, "spam", False)
    assert sum(third["probabilities"].values()) == pytest.approx(1)
