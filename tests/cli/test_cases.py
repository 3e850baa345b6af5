"""Small files that were once misread, through the command as a user would give them."""

import shutil
from pathlib import Path

import pytest

from stream_perceptron import AutoPerceptron, load, save
from tests.model.test_reading import legacy

AB, OK = {"a", "b"}, {"fraud", "ok"}


@pytest.fixture(autouse=True)
def cases(cli):
    shutil.copytree(Path(__file__).with_name("cases"), ".", dirs_exist_ok=True)


@pytest.mark.parametrize(
    ("line", "events", "classes", "features"),
    [
        ("no-header.csv --columns a,b,c,y --label y", 4, {0, 1}, {"a", "b", "c"}),
        ("trailing-semicolon.csv --label y", 20, {0, 1}, {"u", "v"}),
        ("na-label.csv --label y", 4, {0, 1}, {"u"}),
        ("nan.jsonl --label y", 2, {0, 1}, {"a", "b"}),
        ("quoted-numbers.jsonl --label y --numeric amount", 12, {0, 1}, {"amount"}),
        ("thousands.csv --label y", 2, {0, 1}, {"amount"}),
        ("spaces.data --label y --delimiter space", 2, {"hi", "lo"}, {"u", "v"}),
        ("r-row-names.csv --label y", 2, {0, 1}, {"u", "v"}),
        ("moa.arff --label class", 2, {"hi", "lo"}, {"u"}),
        ("envelope.jsonl --label y --unwrap payload", 2, {0, 1}, {"a"}),
        ("envelope.jsonl --label payload.y --ignore schema", 2, {0, 1}, {"payload.a"}),
        ("tiny.libsvm.bz2", 2, {-1, 1}, {"1"}),
        ("padded.jsonl.xz --label y", 300, {0, 1}, {"a"}),
        ("partitioned-csv --label y", 2, OK, {"a", "city=Lima", "city=Oslo"}),
        ("partitioned-months --label y", 4, {0, 1}, {"a", "month", "rate", "vip"}),
        ("avro-folder --label y", 2, {"ok", "no"}, {"a", "partition"}),
        ("spark-vector.parquet --label label", 300, {0, 1}, {f"features[{i}]" for i in range(12)}),
        ("flat-deletion.jsonl --label y", 2, {False, True}, {"n"}),
        ("unavailable-value.jsonl --label y --unwrap after", 2, {0, 1}, {"body=hello"}),
        ("mongo.jsonl --label y --unwrap after", 2, OK, {"amount"}),
        ("encoded-twice.jsonl --label y", 1, {0}, {"a"}),
        (
            "connect-timestamp.jsonl --label y --unwrap payload.after --rule auto",
            3,
            AB,
            {"at.hour=10", "at.weekday=Sun"},
        ),
        (
            "date.arff --label y --rule auto",
            2,
            AB,
            {"t.hour=10", "t.weekday=Wed", "t.hour=22", "t.weekday=Sat"},
        ),
        ("nominal-digits.arff --label y", 2, AB, {"g=1", "g=2"}),
        ("na-first.csv --label y", 4, AB, {"v"}),
        ("missing-marks.csv --label y", 2, AB, {"v"}),
        ("two-spellings.csv --label y", 2, AB, {"city=Malmö"}),
        ("one-odd-cell.csv --label y --numeric price", 41, {"ok", "no"}, {"price"}),
        ("money.csv --label y --decimal-comma --numeric price", 40, {0, 1}, {"price"}),
        ("vector-in-cell.csv --label y --vector v", 40, {0, 1}, {"v[0]", "v[1]"}),
        (
            "zip-codes.csv --label y --categorical zip",
            3,
            AB,
            {"zip=02134", "zip=00501", "zip=10001"},
        ),
        (
            "backslash-quote.csv --label y --ignore id",
            3,
            {"ok", "spam"},
            {'body=a 24" screen, black', 'body=said "win" twice', "body=plain"},
        ),
    ],
)
def test_it_is_read(cli, line, events, classes, features):
    (summary,) = cli(f"learn {line} --state s --summary -").lines
    assert (summary["events"], summary["rejected"]) == (events, 0)
    assert summary["doubts"] == []
    assert (set(summary["classes"]), set(load("s").weights)) == (classes, features)


