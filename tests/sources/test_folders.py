"""Folders as logrotate, Spark and table formats leave them."""

import gzip
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream_perceptron import ConnectorError, Perceptron
from stream_perceptron.connectors import feed, open_source
from stream_perceptron.connectors._sources.source import Plan
from tests.service.events import append, learned, plain, write
from tests.support.cli import jsonl, run

EVENTS = plain(900)


def fed(location, **options):
    model = Perceptron(scale=True)
    return feed(model, open_source(location, label="y"), **options).events, learned(model)


def compress(path):
    path.with_name(path.name + ".gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


def rotate(folder, truncates):
    """As logrotate does with `extension .jsonl`, `compress` and `delaycompress`."""
    for number in range(20, 0, -1):
        for path in folder.glob(f"app.{number}.*"):
            path.rename(folder / path.name.replace(f".{number}.", f".{number + 1}."))
    if (second := folder / "app.2.jsonl").exists():
        compress(second)
    if truncates:
        (folder / "app.1.jsonl").write_bytes((folder / "app.jsonl").read_bytes())
    else:
        (folder / "app.jsonl").rename(folder / "app.1.jsonl")
    (folder / "app.jsonl").write_text("")


@pytest.mark.parametrize("seed", range(6))
def test_a_log_that_is_renamed_and_compressed_is_learned_once(seed, tmp_path, caplog):
    (folder := tmp_path / "logs").mkdir()
    rng, state = random.Random(seed), tmp_path / "state"
    for start in range(0, 400, 50):
        text = jsonl(EVENTS[start : start + 50])
        cut = rng.randrange(len(text) // 2, len(text))  # mostly in the middle of a line
        append(folder / "app.jsonl", text[:cut])
        fed(folder, state=state)
        append(folder / "app.jsonl", text[cut:])
        if rng.random() < 0.7:
            rotate(folder, truncates=seed % 2)
    assert fed(folder, state=state) == fed(write(tmp_path / "whole.jsonl", EVENTS[:400]))
    assert "taking it as new" not in caplog.text


def test_a_copy_beside_its_original_is_new_and_so_is_another_file_of_that_length(tmp_path):
    (folder := tmp_path / "days").mkdir()
    write(folder / "1.jsonl", EVENTS[:10])
    write(folder / "2.jsonl", EVENTS[10:20])
    fed(folder, state=tmp_path / "state")
    write(folder / "3.jsonl", EVENTS[:10])
    (folder / "2.jsonl").unlink()
    write(folder / "4.jsonl", EVENTS[10:19] + EVENTS[:1])
    assert fed(folder, state=tmp_path / "state")[0] == 40


@pytest.mark.parametrize("part", ["", "data", "data/*.parquet", "**/*.parquet"])
@pytest.mark.parametrize(
    ("marker", "name"),
    [
        ("_delta_log/00000000000000000000.json", "Delta Lake"),
        ("metadata/00001-5f2c.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("snapshot/snapshot-1", "Paimon"),
    ],
)
def test_a_table_format_is_refused_by_name_with_the_way_out(marker, name, part, tmp_path):
    for path in (tmp_path / marker, tmp_path / "data" / "part-0.parquet"):
        path.parent.mkdir()
        path.touch()
    with pytest.raises(ConnectorError, match=f"{name} table.*Export it to plain Parquet"):
        open_source(tmp_path / part, label="y")


def partitioned(folder, suffix, *names):
    for name in names:
        (folder / name).mkdir(parents=True)
        path = folder / name / f"part-0{suffix}"
        if suffix == ".parquet":
            pq.write_table(pa.table({"a": [1], "y": [0]}), path)
        else:
            path.write_text("a,y\n1,0\n" if suffix == ".csv" else '{"a":1,"y":0}\n')
    return folder


def partition_fields(folder, **plan):
    source, found = open_source(folder, label="y").source, []
    source.open(Plan(**plan))
    while not source.ended:
        if (batch := source.read(0)) and batch.stop:
            x = batch.events[0].features
            found.append(x if type(x) is dict else x.as_dict())
    return [{name: value for name, value in x.items() if name != "a"} for x in found]


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
def test_partition_folders_are_fields_with_one_type_for_each(suffix, tmp_path):
    names = ["month=08/rate=0.5/vip=true/shop=7", "month=10/rate=2/vip=false/shop=7b"]
    partitioned(tmp_path, suffix, *names)
    assert partition_fields(tmp_path) == [
        {"month": 8, "rate": 0.5, "vip": True, "shop": "7"},
        {"month": 10, "rate": 2, "vip": False, "shop": "7b"},
    ]
    assert [x["month"] for x in partition_fields(tmp_path, verbatim=["month"])] == ["08", "10"]


def test_an_old_model_keeps_its_reading_of_partitions(tmp_path):
    for suffix, expected in ((".csv", [{}, {}]), (".parquet", [{"m": "08"}, {"m": 10}])):
        folder = partitioned(tmp_path / suffix[1:], suffix, "m=08", "m=10")
        assert partition_fields(folder, is_legacy=True) == expected


def test_the_label_of_csv_may_be_a_partition(tmp_path):
    model = Perceptron()
    folder = partitioned(tmp_path, ".csv", "kind=ham/city=Oslo", "kind=spam/city=Lima")
    assert feed(model, open_source(folder, label="kind")).classes == ["ham", "spam"]
    assert set(model.weights) == {"a", "y", "city=Oslo", "city=Lima"}


@pytest.mark.parametrize("given", [[], ["--format", "jsonl"]])
def test_the_summary_and_kept_versions_in_the_folder_are_not_read(given, tmp_path):
    own = ["--state", tmp_path / "m.state", "--keep", "2", "--summary", tmp_path / "summary.json"]
    for day in range(2):
        write(tmp_path / f"day{day}.jsonl", EVENTS[day * 10 :][:10])
        done = run("learn", tmp_path, "--label", "y", *own, *given)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["events"], summary["rejected"], "leaving out" in done.stderr) == (20, 0, False)
