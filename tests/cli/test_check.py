"""The judge, as `check`, the warnings and the summary show it."""

import csv
import datetime
import json
import random
import shlex
from pathlib import Path

import pytest

from stream_perceptron import load
from stream_perceptron._core.features.doubts import FIELD_DOUBTS

START = datetime.datetime(2024, 3, 1)


def draw(value, size=250):
    rng = random.Random(0)
    return [value(rng) for _ in range(size)]


def times(pattern, days=60):
    return draw(lambda rng: f"{START + datetime.timedelta(days * rng.random()):{pattern}}")


def write(name, values, labels=None):
    """A file with the field v. The name says what separates the cells of a CSV file."""
    rows = [{"v": v, "y": i % 2 if labels is None else labels[i]} for i, v in enumerate(values)]
    with open(name, "w", newline="", encoding="utf-8") as file:
        if name.endswith(".jsonl"):
            file.writelines(json.dumps(row) + "\n" for row in rows)
        else:
            delimiter = {"semi.csv": ";", "e.tsv": "\t"}.get(name, ",")
            writer = csv.DictWriter(file, ["v", "y"], delimiter=delimiter)
            writer.writeheader()
            writer.writerows(rows)


@pytest.fixture
def doubts(cli):
    def run(source, *options):
        return cli(f"check {source} --label y --json", *options).lines[0]["doubts"]

    return run


MONEY = draw(lambda rng: f"${rng.uniform(1, 99):.2f}")
EUROS = draw(lambda rng: f"{rng.uniform(1, 99):.2f} €".replace(".", ","))
EMBEDDINGS = draw(lambda rng: [rng.gauss(0, 1) for _ in range(48)], 20)
TAGS = draw(lambda rng: "|".join(rng.sample(["red", "new", "sale", "big"], rng.randint(1, 3))))
ROUNDED_CARDS = ["4.11111E+15", "5.5E+15", "3.78282E+14"]
HOUR = {"v.hour", "v.weekday"}

# The doubt, the file and its values, and the fields of the features once the option is given.
SETTLED = [
    ("time", "e.csv", times("%Y-%m-%d %H:%M:%S UTC"), HOUR),
    ("time", "e.csv", times("%m/%d/%Y %I:%M %p"), HOUR),
    ("time", "e.csv", times("%d/%m/%y"), {"v.weekday"}),
    ("time", "e.csv", ["unknown", *times("%b %d, %Y")][::-1][:-1], {"v.weekday"}),
    ("time", "e.csv", times("%d-%b-%y %I.%M.%S %p"), HOUR),
    ("time", "e.csv", times("%A, %B %d, %Y at %H:%M", days=90), HOUR),
    ("time", "e.csv", times("%Y%m%dT%H%M%SZ"), HOUR),
    ("time", "e.csv", times("%d/%m/%Y %H:%M:%S+01:00"), HOUR),
    ("time", "e.csv", times("%Y年%m月%d日"), {"v.weekday"}),
    ("time", "e.csv", ["Feb 29 07:00:00", *times("%b %e %H:%M:%S")], {"v.hour"}),
    ("time", "e.csv", times("%H:%M"), {"v.hour"}),
    ("time_as_number", "e.csv", times("%Y%m%d"), {"v.weekday"}),
    ("time_as_number", "e.jsonl", [f"{1_710_000_000 + 60 * i}" for i in range(250)], HOUR),
    ("time_as_number", "e.jsonl", [1_710_000_000_000 + 60_000 * i for i in range(250)], HOUR),
    ("time_as_number", "e.jsonl", [1_710_000_000.5 + 60 * i for i in range(250)], HOUR),
    ("amount", "e.csv", ["$ -", *MONEY], {"v"}),
    ("amount", "e.jsonl", [f"{i}.5" for i in range(12)], {"v"}),
    ("amount", "semi.csv", EUROS, {"v"}),
    ("dots_for_thousands", "semi.csv", ["950", "2.210"], {"v"}),
    ("dots_for_thousands", "e.tsv", ["950", "2.210"], {"v"}),
    ("vector", "e.csv", ["[0.76, 0.14]", "[0.21, 0.42]"], {"v"}),
    ("vector", "e.csv", ["0.7;0.1;0.3", "0.2;0.4;0.9"], {"v"}),
    ("vector", "e.jsonl", EMBEDDINGS, {"v"}),
    ("rounded_code", "e.csv", ROUNDED_CARDS, set()),
    ("tags", "e.csv", TAGS, {"v"}),
    ("code", "e.csv", ["10001", "02134", "00501"], {"v"}),
    ("code", "e.csv", ["4111111111111111111", "5500000000000000004"], {"v"}),
    ("text_among_numbers", "e.csv", ["a3f9c1", "12e456", "77b1d0"], {"v"}),
    ("text_among_numbers", "e.jsonl", [1, 2, "$3"], {"v"}),
    ("prose", "e.csv", [f"see you on day {i} or so" for i in range(60)], {"v"}),
    ("prose", "e.jsonl", [f"今天天气很好我们去公园散步吧{i}" for i in range(60)], {"v"}),
    ("id", "e.csv", [f"u{i}" for i in range(250)], set()),
]


