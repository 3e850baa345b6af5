"""`save` and `load`, and what they refuse."""

import copy
import datetime
import os
import stat

import numpy as np
import pytest

from stream_perceptron import AutoPerceptron, Perceptron, StateError, load, rules, save
from stream_perceptron._state.checkpoint import unpack_checkpoint
from stream_perceptron.connectors import feed, open_source
from tests.service.events import learned, plain, write
from tests.support.cli import learn, run
from tests.support.states import read_body, write_body

MODELS = [
    Perceptron(),
    Perceptron(rules.Reflection(), seed=3, classes=("ham", "spam"), fit_bias=False),
    Perceptron(rules.AROW(r=2), scale=True, averaged=True, class_weight="balanced"),
    Perceptron(rules.PassiveAggressive(), init={"a": 2.0, 7: 1.0}, init_bias=4.0, threshold=0.7),
    Perceptron(max_features=8, text="city", class_weight={"spam": 3}),
    AutoPerceptron(categorical=["b"], ignore={"c"}),
]


def teach(model, records):
    for record in records:
        model.learn_one({k: v for k, v in record.items() if k != "y"}, record["y"])
    return model


@pytest.fixture
def trained(tmp_path):
    source = write(tmp_path / "events.jsonl", plain(200))
    feed(Perceptron(), open_source(source, label="y"), state=tmp_path / "state")
    return source, tmp_path / "state"


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("saved_at", [0, 1, 700])
def test_a_loaded_model_goes_on_as_the_original(model, saved_at, tmp_path):
    records = plain(1500)
    original = teach(model.clone(), records[:saved_at])
    save(original, tmp_path / "state")
    loaded = teach(load(tmp_path / "state"), records[saved_at:])
    assert learned(loaded) == learned(teach(original, records[saved_at:]))


@pytest.mark.parametrize("labels", [(False, True), (-1, 1), (0.5, 2.5), ("a", 1, 2.5)])
def test_labels_keep_their_types(labels, tmp_path):
    save(teach(Perceptron(), [{"a": 1, "y": y} for y in labels]), tmp_path / "state")
    assert repr(load(tmp_path / "state").labels) == repr(list(labels))


def test_numpy_labels_come_back_as_python_values(tmp_path):
    save(teach(Perceptron(), [{"a": 1, "y": y} for y in np.arange(2)]), tmp_path / "state")
    assert repr(load(tmp_path / "state").labels) == "[0, 1]"


@pytest.mark.parametrize("label", [(1, 2), datetime.date(2020, 1, 1)])
def test_a_label_that_would_come_back_changed_is_not_saved(label, tmp_path):
    with pytest.raises(StateError, match="cannot save the label"):
        save(teach(Perceptron(), [{"a": 1, "y": label}]), tmp_path / "state")
    assert not (tmp_path / "state").exists()


def test_a_label_too_large_to_save_is_rejected_and_checkpoints_go_on(tmp_path):
    source = write(tmp_path / "events.jsonl", [{"a": 1, "y": 10**30}, {"a": 1, "y": 1}])
    report = feed(Perceptron(), open_source(source, label="y"), state=tmp_path / "state")
    assert (report.rejected, load(tmp_path / "state").labels) == (1, [1])


def test_a_key_too_large_to_save_is_still_the_same_feature(tmp_path):
    save(teach(Perceptron(), [{2**70: 1, 7: 1, "y": 0}]), tmp_path / "state")
    assert load(tmp_path / "state").weights == {str(2**70): -2, 7: -2}
    assert load(tmp_path / "state").score_one({2**70: 1}) == -4


