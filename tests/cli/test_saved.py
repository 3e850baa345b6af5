"""The commands that work on a saved state, and the demo."""

import shlex
from pathlib import Path

import pytest

from stream_perceptron import Perceptron, load, save
from tests.support.cli import jsonl

AND = [0, 0, 0, 1]


@pytest.fixture
def trained(learn):
    return learn("and.csv --classes 0,1 --passes 20 --state m")


def predictions(done):
    return [line["prediction"] for line in done.lines]


def test_predict_scores_the_labels_that_it_finds_and_learns_nothing(cli, trained):
    before = Path("m").read_bytes()
    *lines, summary = cli("predict xor.csv --state m --summary -").lines
    assert [(of["id"], of["prediction"], of["label"]) for of in lines] == [
        *((1, 0, 0), (2, 0, 1), (3, 0, 1), (4, 1, 0))
    ]
    assert (summary["mistakes"], summary["updates"]) == (3, 0)
    assert Path("m").read_bytes() == before


@pytest.mark.parametrize("command", ["predict and.csv", "inspect", "export copy"])
def test_a_mistyped_state_is_an_error(cli, command):
    assert "typo" in cli(f"{command} --state typo", status=1).stderr
    assert not Path("typo").exists()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("new.csv", "0,0,0\n0,1,0\n1,0,0\n1,1,1\n"),
        ("new.csv", "0,0\n0,1\n1,0\n1,1\n"),
        ("new", "0\t0\n0\t1\n1\t0\n1\t1\n"),
        ("new.csv", "b,a\n0,0\n1,0\n0,1\n1,1\n"),
        ("new.jsonl", jsonl({"a": a, "b": b} for a in (0, 1) for b in (0, 1))),
    ],
)
def test_predict_reads_a_new_file_under_the_columns_of_the_training(cli, learn, name, text):
    Path("and.data").write_text(Path("and.csv").read_text().partition("\n")[2])
    learn("and.data --columns a,b,y --passes 20 --state m")
    Path(name).write_text(text)
    assert predictions(cli(f"predict {name} --state m")) == AND


def test_predict_keeps_the_decimal_comma_of_the_training_unless_told(cli, learn):
    Path("e.csv").write_text("a;y\n-1,5;0\n1,5;1\n")
    learn("e.csv --decimal-comma --state m")
    Path("new.csv").write_text('a,y\n"1,5",1\n')
    assert predictions(cli("predict new.csv --state m")) == [1]
    assert "rejected" in cli("predict new.csv --state m --no-decimal-comma", status=1).stderr


def test_predict_numbers_the_events_that_lack_the_id_and_needs_no_weight(cli, learn):
    events = [{"id": "p", "w": 2, "a": -1, "y": 0}, {"id": "q", "w": 1, "a": 1, "y": 1}]
    Path("e.jsonl").write_text(jsonl(events))
    learn("e.jsonl --id id --weight w --state m")
    Path("new.jsonl").write_text(jsonl([{"id": "r", "a": 1}, {"a": -5}]))
    done = cli("predict new.jsonl --state m --quiet")
    assert [(line["id"], line["prediction"]) for line in done.lines] == [("r", 1), (2, 0)]
    assert done.stderr == ""


@pytest.mark.parametrize(("header", "named"), [("A,b", "['A']"), ("p,q", "['p', 'q']")])
def test_predict_warns_of_fields_under_other_names(cli, trained, header, named):
    Path("new.csv").write_text(f"{header}\n1,1\n")
    stderr = cli("predict new.csv --state m").stderr
    assert f"has learned nothing from {named}; its fields are ['a', 'b']" in stderr


def test_predict_warns_of_a_label_that_was_asked_for_and_never_came(cli, trained):
    assert "no event has a label in 'why'" in cli("predict and.csv --state m --label why").stderr


def test_predict_fails_if_every_record_is_rejected(cli, trained):
    stderr = cli("predict and.csv --format jsonl --state m", status=1).stderr
    assert "nothing was predicted" in stderr


def test_a_model_saved_from_python_serves_every_command(cli):
    save(Perceptron(classes=(0, 1), init={"a": 4, "b": 2}, init_bias=-6), "m")
    assert predictions(cli("predict and.csv --state m")) == AND
    assert "+4  a" in cli("inspect --state m").stdout


def test_inspect_repeats_the_summary_and_adds_the_weights(cli, trained):
    [facts] = cli("inspect --state m --json --top 1").lines
    assert trained.items() <= facts.items()
    assert (facts["weights"], facts["bias"]) == ({"1": {"a": 4}}, -6)
    shown = cli("inspect --state m").stdout
    assert "Converged: 24 events" in shown
    assert shown.split()[-6:] == ["(bias", "-6):", "+4", "a", "+2", "b"]


def test_inspect_explains_one_event_without_its_label(cli, trained):
    shown = cli("inspect --state m --event", '{"a": 1, "y": 1}').stdout.splitlines()
    assert len(shown) == 4
    assert shown[-1] == "Score -2.00000: predicts 0"
    assert "--event is a JSON object" in cli("inspect --state m --event a=1", status=2).stderr


def test_inspect_shows_the_commonest_of_hundreds_of_classes(cli, learn):
    events = [{f"f{i % 40}": 1, "y": f"c{i}"} for i in [*range(400), 399, 399]]
    Path("e.jsonl").write_text(jsonl(events))
    learn("e.jsonl --state m")
    shown = cli("inspect --state m").stdout
    assert len(shown.splitlines()) < 160
    assert max(map(len, shown.splitlines())) < 200
    assert shown.partition("Strongest weights for ")[2].startswith("c399 ")
    assert len(cli("inspect --state m --json").lines[0]["weights"]) == 400


def test_export_copies_the_model_without_the_run(cli, learn, trained):
    cli("export copy --state m")
    assert load("copy").weights == {"a": 4, "b": 2}
    assert predictions(cli("predict and.csv --state copy")) == AND
    assert learn("and.csv --state copy")["events"] == 4


@pytest.mark.parametrize(("target", "status"), [("m", 2), ("and.csv", 1)])
def test_export_replaces_neither_a_run_nor_another_kind_of_file(cli, trained, target, status):
    before = Path(target).read_bytes()
    cli(f"export {target} --state m", status=status)
    assert Path(target).read_bytes() == before


def test_the_demo_shows_auto_ahead_and_its_command_works(cli):
    shown = cli("demo").stdout
    errors = [float(word[:-1]) for word in shown.split() if word.endswith("%")]
    assert errors[0] > errors[1] > errors[2]
    command = shlex.split(shown.rpartition("stream-perceptron ")[2].replace("\\\n", ""))
    assert f"Error {errors[2]:.2f}%" in cli("", *command).stderr


def test_predict_lets_the_same_events_through_as_the_trainer_would(cli):
    rows = [f"{n},{n % 2},{'fraud' if n % 2 else 'ok'}" for n in range(200)]
    Path("old.csv").write_text("\n".join(["id,risk,y", *rows, ""]))
    Path("new.csv").write_text("id,risk\n" + "".join(f"{n},1\n" for n in range(200, 300)))
    cli("learn old.csv --label y --id id --blocks fraud --let-through 0.3 --state m.state")
    predicted = cli("predict new.csv --state m.state").lines
    learned = cli("learn new.csv --state m.state --predictions -").lines
    let_through = [line.get("let_through", False) for line in predicted]
    assert let_through == [line.get("let_through", False) for line in learned]
    assert 15 < sum(let_through) < 45