@pytest.mark.parametrize(("name", "file", "values", "fields"), SETTLED)
def test_the_option_that_a_doubt_names_settles_it(cli, doubts, learn, name, file, values, fields):
    write(file, values)
    doubt = doubts(file)[0]
    assert (doubt["name"], doubt["field"]) == (name, "v")
    done = cli(f"learn {file} --label y --summary - --quiet")
    assert done.stderr.count(doubt["message"]) == 1
    assert done.lines[0]["doubts"] == [doubt["message"]]
    fix = shlex.split(doubt["option"])
    assert doubts(file, *fix) == []
    summary = learn(f"{file} --state s", *fix)
    assert (summary["rejected"], summary["doubts"]) == (0, [])
    assert {name.split("=")[0].split(":")[0].split("[")[0] for name in load("s").weights} == fields


NEED_A_TRANSFORM = [
    ("json", ['{"a": 1}', '{"a": 2}']),
    ("amount", [f"{i} kg" for i in range(30)]),
    ("json", ["(9,[2,7],[1.0,1.0])", "(9,[3],[1.0])"]),
    ("amount", [f"CHF 1'{i:03}.50" for i in range(30)]),
    ("amount", EUROS),
    ("time", ["/Date(1710000000000)/", "/Date(1710000060000+0100)/"]),
    ("spelling", ["Oslo", "Lima", "oslo"]),
    ("spelling", ["Malmö", "Malmo"]),
    ("spelling", ["Malmö", "MalmÃ¶"]),
    ("spelling", ["credit_card", "Credit Card"]),
]


@pytest.mark.parametrize(("name", "values"), NEED_A_TRANSFORM, ids=lambda x: f"{x}"[:18])
def test_what_no_option_reads_is_left_to_a_transform(doubts, name, values):
    write("e.jsonl", values)
    assert [(one["name"], one["option"]) for one in doubts("e.jsonl")] == [(name, "--transform")]


@pytest.mark.parametrize("role", ["--categorical", "--id", "--entity"])
def test_no_role_brings_back_the_digits_of_a_rounded_code(doubts, role):
    rows = (f"{card},{at},{at % 2}\n" for at, card in enumerate(ROUNDED_CARDS))
    Path("e.csv").write_text("v,at,y\n" + "".join(rows))
    assert [one["name"] for one in doubts("e.csv", role, "v", "--time", "at")] == ["rounded_code"]


def test_every_doubt_in_the_table_is_tested_and_in_the_manual():
    assert {case[0] for case in SETTLED + NEED_A_TRANSFORM} == FIELD_DOUBTS.keys()
    manual = (Path(__file__).parents[2] / "docs/reference/features.md").read_text("utf-8")
    assert all(f"| `{name}` |" in manual for name in FIELD_DOUBTS)


