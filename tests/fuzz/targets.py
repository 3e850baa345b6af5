"""What is fuzzed. A case returns how its input fared; any exception is a finding."""

import contextlib
import functools
import io
import json
import math
import random

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
from click.testing import CliRunner
from prometheus_client import generate_latest

from stream_perceptron import (
    AutoPerceptron,
    BadEvent,
    Budget,
    ConnectorError,
    Monitor,
    Perceptron,
    StateError,
    load,
    rules,
)
from stream_perceptron._state.checkpoint import Checkpoint, pack_checkpoint, unpack_checkpoint
from stream_perceptron._state.envelope import HEADER
from stream_perceptron._state.model import dump_model, restore_model
from stream_perceptron.cli import main
from stream_perceptron.connectors import LateLabels, feed, open_source
from tests.formats.scanning import (
    check_same_as_msgspec,
    random_records,
    scanned_ahead,
    scanned_one_by_one,
)
from tests.formats.tables import WRITERS, check_frame_same_as_rows, check_same_as_plain
from tests.fuzz.mutations import (
    mutate_bytes,
    mutate_in_place,
    mutate_tree,
    random_event,
    random_value,
)
from tests.support.states import body_of, write_body

MODELS = [
    Perceptron(),
    Perceptron(rules.Reflection(), max_features=6, text="t", ignore="z"),
    Perceptron(rules.AROW(), scale=True, averaged=True, categorical="c"),
    Perceptron(rules.PassiveAggressive(), class_weight="balanced", fit_bias=False, threshold=0.7),
    AutoPerceptron(text="t"),
    AutoPerceptron(max_features=12),
]
DOCUMENTS = {
    "csv": [
        b'id,a,t,c,w,y\n1,3.5,"Win, ""now""\nor never",7,1,spam\n2,-1e-3,lunch,NA,2,ham\n'
        b"3,?,,8,,\n3,,,,,ham\n",
        b"\xef\xbb\xbfReport\r\n\r\nid;a;w;Y\r\n1;1,5;1;1\r\n2;2.000,25;1;0\r\n3;;1;2\r\n",
        b"id\ta\tt\tw\ty\n1\t1\t'it''s'\t1\ttrue\n2\t+.5\t\xe5\x9e\x83\t0\tfalse",
    ],
    "libsvm": [b"# note\n+1 1:0.5 3:-2e3 # why\n-1 qid:4 2:1\t7:1e-9\n\n2\n1 10:1 200000:3\n"],
    "jsonl": [
        b'{"id":1,"a":3.5,"t":"Win $$$ \\u00e9","u":{"v":[0.1,0.2],"k":["a"]},"y":"spam"}\n'
        b'{"id":"b","a":null,"c":7,"w":2,"z":[[1]]}\n{"id":"b","y":"ham"}\n'
        b'{"id":3,"c":"2024-01-01T00:00:00Z","a":true,"y":1}\n'
    ],
}
DOCUMENTS["csv"] += [
    b'"id","a","y"\n"1",7.0,"1,250.50",NA\n"2",8,$3;,1\n"3",9,"1,250",0;\n',
    b'id  a t y\n1 2.5 "a b"  250.1\n 2\t3 c 250.10\n',
]
DOCUMENTS["json"] = [
    b'[\n{"id":1,"a":NaN,"t":"]\\"\\ud83d","u":[{"v":[1]}],"y":"spam"},\n7,{"id":2,"y":"ham"}]\n'
]
DOCUMENTS["arff"] = [
    b"@relation r\n@attribute id numeric\n@attribute 'a' real % x\n@attribute t string\n"
    b"@attribute c {1,'b c'}\n@attribute y {ham,spam}\n@data\n1,2.5,'it\\'s',1,ham,\n"
    b"{0 2, 2 'a, b', 4 spam}, {2}\n3 ? x 1 ?\n"
]