def test_times_that_end_in_utc_teach_as_much_as_iso_ones(learn):
    Path("iso.csv").write_text(Path("times-utc.csv").read_text().replace(" UTC", "Z"))
    utc, iso = (learn(f"{name} --rule auto") for name in ("times-utc.csv", "iso.csv"))
    assert utc["error_rate"] == iso["error_rate"] < 0.1


def test_a_pound_sign_in_another_encoding_is_a_token(learn):
    assert learn("cp1252.csv --text body --encoding cp1252 --state s")["events"] == 3
    assert "body:£" in load("s").weights


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("no-header.csv --label 3", 1, ["--columns"]),
        ("cp1252.csv --label y --text body", 0, ["--encoding"]),
        ("quoted-numbers.jsonl --label y", 0, ["--numeric amount"]),
        ("thousands-ambiguous.csv --label y", 0, ["1250", "1.25", "--decimal-comma"]),
        ("spaces.data --label y", 1, ["--delimiter space"]),
        ("tiny.vw --label y", 1, ["Vowpal Wabbit"]),
        ("envelope.jsonl --label y", 1, ["--unwrap payload"]),
        ("mongo.jsonl --label y", 1, ["--unwrap after"]),
        ("damaged.jsonl.xz --label y", 1, ["cannot read damaged.jsonl.xz"]),
        ("damaged.jsonl.bz2 --label y", 1, ["cannot read damaged.jsonl.bz2"]),
        ("one-line.json --label y --state s", 1, ["one JSON object", "lines=True"]),
        ("delta --label y", 1, ["Delta Lake", "Export"]),
        ("fasttext.txt --label y", 1, ["fastText"]),
        ("compact-dates.csv --label y --time t", 0, ["2024-03-10", "--datetime t=s"]),
        ("epoch.jsonl --label y", 0, ["--datetime ts=ms"]),
        ("dot-thousands.csv --label y", 0, ["2.21:", "2210", "--decimal-comma"]),
        ("one-odd-cell.csv --label y", 0, ["--numeric price"]),
        ("money.csv --label y", 0, ["--decimal-comma --numeric price"]),
        ("vector-in-cell.csv --label y", 0, ["--vector v"]),
        ("zip-codes.csv --label y", 0, ["--categorical zip"]),
        ("hex-ids.csv --label y", 0, ["if it is a code, say --categorical sha"]),
        ("header-case --label y", 0, ["'Amount' and 'amount'"]),
        ("one-class.jsonl --label y", 0, ["only ever True", "160 records lack it"]),
        ("continuous-label.csv --label y", 0, ["199 different values"]),
        ("zip-codes.csv --label zip --label y", 2, ["takes one field"]),
    ],
)
def test_the_cause_is_named(cli, line, status, words):
    said = cli(f"learn {line}", status=status).stderr
    assert [word for word in words if word not in said] == [], said


def test_labels_that_the_model_does_not_know_are_named(cli, learn):
    learn("labels-train.csv --state s")
    assert "'high.'" in cli("predict labels-test.csv --state s").stderr


@pytest.mark.parametrize(
    ("source", "first_event"),
    [
        ("date.arff", {"t": "03/04/2024 10:00"}),
        ("connect-timestamp.jsonl --unwrap payload.after", {"at": 1710064800000000}),
        ("flat-deletion.jsonl", {"n": 5, "__deleted": "false"}),
    ],
)
def test_a_model_from_a_release_learns_and_is_asked_in_its_own_reading(cli, source, first_event):
    save(legacy(AutoPerceptron()), "s")
    cli(f"learn {source} --label y --state s")
    model = load("s")
    assert model._vectorizer.unseen_fields(first_event) == []
    answer = cli(f"predict {source} --state s").lines[0]["probabilities"]
    assert sorted(answer.values()) == sorted(model.predict_proba_one(first_event).values())
