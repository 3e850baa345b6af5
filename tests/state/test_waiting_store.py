"""Waiting events on disk. The limits on memory are lowered, so that small runs spill."""

import random
import resource
import shutil
import signal
import sqlite3
import stat
from contextlib import closing, contextmanager

import msgspec
import pytest

from stream_perceptron import Perceptron, StateError
from stream_perceptron._state.versions import Versions
from stream_perceptron._state.waiting import Waiting
from stream_perceptron.connectors import LateLabels, feed, open_source
from stream_perceptron.connectors._sources import chunks
from stream_perceptron.connectors._waiting import disk, store
from tests.service.events import StopAfter, late, learned, write
from tests.support.cli import run

EVENTS, LABELS = late(3000, 900)
RECORDS = sorted(EVENTS + [one for one in LABELS if one["y"] == "spam"], key=lambda r: r["t"])
JOINS = {
    "as they come": LateLabels(timeout=800),
    "in order": LateLabels(timeout=800, default="ham"),
    "assumed": LateLabels(timeout=800, default="ham", assume_after=100, relabel=True),
}


@pytest.fixture
def state(tmp_path):
    return tmp_path / "m.state"


@pytest.fixture
def spilling(monkeypatch):
    monkeypatch.setattr(store, "LIMITS", (120, 2**20))
    monkeypatch.setattr(disk, "EPOCH_BITS", 8)
    monkeypatch.setattr(disk, "HASH_BITS", 8)  # so that ids collide
    monkeypatch.setattr(disk, "BLOCK", 5)
    monkeypatch.setattr(disk, "READ_AT_ONCE", 7)
    monkeypatch.setattr(chunks, "CHUNK", 5000)


def fed(state, count=None, join="assumed", **options):
    source = write(state.with_name("events.jsonl"), RECORDS[:count])
    model, opened = Perceptron(scale=True), open_source(source, label="y", id="id", time="t")
    report = feed(model, opened, late_labels=JOINS[join], state=state, **options)
    return report, learned(model)


@pytest.fixture(scope="module")
def in_memory(tmp_path_factory):
    """What each join gives when nothing spills."""
    states = {join: tmp_path_factory.mktemp("whole") / "m.state" for join in JOINS}
    results = {join: fed(state, join=join) for join, state in states.items()}
    assert not any(store_of(state).exists() for state in states.values())
    return results


def store_of(state):
    return state.with_name(state.name + ".waiting")


def rows_in(path):
    """The entries in the store."""
    with closing(sqlite3.connect(path)) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE name LIKE '%_blocks'")
        blocks = [row for (t,) in [*tables] for row in database.execute(f"SELECT * FROM {t}")]
    return sum(len(msgspec.msgpack.decode(entries)) for *_, entries in blocks)


@pytest.mark.parametrize("seed", range(2))
def test_a_table_is_an_ordered_dict_at_any_checkpoint(seed, spilling, state, monkeypatch):
    monkeypatch.setattr(store, "LIMITS", (40, 2**20))
    rng, kept = random.Random(seed), [(({}, None), {})]
    for _ in range(25):
        saved, expected = rng.choice(kept)
        expected, tables = dict(expected), store.WaitingStore(state)
        tables.restore(*saved)
        tables.kept_marks = lambda: [mark for (_, mark), _ in kept if mark]
        table = tables.table("events")
        for _ in range(rng.randrange(600)):
            key, entry = f"é{rng.randrange(400)}", Waiting(rng.random(), 0)
            assert table.get(key) == expected.get(key)
            assert table.oldest() == next(iter(expected.items()), None)
            if expected and rng.random() < 0.25:
                key = next(iter(expected))
                assert table.pop(key) == expected.pop(key)
            elif key in expected and rng.random() < 0.5:
                assert table.pop(key) == expected.pop(key)
            else:
                (table.replace if key in expected else table.append)(key, entry)
                expected[key] = entry
            if rng.random() < 0.01:
                kept[:] = [*kept[-5:], (tables.dump(), dict(expected))]
        assert (len(table), list(table.newest())) == (len(expected), [*expected.items()][::-1])
        tables.close()
    assert any(mark and mark.counts["events"] for (_, mark), _ in kept)


def test_a_run_that_spills_and_stops_anywhere_ends_as_one_in_memory(in_memory, spilling, tmp_path):
    rng = random.Random(0)
    for join, expected in in_memory.items():
        state = tmp_path / f"{join}.state"
        for _ in range(6):
            fed(state, join=join, stop=StopAfter(rng.randrange(2, 16)), checkpoint_every=0.001)
        assert fed(state, join=join) == expected
        assert rows_in(store_of(state))


def test_no_lookup_reads_a_whole_table(spilling, state, monkeypatch):
    read, queries = disk.DiskTable._read, set()
    monkeypatch.setattr(disk.DiskTable, "_read", lambda *a: queries.add(a[1]) or read(*a))
    fed(state, 2000)
    with closing(sqlite3.connect(store_of(state))) as database:
        plans = [database.execute(f"EXPLAIN QUERY PLAN {q}", (0, 1)).fetchall() for q in queries]
    assert (len(plans) >= 3, "SCAN" in str(plans)) == (True, False)


