"""Random files in each flat format, and the check that quick and plain paths read them alike."""

import datetime as dt
import decimal
import io
import logging
import math
from unittest import mock

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from stream_perceptron import AutoPerceptron, BadEvent, ConnectorError, Perceptron, rules
from stream_perceptron._model import tables
from stream_perceptron.connectors import feed, open_source
from stream_perceptron.connectors._formats.decoder import FormatDecoder
from stream_perceptron.connectors._sources import chunks
from tests.model.streams import state

NUMBERS = ["0", "-0", "+1", "007", ".5", "5.", "-.5e3", "1E-7", "12e456", "1e", "1e+", "2.210"]
NUMBERS += ["0.1234567890123456789", "12345678901234567", "1" * 25, "1234567890123456e", "1e101"]
NUMBERS += ["1,5", "1,250", "1,250.50", "1.250,5", ",5", "5,", "−5", "1\u00a0250", "$3", "15%"]
WORDS = ["", " ", "x", " x ", "NA", "?", "True", "FALSE", "nan", "+nan", "-Inf", "infinity", "-"]
WORDS += ["2024-03-10T07:05:00Z", "07:05:00.5", "07:05:00,5", "2024-03-10", "11th", "a1", "é1", "."]
WORDS += ['say "hi"', '"', "a,b;c", "x;", "1;", "two\nlines", "tab\there", "café 語 🎉", "\ufeffx"]
WORDS += ['24\\"', "C:\\", "\0", "y", "a"]
LABELS = ["0", "1", "1", "0", "-1", "1.0", " 1", "", "NA", "true", "é"]
PARTS = [{}, {"weight": "w"}, {"id": "id"}, {"time": "at"}, {"compare": "w"}, {"compare": "a"}]
NAMES = ["a", "b", "c", "t", "a.b", "é", "c=x", "w", "id", "at"]


def random_cell(rng, name, oddness):
    if name == "y":
        return rng.choice(LABELS if rng.random() < oddness else "01")
    if rng.random() < oddness:
        return rng.choice(rng.choice([NUMBERS, WORDS]))
    if name in ("t", "c=x"):
        return rng.choice(["red", "win now", 'a "b"', "x, y"])
    return str(rng.randrange(99) if name in ("w", "id", "at") else round(rng.gauss(0, 9), 3))


def random_csv(rng, count):
    """The bytes, and the options that they need."""
    names = [*rng.sample(NAMES, rng.randint(1, 6)), "y"]
    rng.shuffle(names)
    delimiter, oddness = rng.choice(",,,;\t|"), rng.choice([0.01, 0.1, 0.3])
    decimal_comma = rng.random() < 0.2

    def written(cell):
        if decimal_comma and rng.random() > oddness:
            cell = cell.replace(".", ",")
        needs_quotes = any(mark in cell for mark in (delimiter, '"', "\n"))
        if rng.random() < (0.97 if needs_quotes else 0.1):
            return rng.choice(["", "", " "]) + '"' + cell.replace('"', '""') + '"'
        return cell

    rows = [header := delimiter.join(names)]
    for _ in range(count):
        row = delimiter.join(written(random_cell(rng, name, oddness)) for name in names)
        odd_rows = [row + delimiter, row + ";", row + delimiter * 2, row[1:], header, "", delimiter]
        rows.append(rng.choice(odd_rows) if rng.random() < oddness / 5 else row)
    return "\n".join(rows).encode(), {"delimiter": delimiter, "decimal_comma": decimal_comma}


def random_libsvm(rng, count):
    oddness, lines = rng.choice([0.01, 0.1]), []
    for _ in range(count):
        indices = sorted(rng.sample(range(rng.choice([9, 9, 9, 70_000])), rng.randrange(6)))
        words = [f"{index}:{random_cell(rng, 'a', oddness)}" for index in indices]
        if rng.random() < 3 * oddness:
            odd_words = ["qid:3", "qid:x", "# 9:9", "3:1", "003:1", "7", "5:nan", "", "4:1#"]
            words.insert(rng.randint(0, len(words)), rng.choice(odd_words))
        lines.append(rng.choice("  \t").join([random_cell(rng, "y", oddness), *words]))
    return "\n".join(lines).encode(), {}


def random_array(rng, count):
    moment = dt.datetime(2024, 3, 10, 7, 5)
    texts = [*WORDS, *NUMBERS]
    kind, choices = rng.choice(
        [
            (pa.float64(), [rng.gauss(0, 9) for _ in range(30)] + [float("nan"), 1e101]),
            (pa.float64(), [0.5, -2.25, 1e-6, 3.0]),
            (pa.float32(), [0.1, -3.5] * 20 + [float("inf")]),
            (pa.int8(), [-128, 0, 7]),
            (pa.int64(), [2**62 + 1, -(2**63), 7]),
            (pa.uint64(), [7, 2**63 - 1] * 20 + [2**64 - 1]),
            (pa.bool_(), [True, False]),
            (pa.string(), texts),
            (pa.large_string(), [f"v{number}" * 9 for number in range(999)]),
            (pa.dictionary(pa.int8(), pa.string()), texts),
            (pa.binary(), [b"Oslo", b"\xff"]),
            (
                pa.decimal128(20, 2),
                list(map(decimal.Decimal, ["0.07", "-1250.50"] * 20 + ["1e17"])),
            ),
            (pa.decimal128(38, 0), [7, -3] * 20 + [10**30]),
            (pa.timestamp("ms", "UTC"), [moment, moment + dt.timedelta(milliseconds=120)]),
            (pa.date32(), [moment.date(), dt.date(2020, 1, 10)]),
            (pa.time64("us"), [moment.time()]),
            (pa.duration("ms"), [1500, -7]),
            (pa.string_view(), texts),
            (pa.null(), [None]),
        ]
    )
    choices += [None] * rng.choice([0, 1, len(choices)])
    return pa.array(rng.choices(choices, k=count), kind)


