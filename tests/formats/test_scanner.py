import decimal
import json
import math
import random
import struct

import pytest

from stream_perceptron import Perceptron
from stream_perceptron.connectors import feed, open_source
from stream_perceptron.connectors._formats.jsonl import JsonLines
from stream_perceptron.connectors._sources import chunks
from tests.formats.scanning import check_same_as_msgspec, json_scanner, random_records
from tests.fuzz.mutations import mutate_bytes
from tests.model.streams import state, trained


def is_scanned(record, scanner=None):
    return (scanner or json_scanner()).scan(record) is not None


@pytest.mark.parametrize("seed", range(40))
def test_scanned_records_teach_the_same_bits_as_dicts(seed):
    rng = random.Random(seed)
    assert check_same_as_msgspec(random_records(rng, 150), rng) > 60


def test_whatever_is_scanned_of_damaged_records_is_valid_and_the_same():
    rng = random.Random(0)
    records = [bytes(mutate_bytes(record, rng)) for record in random_records(rng, 4000)]
    chunks = [records[start : start + 25] for start in range(0, 4000, 25)]
    assert sum(check_same_as_msgspec(chunk, rng) for chunk in chunks) > 100


def hard_numbers(rng):
    """As programs write them, and at and beside the ties between two doubles."""
    number = rng.uniform(-10, 10) * 10.0 ** rng.randint(-90, 90)
    plain = rng.gauss(0, 1) * 10 ** rng.randint(-5, 12)
    yield from (repr(number), repr(plain), f"{number:.18E}", f"{plain:.{rng.randint(1, 25)}f}")
    for near in (number, plain):
        tie = (decimal.Decimal(near) + decimal.Decimal(math.nextafter(near, 0))) / 2
        yield from (f"{tie:.{digits}e}" for digits in (16, 17, 18, 26))
    yield f"{2**53 + rng.randrange(1, 99, 2)}.0"
    yield f"{rng.randrange(2**53, 10**19)}e{rng.randint(-3, 3)}"


def test_every_number_is_exact_to_the_bit():
    rng, scanner = random.Random(0), json_scanner()
    texts = [text for _ in range(8000) for text in hard_numbers(rng)]
    for text in [*texts, "-0.0", "0e0", "-0E+5", "0.00000000000000000000000", "1e23", "5e-1"]:
        read = scanner.scan(f'{{"y":{text}}}'.encode()).label
        assert struct.pack("d", read) == struct.pack("d", float(text)), text


def test_every_character_is_read_raw_and_escaped():
    codes = [*range(0x900), *range(0xD7F0, 0xD800), *range(0xE000, 0x10FFFF, 997), 0x10FFFF]
    text, scanner = "".join(map(chr, codes)), json_scanner()
    for ensure_ascii in (True, False):
        record = json.dumps({"y": text}, ensure_ascii=ensure_ascii).encode()
        assert scanner.scan(record).label == text


@pytest.mark.parametrize(
    "value",
    [
        *b"01 1. .5 +1 - 1e 1e+ 1e999 -0 NaN Infinity tru nul True 1x 12345678901234567890".split(),
        *b'[1,] [,1] [1 [[1]] {"k":1,} {"k"} {k:1} {"k":1,"k":2} {"k":1,"\\u006b":2}'.split(),
        *b'"a "\\x" "\\u12" "\\ud83d" "\\udc00" "\\ud83d\\u0041" "\\ "\x01" "\0"'.split(),
        *b'"\xff" "\xc0\x80" "\xe0\x80\x80" "\xed\xa0\x80" "\xf4\x90\x80\x80" "\xc3"'.split(),
        *[b"", b"1} {", b'1,"a":2', b'1,"y":[1]', b'{"k":' * 20 + b"1" + b"}" * 20, b"1}\0"],
    ],
    ids=repr,
)
def test_doubtful_record_is_left_to_msgspec(value):
    scanner = json_scanner()
    assert is_scanned(b'{"a":1}', scanner)
    assert not is_scanned(b'{"a":' + value + b"}", scanner)


def test_stream_with_more_keys_than_are_kept_is_read_the_same():
    rng = random.Random(0)
    wide = [{f"k{i}": {f"v{j}": [1, 2, 3] for j in range(99)}} for i in range(45)]
    assert check_same_as_msgspec([json.dumps(x).encode() for x in wide * 2], rng) >= 80


def test_scanner_comes_back_after_a_run_of_records_that_it_cannot_read():
    scanner = json_scanner()
    assert not any(is_scanned(b'{"a":[[1]]}', scanner) for _ in range(100))
    assert sum(is_scanned(b'{"a":1}', scanner) for _ in range(100)) > 60


def test_large_model_reads_its_events_in_their_order():
    rng = random.Random(0)
    weights = {f"c=v{i}": rng.gauss(0, 1) for i in range(40_000)} | {"n": 0.3, "m": 1e-9}
    model = Perceptron(init=weights, fit_bias=False)
    for _ in range(50):
        values = [f"v{i}" for i in rng.sample(range(41_000), rng.randrange(80))]
        x = {"n": rng.random(), "c": values, "m": rng.random(), 7: 1.0}
        expected = 0.3 * x["n"]
        for term in [*(weights.get(f"c={value}", 0) for value in values), 1e-9 * x["m"]]:
            expected += term
        row = json_scanner().scan(json.dumps(x).encode()).features
        assert model.score_one(x) == model.score_one(row) == expected
    assert 7 in trained(model, [(x, 1)]).weights


@pytest.mark.parametrize("fields", [{}, {"weight": "w"}, {"id": "id"}, {"time": "at"}], ids=str)
def test_run_has_the_same_model_outputs_and_rejects_without_the_scanner(
    fields, tmp_path, monkeypatch
):
    rng, lines = random.Random(0), []
    for number, record in enumerate(random_records(rng, 9000)):
        parts = {"id": number // 2, "y": rng.choice([0, 1, None]), "w": 2, "at": number}
        line = json.dumps(parts | json.loads(record) | {"y": parts["y"]}).encode()
        lines.append(line[:-2] if number % 50 == 9 else line)
    size = (tmp_path / "events.jsonl").write_bytes(b"\n".join(lines))
    monkeypatch.setattr(chunks, "CHUNK", size // 4)  # so that some chunks are scanned ahead

    def run(name):
        model, outputs = Perceptron(text="t"), [tmp_path / f"{name}.{kind}" for kind in "pd"]
        source = open_source(tmp_path / "events.jsonl", label="y", **fields)
        report = feed(model, source, predictions=outputs[0], dead_letters=outputs[1])
        assert report.labelled > 100
        return state(model), [output.read_bytes() for output in outputs]

    scanned = run("scanned")
    monkeypatch.setattr(JsonLines, "new_scanner", lambda self, extractor: None)
    assert run("plain") == scanned
