"""CSV, libsvm and Parquet reach the model with no dict, and must teach what their dicts would."""

import random
import struct

import pytest

from stream_perceptron import Perceptron
from stream_perceptron._events.event import Event
from stream_perceptron.connectors import feed, open_source
from stream_perceptron.connectors._formats import delimited
from stream_perceptron.connectors._formats.text import number_value
from stream_perceptron.connectors._sources import chunks
from tests.formats.reading import batches
from tests.formats.tables import WRITERS, check_frame_same_as_rows, check_same_as_plain, random_csv
from tests.formats.test_scanner import hard_numbers
from tests.fuzz.mutations import mutate_bytes


@pytest.mark.parametrize("kind", WRITERS)
def test_the_model_the_outputs_and_the_rejects_are_those_of_the_plain_path(kind, tmp_path):
    shares = []
    for seed in range(40):
        rng = random.Random(seed)
        data, options = WRITERS[kind](rng, 120)
        if kind != "parquet" and seed % 3 == 0:
            data = bytes(mutate_bytes(data, rng))
        shares.append(check_same_as_plain(kind, data, options, rng, tmp_path))
    assert sum(shares) / len(shares) > 0.4


@pytest.mark.parametrize("kind", ["csv", "libsvm"])
def test_so_are_those_of_a_file_that_is_scanned_ahead(kind, tmp_path):
    rng = random.Random(1)
    numbers = ([round(rng.gauss(0, 1), 4) for _ in range(20)] for _ in range(2000))
    if kind == "csv":
        lines = ["y," + ",".join(f"x{i}" for i in range(20))]
        lines += [f"{int(x[0] > 0)}," + ",".join(map(str, x)) for x in numbers]
    else:
        lines = [f"{int(x[0] > 0)} " + " ".join(map("{}:{}".format, range(20), x)) for x in numbers]
    rng.choice = lambda choices: choices[-1] if 2**16 in choices else choices[0]
    assert check_same_as_plain(kind, "\n".join(lines).encode(), {}, rng, tmp_path) == 1


@pytest.mark.parametrize("kind", WRITERS)
def test_a_flat_row_becomes_the_dict_that_the_plain_path_gives(kind):
    compared = 0
    for seed in range(30):
        data, options = WRITERS[kind](random.Random(seed), 60)
        for batch in batches(data, f".{kind}", **options):
            for index, event in enumerate(batch.events):
                if type(event) is Event and type(event.features) is not dict:
                    expected = batch.decoder.document(batch.records, index)
                    assert event.label == expected.pop("y", None)
                    assert list(event.features.as_dict().items()) == list(expected.items())
                    compared += 1
    assert compared > 800


def test_a_frames_columns_teach_what_its_rows_do():
    assert sum(check_frame_same_as_rows(random.Random(seed)) for seed in range(40)) > 20


def test_lines_that_skip_the_search_for_a_rows_end_are_the_same_records_and_positions(monkeypatch):
    def framed(data, options):
        return [
            (batch.records.place(i).split()[-1], record, batch.records.position_after(i))
            for batch in batches(data, ".csv", **options)
            for i, record in enumerate(batch.records.values)
        ]

    monkeypatch.setattr(chunks, "CHUNK", 50)
    files = [random_csv(random.Random(seed), 100) for seed in range(30)]
    quick = [framed(*file) for file in files]
    monkeypatch.setattr(delimited, "are_rows", lambda lines, delimiter: False)
    assert [framed(*file) for file in files] == quick


def test_every_number_in_a_cell_is_the_one_that_python_reads():
    rng = random.Random(0)
    texts = [text for _ in range(2000) for text in hard_numbers(rng)]
    texts += ["+1", ".5", "5.", "-0", "007", "+0.1234567890123456789", "1e-200", "1" * 25, "5.e2"]
    for text in texts:
        assert struct.pack("d", number_value(text)) == struct.pack("d", float(text)), text


@pytest.mark.parametrize(
    "text", ["a,__op,y\n1,c,0\n2,d,1\n", "a,__deleted,y\n1,false,0\n2,true,1\n"]
)
def test_a_deleted_row_is_skipped_though_its_file_is_flat(text, tmp_path):
    (path := tmp_path / "changes.csv").write_text(text)
    assert feed(Perceptron(), open_source(path, label="y")).labelled == 1