def random_parquet(rng, count):
    columns = {name: random_array(rng, count) for name in rng.sample(NAMES[:7], rng.randint(1, 6))}
    columns |= {name: rng.choices([0, 1, 2, None], k=count) for name in ("w", "id", "at")}
    columns["y"] = rng.choices(rng.choice([[0, 1, None], ["a", "b"], [True, False]]), k=count)
    options = {"row_group_size": rng.choice([37, 9999]), "use_dictionary": rng.random() < 0.7}
    pq.write_table(pa.table(columns), file := io.BytesIO(), **options)
    return file.getvalue(), {}


WRITERS = {"csv": random_csv, "libsvm": random_libsvm, "parquet": random_parquet}


def random_model(rng):
    roles = dict(
        zip(["text", "categorical", "numeric", "ignore"], rng.sample("abct123", 4), strict=True)
    )
    if rng.random() < 0.3:
        return AutoPerceptron(linear=True, **roles)
    return Perceptron(rules.PassiveAggressive(), **roles)


def check_same_as_plain(kind, data, options, rng, folder):
    """Returns the share of the records that the plain decoder was spared."""
    path = folder / rng.choice(["", "", "m=08/s=x", "a=1.5", "at=7"]) / f"table.{kind}"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    if kind != "libsvm":
        options = options | rng.choice(PARTS)
    template, chunk_size = random_model(rng), rng.choice([2**9, 2**16])
    plain_decode, plain_init = FormatDecoder._decode, FormatDecoder.__init__

    def without_scanners(decoder, *arguments):
        plain_init(decoder, *arguments)
        decoder._can_scan = False

    def run(init):
        model, outputs = template.clone(), [folder / "predictions", folder / "dead"]
        for output in outputs:
            output.write_bytes(b"")
        with (
            mock.patch.object(chunks, "CHUNK", chunk_size),
            mock.patch.object(FormatDecoder, "__init__", init),
            mock.patch.object(FormatDecoder, "document", return_value=None),
            mock.patch.object(FormatDecoder, "_decode", autospec=True) as decode,
            mock.patch.object(logging.getLogger("stream_perceptron"), "disabled", new=True),
        ):
            decode.side_effect = plain_decode
            source = open_source(path, label="y", **options)
            try:
                result = feed(model, source, predictions=outputs[0], dead_letters=outputs[1])
            except ConnectorError as error:
                result = str(error)
        return (result, state(model), [out.read_bytes() for out in outputs]), decode.call_count

    (quick, n_left), (plain, n_records) = run(plain_init), run(without_scanners)
    assert quick == plain
    return 1 - n_left / n_records if n_records else 0


def check_frame_same_as_rows(rng):
    """A random frame of pandas, polars or pyarrow, learned by its columns and as dicts.

    Returns whether the columns were used.
    """
    count, texts = 40, [*WORDS, *NUMBERS]
    kinds = [
        lambda: pa.array(rng.choices([*texts, None], k=count), pa.string()),
        lambda: pa.array(rng.choices(texts[:3], k=count)).dictionary_encode(),
        lambda: pa.array([rng.choice([rng.gauss(0, 9), math.nan, None]) for _ in range(count)]),
        lambda: pa.array(rng.choices([7, -(2**40), rng.choice([0, None])], k=count), pa.int64()),
        lambda: pa.array(rng.choices([True, False, rng.choice([True, None])], k=count), pa.bool_()),
        lambda: random_array(rng, count),
    ]
    table = pa.table({name: rng.choice(kinds)() for name in rng.sample(NAMES[:7], 3)})
    X = rng.choice([pl.from_arrow, pa.Table.to_pandas, pa.table])(table)[rng.randrange(3) :]
    y, template = rng.choices("ab", k=len(X)), random_model(rng)

    def run(least_rows):
        model = template.clone()
        with mock.patch.multiple(tables, LEAST_ROWS=least_rows, BLOCK=16):
            try:
                model.learn_many(X, y)
            except BadEvent as error:
                return str(error), state(model)
            return list(map(str, model.predict_many(X))), state(model)

    with mock.patch.object(tables, "RowFeatures", wraps=tables.RowFeatures) as by_columns:
        assert run(least_rows=1) == run(least_rows=count + 1)
    return by_columns.called
