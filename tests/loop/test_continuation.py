"""A restart goes on exactly where the last run stopped."""

import pytest

from stream_perceptron import AutoPerceptron, BadEvent, Budget, Perceptron, load
from stream_perceptron.connectors import feed, open_source
from stream_perceptron.connectors._sources import chunks
from tests.service.events import StopAfter, append, learned, lines, plain, write
from tests.support.cli import jsonl, learn


def fed(path, model=None, **options):
    model = AutoPerceptron() if model is None else model
    return feed(model, open_source(path, label="y"), **options), learned(model)


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "events.jsonl", plain(3000))


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.mark.parametrize("shuffle", [False, True])
def test_passes_stopped_by_signals_end_as_uninterrupted_ones(source, state, shuffle, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK", 2**17)  # so that a pass takes several turns of the loop
    options = {"budget": Budget(max_passes=4), "shuffle": shuffle, "seed": 5}
    stops = [
        fed(source, state=state, stop=StopAfter(turns), **options)[0]
        for turns in ((1, 9, 1, 2, 7, 3, 9, 1, 5) if shuffle else (1, 2, 1, 6, 2, 2, 3))
    ]
    assert {report.stopped for report in stops} == {"signal"}
    assert any(report.events > 3000 and report.events % 3000 for report in stops)
    assert fed(source, state=state, **options) == fed(source, **options)


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_budget_raised_step_by_step_ends_as_a_large_one(source, state, shuffle):
    for limit in (1, 2, 100, 101, 250, 300):
        budget = Budget(max_passes=4, max_mistakes=limit)
        last = fed(source, state=state, budget=budget, shuffle=shuffle)
        assert (last[0].stopped, last[0].mistakes) == ("budget", limit)
    assert last[0].passes > 1
    assert last == fed(source, budget=budget, shuffle=shuffle)


@pytest.mark.parametrize("shuffle", [False, True])
def test_more_passes_after_the_last_one_end_as_if_asked_for_at_once(source, state, shuffle):
    for passes in (1, 2, 4):
        last = fed(source, state=state, budget=Budget(max_passes=passes), shuffle=shuffle)
    assert last == fed(source, budget=Budget(max_passes=4), shuffle=shuffle)


@pytest.mark.parametrize(
    ("stopped", "budget"),
    [
        ("end_of_input", Budget()),
        ("pass_limit", Budget(max_passes=2)),
        ("converged", Budget(max_passes=9, tolerance=2000)),
        ("budget", Budget(max_mistakes=40)),
        ("budget", Budget(max_mistakes=4, per=30)),
    ],
)
def test_a_finished_run_started_again_does_nothing_more(source, state, stopped, budget):
    first = fed(source, state=state, budget=budget)
    assert first[0].stopped == stopped
    assert fed(source, state=state, budget=budget) == first
    assert fed(source, state=state) == first  # with the state's own budget


def test_a_budget_per_window_is_spent_at_the_same_event_across_restarts(source, state):
    budget = Budget(max_mistakes=450, per=2500)
    expected = fed(source, Perceptron(), budget=budget)
    stopped, _ = fed(source, Perceptron(), budget=budget, state=state, stop=StopAfter(1))
    assert (stopped.stopped, expected[0].stopped) == ("signal", "budget")
    assert fed(source, Perceptron(), state=state) == expected


def test_a_spent_budget_stays_spent_on_new_input_until_it_is_raised(source, state):
    first = learn(source, "--label", "y", "--state", state, "--max-mistakes", 30, status=3)
    more = jsonl(plain(500, seed=1))
    assert learn("--state", state, stdin=more, status=3)["events"] == first["events"]
    raised = learn("--state", state, "--max-mistakes", 35, stdin=more, status=3)
    assert raised["mistakes"] == 35


def test_a_frozen_model_stays_frozen_after_a_restart(source, state):
    _, frozen = fed(source, state=state, budget=Budget(max_mistakes=30, on_budget="freeze"))
    append(source, jsonl(plain(500, seed=1)))
    report, model = fed(source, state=state)
    assert (report.frozen, report.events, model) == (True, 3500, frozen)
    report, model = fed(write(source, plain(50, seed=2)), state=state, budget=Budget())
    assert not report.frozen
    assert model != frozen


@pytest.mark.parametrize("name", ["events.jsonl", "./events.jsonl"])
def test_options_left_out_are_the_states(source, state, tmp_path, name):
    options = ["--label", "y", "--rule", "pa", "--C", 0.1, "--scale", "--ignore", "city"]
    options += ["--shuffle", "--seed", 4, "--passes", 3]
    learn(source.name, *options, "--state", state, "--max-mistakes", 500, status=3, cwd=tmp_path)
    continued = learn(name, "--state", state, "--max-mistakes", 9999, cwd=tmp_path)
    assert continued == learn(source, *options, "--state", tmp_path / "whole")
    assert learned(load(state)) == learned(load(tmp_path / "whole"))


def test_saving_after_every_batch_or_never_gives_the_same_predictions(source, state, tmp_path):
    often = fed(source, state=state, checkpoint_every=1e-9, predictions=tmp_path / "often")
    assert often == fed(source, predictions=tmp_path / "never")
    assert lines(tmp_path / "often") == lines(tmp_path / "never")


def test_a_file_that_grew_is_continued_and_its_outputs_appended(source, state, tmp_path):
    fed(source, state=state, predictions=tmp_path / "parts")
    append(source, jsonl(plain(100, seed=1)))
    continued = fed(source, state=state, predictions=tmp_path / "parts")
    assert continued == fed(source, predictions=tmp_path / "whole")
    assert lines(tmp_path / "parts") == lines(tmp_path / "whole")


def test_a_csv_file_that_grew_keeps_its_header(state, tmp_path):
    rows = [f"{e['a']},{e['city']},{e['y']}\n" for e in plain(400)]
    source = tmp_path / "events.csv"
    source.write_text("a,city,y\n" + "".join(rows[:150]))
    fed(source, state=state)
    append(source, "".join(rows[150:]))
    assert fed(source, state=state) == fed(source)


@pytest.mark.parametrize("count", [10, 3000, 3100])
def test_a_rewritten_file_is_learned_from_its_start(source, state, count, caplog):
    first, _ = fed(source, state=state)
    second, _ = fed(write(source, plain(count, seed=1)), state=state)
    assert (second.events, second.passes) == (first.events + count, 2)
    assert "taking it as new" in caplog.text


def test_another_file_is_a_new_source_and_the_first_is_still_remembered(source, state, tmp_path):
    more = plain(200, seed=1)
    fed(source, state=state)
    fed(write(tmp_path / "other.jsonl", more), state=state)
    report, model = fed(source, state=state)
    assert report.events == 3200
    assert model == fed(write(tmp_path / "both.jsonl", plain(3000) + more))[1]


def test_a_file_mended_after_a_strict_stop_is_continued_from_the_bad_line(source, state):
    good = source.read_text().splitlines(keepends=True)
    source.write_text("".join([*good[:2000], "{oops\n", *good[2001:]]))
    with pytest.raises(BadEvent, match="line 2001"):
        fed(source, state=state, strict=True)
    source.write_text("".join(good))
    assert fed(source, state=state, strict=True) == fed(source)


@pytest.mark.parametrize("missing", [1, 10])
def test_a_half_written_last_line_is_learned_once_when_it_is_whole(source, state, missing):
    whole = source.read_text()
    source.write_text(whole[:-missing])
    fed(source, state=state)
    fed(source, state=state)
    source.write_text(whole + jsonl(plain(5, seed=1)))
    report, model = fed(source, state=state)
    assert (report.events, model) == (3005, fed(source)[1])


def test_stdin_cannot_be_rewound_so_all_of_it_is_new(state):
    text = jsonl(plain(100))
    learn("--label", "y", "--state", state, stdin=text)
    assert learn("--state", state, stdin=text)["events"] == 200


def test_samples_fed_in_parts_through_a_state_end_as_if_fed_at_once(state):
    samples = [(event, event.pop("y")) for event in plain(600)]
    for part in (samples[:250], iter(samples[250:])):
        report = feed(continued := AutoPerceptron(), part, state=state)
    expected = feed(whole := AutoPerceptron(), samples)
    assert (report.events, report.mistakes) == (600, expected.mistakes)
    assert learned(continued) == learned(whole)


def test_keys_tell_a_replay_from_the_events_of_a_rotated_file(state, tmp_path):
    source, out = write(tmp_path / "events.jsonl", plain(2)), tmp_path / "out"
    fed(source, state=state, predictions=out)
    checkpoint = state.read_bytes()
    for _ in range(2):
        state.write_bytes(checkpoint)  # as after a crash before the next one
        fed(write(source, plain(2, seed=1)), state=state, predictions=out)
    keys = [line["key"] for line in lines(out)]
    assert [line["id"] for line in lines(out)] == [1, 2] * 3
    assert (len(set(keys)), keys[2:4]) == (4, keys[4:])