def _parquet(last):
    """With the column m the file is nested, and with b it is flat."""
    columns = {
        "id": [1, 2, None],
        "a": pa.array([1, None, 3], pa.decimal128(5, 2)),
        "t": ["win now", "win now", None],
        "c": pa.array([1, 2, 3], pa.timestamp("ms", "UTC")),
        "m": pa.array([[("k", [1.5])], [], None], pa.map_(pa.string(), pa.list_(pa.float32()))),
        "b": [True, None, False],
        "y": [0, 1, 1],
    }
    table = pa.table(columns).select(["id", "a", "t", "c", "y", last])
    pq.write_table(table, file := io.BytesIO(), compression="none", store_schema=False)
    return file.getvalue()


def _avro():
    types = {"id": "long", "a": ["null", "double"], "t": "string", "c": "int", "y": "boolean"}
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    records = [{"id": n, "a": n or None, "t": "win now", "c": n, "y": n > 1} for n in range(4)]
    schema = {"type": "record", "name": "Event", "fields": fields}
    fastavro.writer(file := io.BytesIO(), schema, records, sync_marker=bytes(range(16)))
    return file.getvalue()


DOCUMENTS["parquet"] = [_parquet("m"), _parquet("b")]
DOCUMENTS["avro"] = [_avro()]
PROBE = {"a": 0.3, "b": -2, "t": "win now", "c": 1, "new": "name"}


def whole(model):
    return pack_checkpoint(Checkpoint(model=dump_model(model)))


def check_sound(model):
    probabilities = model.predict_proba_one(PROBE)
    assert not probabilities or math.isclose(sum(probabilities.values()), 1, abs_tol=1e-6)
    assert math.isfinite(model._norm())
    restored = restore_model(unpack_checkpoint(whole(model), "state").model, "state")
    assert whole(restored) == whole(model)


def reader(kind, rng, folder):
    path, model = folder / f"input.{kind}", rng.choice(MODELS).clone()
    # A binary file's offsets survive only a change that keeps its length.
    mutate = mutate_in_place if kind in ("parquet", "avro") else mutate_bytes
    path.write_bytes(mutate(rng.choice(DOCUMENTS[kind]), rng))
    options = rng.choice([{}, {"weight": "w"}, {"id": "id"}, {"id": "id", "time": "c"}])
    options = {} if kind == "libsvm" else options
    if kind == "csv":
        options["decimal_comma"] = rng.random() < 0.3
        options["delimiter"] = rng.choice([None, None, None, "space"])
    encoding = rng.choice([*[None] * 8, "cp1252", "utf-16", "shift_jis"])
    source = open_source(path, label="y", encoding=encoding, **options)
    try:
        feed(model, source, predictions=folder / "out", dead_letters=folder / "dead")
    except ConnectorError:
        return "refused"
    check_sound(model)
    return "read"


def encoding(rng, folder):
    model = rng.choice(MODELS).clone()
    labels = ["ham", "spam", 3, 4.5, True][: rng.choice([2, 2, 5])]
    # Steady numbers, for long enough that the scaler settles and opens its bands.
    for _ in range(rng.choice([0, 0, 300])):
        model.learn_one({"a": rng.gauss(0, 1), "b": rng.random()}, rng.choice(labels[:2]))
    for _ in range(rng.choice([5, 40])):
        x, before = random_event(rng), whole(model)
        with contextlib.suppress(BadEvent):
            assert all(0 <= p <= 1 for p in model.predict_proba_one(x).values())
            model.debug_one(x)
        assert whole(model) == before
        try:
            model.learn_one(x, rng.choice(labels), random_value(rng) if rng.random() < 0.1 else 1)
        except BadEvent:
            assert whole(model) == before
    check_sound(model)
    return "learned"


def scanner(rng, folder):
    records = [mutate_bytes(r, rng) if rng.random() < 0.4 else r for r in random_records(rng, 30)]
    scan = rng.choice([scanned_one_by_one, scanned_ahead])
    return "scanned" if check_same_as_msgspec(map(bytes, records), rng, scan) else "left to msgspec"


def quick_paths(rng, folder):
    kind = rng.choice([*WRITERS])
    data, options = WRITERS[kind](rng, 60)
    if kind != "parquet" and rng.random() < 0.5:
        data = bytes(mutate_bytes(data, rng))
    return "scanned" if check_same_as_plain(kind, data, options, rng, folder) else "left to decode"


def frame(rng, folder):
    return "by columns" if check_frame_same_as_rows(rng) else "as dicts"