def test_short_runs_delete_what_has_timed_out(spilling, state):
    for count in range(400, len(RECORDS), 400):
        report, _ = fed(state, count, "as they come")
    # The last 800 events, half as many labels, and what the last run's start still needed.
    assert (report.events > 2500, rows_in(store_of(state)) < 800 + 400 + 400) == (True, True)


def test_a_run_without_a_state_spills_to_a_temporary_file(state, monkeypatch):
    def without_state():
        source = open_source(write(state, RECORDS), label="y", id="id", time="t")
        return feed(model := Perceptron(), source, late_labels=JOINS["assumed"]), learned(model)

    expected, writes = without_state(), []
    monkeypatch.setattr(store, "LIMITS_WITHOUT_A_STATE", (120, 2**20))
    write_entries = disk.DiskTable.write
    monkeypatch.setattr(disk.DiskTable, "write", lambda *a: writes.append(write_entries(*a)))
    assert without_state() == expected
    assert writes
    assert list(state.parent.iterdir()) == [state]


def test_every_kept_version_goes_on_exactly_even_after_a_rollback(in_memory, spilling, state):
    for count in (1000, 2000, 3000):
        fed(state, count, keep=20)
    for number in (0, 2, 1):
        Versions(state).make_present(Versions(state).oldest_first()[number])
        assert fed(state, keep=20, checkpoint_every=0.001) == in_memory["assumed"]


def test_the_backup_recipe_gives_a_state_that_goes_on(in_memory, spilling, state, tmp_path_factory):
    backup = tmp_path_factory.mktemp("backup")
    fed(state, 1500, keep=2)
    shutil.copy(Versions(state).oldest_first()[-1].path, backup / state.name)
    fed(state, 2500, keep=2)  # the trainer goes on between the two steps
    with closing(sqlite3.connect(store_of(state))) as database:
        database.execute("VACUUM INTO ?", (str(store_of(backup / state.name)),))
    shutil.rmtree(state.parent)
    shutil.copytree(backup, state.parent)
    assert fed(state) == in_memory["assumed"]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("missing", "which is missing"),
        ("foreign", "another state's"),
        ("older", "from another time"),
        ("trimmed", "from another time"),
        ("junk", "cannot be read"),
    ],
)
def test_a_store_that_is_not_the_states_is_refused_by_name(fault, cause, spilling, state):
    fed(state, 1000)
    early = {path: path.read_bytes() for path in (state, store_of(state))}
    fed(state, 3500, checkpoint_every=0.001)
    if fault == "foreign":
        fed(other := state.with_name("other"), 3500)
        store_of(other).replace(store_of(state))
    elif fault == "missing":
        store_of(state).unlink()
    else:
        path = state if fault == "trimmed" else store_of(state)
        path.write_bytes(b"junk" * 999 if fault == "junk" else early[path])
    before = state.read_bytes()
    with pytest.raises(StateError, match=rf"m\.state\.waiting.*{cause}"):
        fed(state)
    assert state.read_bytes() == before


def test_a_damaged_entry_is_never_learned(spilling, state):
    fed(state, 1000)
    store_of(state).write_bytes(store_of(state).read_bytes().replace(b"city", b"pity"))
    with pytest.raises(StateError, match=r"m\.state\.waiting is damaged"):
        fed(state)


def test_readers_need_no_store_and_a_rollback_does(spilling, state):
    fed(state, 1000, keep=5)
    state.chmod(0o600)
    store_of(state).unlink()
    inspected = msgspec.json.decode(run("inspect", "--state", state, "--json").stdout)
    assert inspected["late_labels"]["waiting"] > 400
    done = run("rollback", "--state", state, "--to", 1)
    assert (done.returncode, "m.state.waiting, which is missing" in done.stderr) == (1, True)


def test_the_store_has_the_states_permissions_and_goes_once_nothing_waits(spilling, state):
    fed(state, 10)
    state.chmod(0o600)
    fed(state, 1000)
    assert stat.S_IMODE(store_of(state).stat().st_mode) == 0o600
    later = write(state.with_name("later.jsonl"), EVENTS[-30:])
    source = open_source(later, label="y", id="id", time="t")
    feed(Perceptron(scale=True), source, late_labels=JOINS["assumed"], state=state)
    assert not list(state.parent.glob("*.waiting*"))


@contextmanager
def no_file_over(size):
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.getsignal(signal.SIGXFSZ)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_full_disk_ends_the_run_by_name_and_loses_nothing(in_memory, spilling, state):
    with no_file_over(2**20), pytest.raises(StateError, match=r"cannot write .*\.waiting"):
        fed(state)
    assert rows_in(store_of(state)), "the disk filled up after some spills"
    assert fed(state) == in_memory["assumed"]