@pytest.mark.parametrize(
    ("file", "values"),
    [
        ("e.csv", ["NA", 3.5, "n/a", "\\N", "#N/A", 4, "-"]),
        ("e.csv", ["NA", "NO", "SE", "none"]),
        ("e.csv", ["01", "02", "11", 0.5]),
        ("e.jsonl", ["02134", "10001", "20002", "30003", "40004", "50005"]),
        ("e.jsonl", ["none", "1", "2 to 4", "more than 4"]),
        ("e.jsonl", draw(lambda rng: f"{rng.randint(1, 40)}{rng.choice('ABCDEF')}")),
        ("e.jsonl", draw(lambda rng: f"{rng.randrange(200) * 7919**3 % 2**32:08x}")),
        ("e.jsonl", draw(lambda rng: rng.randrange(10**10))),
        ("e.jsonl", draw(lambda rng: [rng.randrange(256) for _ in range(64)], 20)),
        ("e.jsonl", ["m", "M", "s"]),
        ("e.jsonl", ["AAA", "AAA-", "AAA+", "1-2", "12 or more"]),
        ("e.jsonl", ["08:00", "12:30", "18:00"]),
        ("e.jsonl", draw(lambda rng: f"10.{rng.randrange(12)}.0.{rng.randrange(12)}")),
        ("e.jsonl", draw(lambda rng: f"c-{rng.randrange(31)}")),
        ("e.csv", ["1.5E+15", "2.25E+09", "3E+12"]),
        ("e.jsonl", draw(lambda rng: f"town{(town := rng.randrange(40))}, land{town % 3}")),
        ("semi.csv", ["92.893", "93.2"]),
        ("e.csv", ["950", "2.210"]),
        ("e.tsv", ["950.000", "2.210"]),
    ],
    ids=lambda x: f"{x}"[:18],
)
def test_a_field_that_is_read_rightly_draws_no_doubt(doubts, file, values):
    write(file, values)
    assert doubts(file) == []


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("shop_id", ["--categorical shop_id"]),
        ("zipCode", ["--categorical zipCode"]),
        ("Order Date", ["--datetime 'Order Date=excel'"]),
        ("paid", []),
    ],
)
def test_some_numbers_are_in_doubt_only_by_their_name(doubts, name, options):
    write("e.csv", draw(lambda rng: 45_000 + rng.randrange(50)))
    Path("e.csv").write_text(Path("e.csv").read_text().replace("v", name))
    assert [one["option"] for one in doubts("e.csv")] == options


@pytest.mark.parametrize(
    ("first", "names"), [("7.5,3,ok", ["no_header"]), ("2023,2024,y", []), ("a,b,y", [])]
)
def test_a_first_line_that_is_no_header_is_noticed(cli, first, names):
    Path("e.csv").write_text(f"{first}\n1.5,2,ok\n2.5,1,no\n")
    assert [one["name"] for one in cli("check e.csv --json").lines[0]["doubts"]] == names


def test_a_time_is_in_doubt_only_where_the_model_does_not_read_it(doubts):
    write("e.csv", times("%d.%m.%Y %H:%M"))
    assert doubts("e.csv", "--rule", "auto") == []
    write("e.csv", times("%m/%d/%Y", days=10))
    (doubt,) = doubts("e.csv", "--rule", "auto")
    assert "v=%d/%m/%Y" in doubt["message"]
    assert "v=%m/%d/%Y" in doubt["message"]


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("one_class", [True, None, None, None] * 20),
        ("one_class", ["ok"] * 100),
        ("many_classes", draw(lambda rng: round(rng.uniform(0, 100), 2), 200)),
        ("many_classes", draw(lambda rng: rng.randint(18, 90))),
        ("many_classes", [f"order {i}" for i in range(120)]),
        ("class_spelling", ["spam", "ham", "Spam"]),
        ("class_spelling", ["spam", "ham", "#N/A"]),
    ],
    ids=lambda x: f"{x}"[:18],
)
def test_a_label_in_doubt_is_named_and_no_other_rule_is_suggested(doubts, learn, name, labels):
    write("e.jsonl", range(len(labels)), labels)
    (doubt,) = doubts("e.jsonl")
    summary = learn("e.jsonl")
    assert (doubt["name"], doubt["field"]) == (name, "y")
    assert summary["doubts"] == [doubt["message"]]
    assert "--rule" not in (summary["suggestion"] or "")