def backtest(rng, folder):
    """Long enough for trees to grow, with entities, a vector and labels that are corrected."""
    path, classes = folder / "history.jsonl", rng.choice([2, 2, 4])
    lines = []
    for number in range(rng.choice([100, 1500])):
        x = {"a": rng.gauss(0, 1), "card": rng.randrange(30), "v": [rng.random() for _ in range(8)]}
        x |= {"id": number, "at": number, "y": int(abs(x["a"]) * 3) % classes}
        line = json.dumps(x).encode()
        lines.append(bytes(mutate_bytes(line, rng)) if rng.random() < 0.05 else line)
    path.write_bytes(b"\n".join(lines))
    model = AutoPerceptron(**rng.choice([{}, {"vector": "v"}, {"forget_after": 50}]))
    options = rng.choice([{}, {"entities": ["card"]}])
    if rng.random() < 0.6:
        options |= {
            "label_delay": 9,
            "late_labels": LateLabels(timeout=99, default=0, assume_after=3),
        }
    try:
        feed(model, open_source(path, label="y", id="id", time="at"), **options)
    except ConnectorError:
        return "refused"
    check_sound(model)
    return "learned"


def _records(count, classes):
    rng = random.Random(0)
    for number in range(count):
        x = {"a": rng.gauss(0, 1), "b": rng.random(), "t": f"win w{number % 5}", "c": number % 3}
        yield {"id": number, "at": number, **x}
        yield {"id": number - 3 + 6 * (number % 10 == 0), "at": number, "y": rng.randrange(classes)}


def _feed(model, folder, variant, **options):
    source = open_source(folder / f"events{variant % 2}.jsonl", label="y", id="id", time="at")
    late = LateLabels(timeout=20, default=0 if variant % 3 == 0 else None)
    shuffle = variant % 5 == 0
    return feed(model, source, late_labels=late, shuffle=shuffle, state=folder / "state", **options)


@functools.cache
def _sound_state(folder, variant):
    """From a run that its budget stopped, with events waiting and input left."""
    text = "".join(json.dumps(record) + "\n" for record in _records(200, 2 + variant % 2))
    (folder / f"events{variant % 2}.jsonl").write_text(text)
    (folder / "state").unlink(missing_ok=True)
    budget = Budget(max_mistakes=70, per=500, max_passes=2)
    _feed(MODELS[variant // 2].clone(), folder, variant, budget=budget)
    return (folder / "state").read_bytes()


def state(rng, folder):
    variant, path = rng.randrange(2 * len(MODELS)), folder / "state"
    sound = _sound_state(folder, variant)
    if rng.random() < 0.15:
        body = mutate_bytes(sound[HEADER.size :], rng)
        write_body(path, bytes(body))
    else:
        tree = body_of(sound)
        part = rng.choice([tree, tree["model"]["learned"]])
        for _ in range(rng.choice([1, 1, 2, 4])):
            mutate_tree(part, rng)
        write_body(path, tree)
    try:
        model = load(path)
    except StateError:
        return "refused"
    for y in (0, 1, 1, 0, 2, 3) * 3:
        with contextlib.suppress(BadEvent):
            model.debug_one(PROBE)
            model.predict_proba_one(PROBE)
            model.learn_one(PROBE | {"a": rng.gauss(0, 3), f"new{y}": 1.5}, y)
    for options in ([], ["--json"]):
        CliRunner().invoke(
            main, ["inspect", "--state", str(path), *options], catch_exceptions=False
        )
    monitor, budget = (
        Monitor(),
        rng.choice([Budget(max_mistakes=99, per=400), Budget(max_passes=2)]),
    )
    try:
        _feed(model.clone(), folder, variant, budget=budget, monitor=monitor)
    except (StateError, ConnectorError, BadEvent):
        return "loaded"
    generate_latest(monitor.registry)
    return "continued"


TARGETS = {kind: functools.partial(reader, kind) for kind in DOCUMENTS}
TARGETS |= {"scanner": scanner, "quick_paths": quick_paths, "frame": frame}
TARGETS |= {"backtest": backtest, "encoding": encoding, "state": state}


def run_case(name, seed, number, folder):
    return TARGETS[name](random.Random(f"{name} {seed} {number}"), folder)
