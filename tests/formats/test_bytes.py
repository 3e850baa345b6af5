"""What holds for every format: compression, chunks, the size limit, and the model learned."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random
import subprocess
import sys
import tracemalloc

import pytest
import zstandard

from stream_perceptron import Perceptron
from stream_perceptron._errors import ConnectorError
from stream_perceptron.connectors import feed, open_source
from stream_perceptron.connectors._batch import MAX_RECORD
from stream_perceptron.connectors._formats.lines import LineSplitter
from stream_perceptron.connectors._sources import chunks
from tests.formats.reading import read
from tests.support.cli import COMMAND

SMALL = {
    ".csv": ("1,y\n", "2,1\n"),
    ".jsonl": ("", '{"1": 2, "y": 1}\n'),
    ".libsvm": ("", "1 1:2\n"),
    ".arff": ("@attribute 1 real\n@attribute y {0,1}\n@data\n", "2,1\n"),
}
COMPRESSORS = {
    ".GZ": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": zstandard.ZstdCompressor(write_checksum=True).compress,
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


@pytest.mark.parametrize("packing", COMPRESSORS)
@pytest.mark.parametrize("suffix", SMALL)
def test_compressed_parts_are_read_under_the_inner_extension(suffix, packing):
    (header, row), compress = SMALL[suffix], COMPRESSORS[packing]
    data = compress((header + row).encode()) + compress(row.encode())
    assert read(data, suffix + packing) == [EVENT] * 2
    assert read(data, suffix) == [EVENT] * 2
    assert read(compress(b""), suffix + packing) == []


def test_a_compressed_pipe_is_read():
    data = COMPRESSORS[".zst"](b'{"a": 1, "y": 1}\n' * 3)
    command = [*COMMAND, "learn", "--label", "y", "--summary", "-"]
    done = subprocess.run(command, input=data, capture_output=True, check=True)
    assert json.loads(done.stdout)["labelled"] == 3


@pytest.mark.parametrize("packing", COMPRESSORS)
@pytest.mark.parametrize(
    "damage", [lambda data: data[:-12], lambda data: data[:-8] + b"\0" * 8, lambda data: data[:10]]
)
def test_damaged_compression_is_a_failure_and_not_a_shorter_file(damage, packing):
    with pytest.raises(ConnectorError, match=r"cannot read .*data.jsonl"):
        read(damage(COMPRESSORS[packing](b'{"a": 1}\n' * 1000)), ".jsonl" + packing)


ACCENTED = {
    ".csv": "größe,y\n£5 café,1\n",
    ".jsonl": '{"größe": "£5 café", "y": 1}\n',
    ".json": '[{"größe": "£5 café", "y": 1}]',
    ".arff": "@attribute größe string\n@attribute y {1}\n@data\n'£5 café',1\n",
}


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1", "utf-16", "utf-16-be", "utf-8-sig"])
@pytest.mark.parametrize("suffix", ACCENTED)
def test_a_given_encoding_is_read_wherever_the_chunks_end(suffix, encoding, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK", 3)
    data = ACCENTED[suffix].encode(encoding)
    assert read(data, suffix, encoding=encoding) == [{"größe": "£5 café", "y": 1}]


def test_a_byte_that_the_given_encoding_lacks_costs_only_its_record():
    assert read(b"a,y\n\x81,1\n\xa3,0\n", encoding="cp1252") == [
        "line 2: the record is not cp1252 text: give another encoding=",
        {"a": "£", "y": 0},
    ]


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_damage_anywhere_in_a_later_stream_is_a_failure_or_changes_nothing(suffix):
    stream, failures = COMPRESSORS[suffix](b'{"1": 2, "y": 1}\n' * 9), 0
    for at in range(len(stream)):
        damaged = stream[:at] + bytes([stream[at] ^ 0x55]) + stream[at + 1 :]
        try:
            assert read(stream + damaged + stream, f".jsonl{suffix}") == [EVENT] * 27
        except ConnectorError:
            failures += 1
    assert failures > len(stream) / 2


@pytest.mark.parametrize("size", [3, 2**16])
@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_zeros_between_streams_are_padding(suffix, size, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK", size)
    stream = COMPRESSORS[suffix](b'{"1": 2, "y": 1}\n' * 9) + bytes(8)
    assert read(stream * 3, f".jsonl{suffix}") == [EVENT] * 27


@pytest.mark.parametrize("encoding", ["klingon", "hex", "rot13"])
def test_an_unknown_encoding_is_refused(encoding):
    with pytest.raises(ValueError, match="a name such as cp1252"):
        read("", encoding=encoding)


@pytest.mark.parametrize(
    ("data", "suffix", "message"),
    [
        (b"1 |f a:0.5 b\n", ".vw", "Vowpal Wabbit's format"),
        (b"% iris\n@RELATION iris\n", ".csv", "format='arff'"),
        (b"@relation iris\n", ".txt", "format='arff'"),
        (b"PAR1\x15\x04", "", "format='parquet'"),
        (b"Obj\x01\x04", ".bin", "format='avro'"),
        (b"\x04\x22\x4d\x18\x64", ".lz4", "lz4 -dc"),
        (b"a.csv".ljust(257, b"\0") + b"ustar", ".tar", "tar archive"),
        ('{"a": 1}\n'.encode("utf-16"), ".jsonl", "encoding='utf-16'"),
    ],
)
def test_a_file_of_another_kind_is_named(data, suffix, message):
    with pytest.raises(ConnectorError, match=message):
        read(data, suffix)


@pytest.mark.parametrize("suffix", [".txt", ".libsvm"])
@pytest.mark.parametrize("line", ["1 |f a:0.5 b", "-1 2.0 'tag| a b", "| price:.23", "0 | 1:2"])
def test_a_line_of_vowpal_wabbit_is_named(line, suffix):
    [rejection] = read(line + "\n", suffix)
    assert "Vowpal Wabbit's format" in rejection


def test_importing_leaves_the_csv_modules_limit_alone():
    code = "import csv, stream_perceptron.connectors; assert csv.field_size_limit() == 2**17"
    subprocess.run([sys.executable, "-c", code], check=True)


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
    elif suffix == ".arff":
        header = ["@attribute a real", "@attribute t string", "@attribute y {0,1}", "@data"]
        lines = ["\n".join([*header, "0,'',0"]), *(f"{a},{t!r},{y}" for a, t, y in rows)]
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
    rejection = f"line {2 + len(header.splitlines())}: the record is larger than 8 MiB"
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