def test_any_flipped_bit_or_lost_tail_is_refused(trained):
    whole = trained[1].read_bytes()
    for at in [*range(40), *range(40, len(whole), 37)]:
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            with pytest.raises(StateError, match=r"damaged|newer"):
                unpack_checkpoint(damaged, "state")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda whole: whole[:-9], "is damaged"),
        (lambda whole: whole[:16] + b"\x04" + whole[17:], "newer than this release's 3: upgrade"),
        (lambda whole: b"a,b,y\n1,2,ham\n", "is not a stream-perceptron state"),
        (lambda whole: b"", "is not a stream-perceptron state"),
    ],
)
def test_learn_refuses_a_file_it_cannot_read_and_leaves_it_alone(trained, damage, message):
    source, state = trained
    state.write_bytes(before := damage(state.read_bytes()))
    done = run("learn", source, "--label", "y", "--state", state)
    assert (done.returncode, state.read_bytes()) == (1, before)
    assert message in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    "change",
    [
        lambda state: state["model"]["learned"].pop("ensemble"),
        lambda state: state["run"]["tally"].update(majority=7),
        lambda state: state["run"]["tally"]["counts"].update(mistakes=-1),
        lambda state: state["run"].update(pass_starts=[[1]]),
        lambda state: [cursor.clear() for cursor in state["run"]["positions"].values()],
        lambda state: state["input"].update(label=[]),
    ],
)
def test_nonsense_under_a_good_checksum_is_refused_and_the_model_untouched(trained, change):
    source, path = trained
    change(state := read_body(path))
    write_body(path, state)
    model = teach(Perceptron(), plain(5))
    before = copy.deepcopy(model)
    with pytest.raises(StateError, match="is damaged"):
        feed(model, open_source(source, label="y"), state=path)
    assert learned(model) == learned(before)


@pytest.mark.parametrize(
    "options",
    [["--rule", "pa"], ["--learning-rate", 0.5], ["--scale"], ["--label", "city"], ["--shuffle"]],
)
def test_a_conflicting_option_is_refused_and_the_file_left_alone(trained, options):
    source, state = trained
    before = state.read_bytes()
    done = run("learn", source, "--state", state, *options)
    assert done.returncode in (1, 2)
    assert "conflicts" in done.stderr
    assert state.read_bytes() == before


@pytest.mark.parametrize(
    ("model", "label"),
    [(AutoPerceptron(), "y"), (Perceptron(averaged=True), "y"), (Perceptron(), "city")],
)
def test_feed_refuses_a_state_made_with_other_settings(trained, model, label):
    source, state = trained
    before = state.read_bytes()
    with pytest.raises(StateError, match="conflicts"):
        feed(model, open_source(source, label=label), state=state)
    assert state.read_bytes() == before


def test_feed_refuses_to_turn_the_same_files_weight_field_into_a_feature(tmp_path):
    source = write(tmp_path / "events.jsonl", [{"a": 1, "w": 2, "y": 1}])
    feed(Perceptron(), open_source(source, label="y", weight="w"), state=tmp_path / "state")
    with pytest.raises(StateError, match="weight = 'w'"):
        feed(Perceptron(), open_source(source, label="y"), state=tmp_path / "state")


def test_a_mistyped_path_is_an_error_and_not_a_fresh_model(tmp_path):
    done = run("predict", "--state", tmp_path / "nothing", stdin='{"a": 1}\n')
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (1, "", [])
    assert "cannot read the state" in done.stderr


def test_a_folder_that_does_not_exist_is_refused_before_any_learning(tmp_path):
    model = Perceptron()
    with pytest.raises(StateError, match="folder does not exist"):
        feed(model, [({"a": 1}, True)], state=tmp_path / "no" / "state")
    assert model.labels == []


def test_a_pipe_is_not_replaced_by_a_state(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(StateError, match="not a regular file"):
        save(Perceptron(), tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()


def test_saving_keeps_a_link_and_the_permissions(trained, tmp_path):
    state, link = trained[1], tmp_path / "link"
    state.chmod(0o600)
    link.symlink_to(state)
    save(AutoPerceptron(), link)
    assert link.is_symlink()
    assert isinstance(load(state), AutoPerceptron)
    assert stat.S_IMODE(state.stat().st_mode) == 0o600


def test_a_saved_model_can_be_trained_further_by_the_command(tmp_path):
    records = plain(300)
    save(teach(AutoPerceptron(), records[:100]), tmp_path / "state")
    source = write(tmp_path / "events.jsonl", records[100:])
    assert learn(source, "--label", "y", "--state", tmp_path / "state")["events"] == 200
    assert learned(load(tmp_path / "state")) == learned(teach(AutoPerceptron(), records))


@pytest.mark.parametrize("bug", [KeyError, TypeError, AttributeError, ZeroDivisionError])
def test_a_bug_of_ours_while_a_state_is_read_is_not_called_damage(trained, bug, monkeypatch):
    def restore(model, learned):
        raise bug

    monkeypatch.setattr("stream_perceptron._model.LinearModel._restore", restore)
    with pytest.raises(bug):
        load(trained[1])
