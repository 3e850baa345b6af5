"""Values as chunks and patches, under anything that compaction may leave of them."""

import random

import pytest

from stream_perceptron import StateError
from stream_perceptron._state.envelope import pack
from stream_perceptron.connectors._kafka.group.records import NamedValues, ValueWriter


def read(records):
    values = NamedValues("the topic")
    for _, key, value in records:
        values.take(key, value)
    return values


@pytest.mark.parametrize("seed", range(5))
def test_latest_value_is_read_however_far_compaction_has_got(seed):
    rng, log, table, writer = random.Random(seed), [], bytearray(3000), ValueWriter("t", {}, 500)
    for step in range(40):
        if rng.random() < 0.2:
            table = bytearray(rng.randbytes(rng.randrange(600, 4000)))
        if rng.random() < 0.1:
            writer = ValueWriter("t", read(log).chunk_counts, 500)
        table[rng.randrange(500)] = step
        body = {"step": step, "members": [{"table": bytes(table)}] * rng.randint(1, 2)}
        log += writer.patched("m", pack(body), {"a": step})
        cleaned = rng.randrange(len(log))
        last = {key: index for index, (_, key, _) in enumerate(log[:cleaned])}
        values = read(r for i, r in enumerate(log) if i >= cleaned or last[r[1]] == i)
        assert (values.get("m", dict), values.is_whole, values.names("")) == (body, True, ["m"])
        assert values.value("m").learned_from() == {"a": step}
    assert any(key.startswith(b"m+") and value for _, key, value in log)
    assert max(len(key) + len(value or b"") for _, key, value in log) <= 500
    assert read(log + writer.delete("m")).chunk_counts == {}


def test_damaged_or_foreign_record_is_refused():
    ((topic, key, value),) = ValueWriter("t", {}, 500).compressed("m", pack({"a": 1}))
    with pytest.raises(StateError, match="damaged"):
        read([(topic, key, value[:-1] + b"?")]).get("m", dict)
    with pytest.raises(StateError, match="not a stream-perceptron state topic"):
        read([(topic, b"order-17", b"{}")])