def test_a_rare_class_and_many_real_classes_draw_no_doubt(doubts, learn):
    write("e.jsonl", range(1500), [i == 1400 for i in range(1500)])
    assert doubts("e.jsonl") == learn("e.jsonl")["doubts"] == []
    for name in "topic {}".format, int:
        write("e.jsonl", range(300), [name(i % 77) for i in range(300)])
        assert doubts("e.jsonl") == []


@pytest.mark.parametrize("rows", [2, 1200])
def test_a_name_in_another_spelling_is_noticed_in_a_later_file_or_run(learn, rows):
    Path("days").mkdir()
    Path("days/a.csv").write_text("Amount,y\n" + "1,0\n9,1\n" * (rows // 2))
    assert learn("days --state s")["doubts"] == []
    Path("days/b.csv").write_text("amount,y\n1,0\n9,1\n")
    for summary in learn("days"), learn("days --state s"):
        (doubt,) = summary["doubts"]
        assert "'Amount' and 'amount'" in doubt


def test_a_field_that_first_comes_after_the_sample_is_judged_too(learn):
    write("e.jsonl", [None] * 1100 + MONEY)
    (doubt,) = learn("e.jsonl")["doubts"]
    assert "--numeric v" in doubt
    write("e.jsonl", ["Oslo", "Lima", "Pune", "Kyiv", "Rome"] * 220 + ["oslo"])
    (doubt,) = learn("e.jsonl")["doubts"]
    assert "'Oslo' and 'oslo'" in doubt


def test_check_judges_what_the_transform_gives(doubts, monkeypatch):
    Path("priced.py").write_text("def price(x):\n    return {'price': f\"${x['v']}\"}\n")
    monkeypatch.syspath_prepend(".")
    write("e.jsonl", [1, 2, 3])
    assert [one["field"] for one in doubts("e.jsonl", "--transform", "priced:price")] == ["price"]


def test_check_shows_each_field_and_what_would_be_rejected(cli):
    Path("e.csv").write_text('at,n,"a\x1bb",y\n2024-03-10,1,x,0\n2024-03-11,NA,z,1\n1,2\n')
    lines = cli("check e.csv --label y --rule auto").stdout.splitlines()
    assert [line.split()[:2] for line in lines[1:5]] == [
        ["at", "time"],
        ["n", "number"],
        ["a\\x1bb", "category"],
        ["y", "label"],
    ]
    assert "would be rejected, as e.csv line 4" in lines[-2]
    assert lines[-1] == "3 read; 1 rejected, 1 doubt"


@pytest.mark.parametrize(
    ("options", "cause"),
    [("--classes 0,2", "not one of"), ("--weight v", "weight"), ("--vector v", "vectors of 2")],
)
def test_check_finds_what_only_learning_would_reject(doubts, options, cause):
    write("e.jsonl", [[1, 2], [1, 2, 3]])
    (doubt,) = doubts("e.jsonl", *options.split())
    assert doubt["name"] == "rejected"
    assert cause in doubt["message"].partition("e.jsonl line")[2]


def test_check_takes_the_config_of_learn_and_touches_no_state(cli):
    write("e.csv", MONEY)
    Path("c.toml").write_text('sources = ["e.csv"]\nlabel = "y"\nnumeric = ["v"]\nstate = "s"\n')
    findings = cli("check --config c.toml --json").lines[0]
    assert [field["read_as"] for field in findings["fields"]] == ["number", "label"]
    assert not Path("s").exists()


PIECES = [*"0129.,:/-+ %$[]{}(;'\\TZe", "2024", "03", "May", "PM", "\u0663", "²", "0" * 5000, "inf"]
ODD_VALUES = [
    10**400,
    -(10**30),
    1e308,
    5e-324,
    True,
    [],
    [10**400] * 40,
    {"values": [1]},
    "\ud83d",
]


@pytest.mark.parametrize("file", ["e.csv", "e.jsonl"])
def test_no_value_makes_the_judge_fail(cli, file):
    rng = random.Random(0)
    for name in ["v", "date", "shop_id"] * 10:
        shape = "".join(rng.choices(PIECES, k=rng.randint(1, 9)))
        values = ["7", *(shape.replace("1", str(i)) for i in range(25))]
        if file == "e.jsonl":
            values += [*rng.sample(ODD_VALUES, 2), *range(rng.choice([0, 30]))]
        write(file, values, labels=values if name == "v" else None)
        Path(file).write_text(Path(file).read_text("utf-8").replace("v", name), "utf-8")
        assert cli(f"check {file} --label y --json").lines[0]["records"]


def test_check_reads_only_the_first_records_and_needs_no_label(cli):
    write("e.jsonl", range(3000))
    assert cli("check e.jsonl --json").lines[0]["records"] == 1000
    Path("empty.jsonl").touch()
    assert "no record" in cli("check empty.jsonl", status=1).stderr


def test_check_names_a_field_that_is_not_there(doubts):
    write("e.jsonl", [1, 2])
    (doubt,) = doubts("e.jsonl", "--datetime", "V=ms")
    assert "Did you mean 'v'?" in doubt["message"]


def test_a_part_of_a_time_and_a_feature_of_an_entity_can_be_named(doubts):
    Path("c.csv").write_text("card,t,y\na,1,0\na,2,1\n")
    assert doubts("c.csv --entity card --time t", "--ignore", "card's events in 1d") == []
    write("e.csv", times("%Y-%m-%d %H:%M:%S"))
    assert doubts("e.csv", "--datetime", "v", "--ignore", "v.weekday") == []


def test_compact_dates_order_the_events_and_both_readings_are_named(learn):
    write("e.csv", [20240310, 20240311, 20240412])
    line = "e.csv --time v --skip 2024-03-11..2024-04-01"
    summary = learn(line)
    assert summary["labelled"] == 2
    assert "v=s" in summary["doubts"][0]
    assert "v=%Y%m%d" in summary["doubts"][0]
    assert learn("e.csv --time v --skip 20240311..20240412 --datetime v=%Y%m%d")["labelled"] == 1
    assert learn(f"{line} --datetime v=s")["labelled"] == 3


def test_a_pattern_serves_the_time_field_and_keeps_its_leading_zero(learn):
    write("e.csv", ["06032024", "07032024", "13032024"])
    summary = learn("e.csv --time v --datetime v=%d%m%Y --skip 2024-03-06..2024-03-07")
    assert (summary["labelled"], summary["rejected"], summary["doubts"]) == (1, 0, [])


def test_when_nothing_is_learned_the_cause_is_the_true_one(cli):
    write("e.csv", ["2024-03-10", "2024-03-11"])
    error = cli("learn e.csv --label y --time v --skip 2024-03-01..2024-04-01", status=1).stderr
    assert "2 of 2 events lie in the times of --skip" in error
    Path("events.csv").write_text("id,t,a\n1,0,1\n2,10,2\n")
    Path("labels.csv").write_text("id,t,y\n1,500,0\n2,510,1\n")
    late = "--id id --time t --label y --label-source labels.csv --label-timeout 1m"
    assert "later than --label-timeout" in cli(f"learn events.csv {late}", status=1).stderr


def test_a_label_source_whose_first_label_is_late_draws_no_doubt(doubts, learn):
    Path("events.csv").write_text("id,t,a\n" + "".join(f"{i},{i},1\n" for i in range(3000)))
    Path("labels.csv").write_text("id,t,y\n5,2900,fraud\n")
    line = "events.csv --id id --time t --label-timeout 1h --default-label ok"
    assert [doubt["name"] for doubt in doubts(line)] == ["no_such_field"]
    line += " --label-source labels.csv"
    assert doubts(line) == learn(line)["doubts"] == []


def test_a_field_that_the_only_event_lacks_is_named_in_the_singular(doubts):
    write("e.jsonl", [1])
    assert "no field 'w' in the first event," in doubts("e.jsonl", "--ignore", "w")[0]["message"]
