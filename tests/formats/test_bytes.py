"""What holds for every format: compression, chunks, the size limit, and the model learned."""

import csv
import gzip
import io
import json
import random
import tracemalloc

import pytest

from stream_perceptron import Perceptron
from stream_perceptron._errors import ConnectorError
from stream_perceptron.connectors import feed, open_source
from stream_perceptron.connectors._batch import MAX_RECORD
from stream_perceptron.connectors._formats.lines import LineSplitter
from stream_perceptron.connectors._sources import chunks
from tests.formats.reading import read

SMALL = {
    ".csv": ("1,y\n", "2,1\n"),
    ".jsonl": ("", '{"1": 2, "y": 1}\n'),
    ".libsvm": ("", "1 1:2\n"),
}
EVENT = {"1": 2, "y": 1}


def test_csv_json_and_libsvm_give_the_same_model(tmp_path):
    rng = random.Random(0)
    rows = [
        ({str(i): round(rng.gauss(0, 9), rng.randrange(9)) for i in range(4)}, rng.choice([-1, 1]))
        for _ in range(300)
    ]
    files = {
        "a.jsonl": [json.dumps(x | {"y": y}) for x, y in rows],
        "a.csv": ["0,1,2,3,y", *(",".join(map(str, [*x.values(), y])) for x, y in rows)],
        "a.libsvm": [f"{y:+} " + " ".join(f"{i}:{v}" for i, v in x.items()) for x, y in rows],
    }
    expected = Perceptron()
    report = feed(expected, rows)
    for name, lines in files.items():
        (tmp_path / name).write_text("\n".join(lines))
        model = Perceptron()
        assert feed(model, open_source(tmp_path / name, label="y")) == report
        assert (model.weights, model.bias) == (expected.weights, expected.bias)


@pytest.mark.parametrize("suffix", SMALL)
def test_gzip_in_several_members_is_read_under_the_inner_extension(suffix):
    header, row = SMALL[suffix]
    data = gzip.compress((header + row).encode()) + gzip.compress(row.encode())
    assert read(data, f"{suffix}.GZ") == [EVENT] * 2


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-12], lambda data: data[:-8] + b"\0" * 8, lambda data: data[:1]]
)
def test_damaged_gzip_is_a_failure_and_not_a_shorter_file(damage):
    with pytest.raises(ConnectorError, match=r"cannot read .*data.jsonl.gz"):
        read(damage(gzip.compress(b'{"a": 1}\n' * 1000)), ".jsonl.gz")


def messy_file(rng, suffix):
    pieces = ["é", "🎉", "a b", '"', ",", ";", "\n", "3.5", " "]
    rows = [
        [rng.random(), "".join(rng.choices(pieces, k=rng.randrange(4))), rng.randrange(2)]
        for _ in range(rng.randrange(1, 70))
    ]
    if suffix == ".jsonl":
        lines = [json.dumps({"a": a, "t": t, "y": y}, ensure_ascii=False) for a, t, y in rows]
    elif suffix == ".libsvm":
        lines = [f"{y} 1:{a} # é" for a, _, y in rows]
    else:
        lines, delimiter = [], rng.choice(",;\t")
        for row in [["a", "t", "y"], *rows]:
            csv.writer(text := io.StringIO(), delimiter=delimiter).writerow(row)
            lines.append(text.getvalue()[:-2])
    for _ in range(rng.randrange(4)):
        lines.insert(rng.randint(2, len(lines) + 1), rng.choice(["", " ", "junk", '"stray']))
    end = rng.choice(["\n", "\r\n", "\r"])
    return rng.choice(["", "\ufeff"]) + end.join(lines) + rng.choice(["", end])


@pytest.mark.parametrize("learns", [True, False])
@pytest.mark.parametrize("suffix", SMALL)
def test_where_the_chunks_end_changes_neither_events_nor_line_numbers(suffix, learns, monkeypatch):
    for seed in range(40):
        rng = random.Random(seed)
        data = messy_file(rng, suffix)
        results = []
        for size in (2**16, 1, rng.randint(2, 9), rng.randint(10, 200)):
            monkeypatch.setattr(chunks, "CHUNK", size)
            results.append(read(data, suffix, learns=learns))
        assert results[0], seed
        assert results[1:] == results[:1] * 3, seed


@pytest.mark.parametrize("suffix", SMALL)
def test_an_oversized_record_is_rejected_and_the_next_is_read(suffix):
    header, row = SMALL[suffix]
    data = header + row + row[:3] + "1" * MAX_RECORD + "\n" + row
    rejection = f"line {2 + bool(header)}: the record is larger than 8 MiB"
    assert read(data, suffix) == [EVENT, rejection, EVENT]


def test_a_record_of_the_largest_size_is_read():
    record = '{"a": 1' + " " * (MAX_RECORD - 8) + "}"
    assert read(record, ".jsonl") == [{"a": 1}]


def test_an_endless_line_is_rejected_at_the_limit_and_never_held():
    splitter, chunk = LineSplitter("stdin"), b"x" * 2**16
    tracemalloc.start()
    try:
        rejected_at = [i for i in range(2000) if splitter.feed(chunk)]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert rejected_at == [MAX_RECORD // len(chunk)]
    assert peak < 2 * MAX_RECORD
