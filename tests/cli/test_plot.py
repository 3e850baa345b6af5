"""`plot` draws what the real model did."""

import math
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner

from stream_perceptron import Budget, Perceptron, rules, save
from stream_perceptron._text import missing_extra
from stream_perceptron.cli import main
from stream_perceptron.cli._steps import MOST_POINTS, Recorder, Step, example
from stream_perceptron.connectors import feed
from tests.monitor.streams import payments
from tests.support import cli

AND = [{"a": a, "b": b, "y": a & b} for a in (0, 1) for b in (0, 1)]
LEARN_AND = ["and.jsonl", "--label", "y", "--classes", "0,1", "--passes", "20"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "and.jsonl").write_text(cli.jsonl(AND))
    return tmp_path


def plot(*arguments):
    return CliRunner().invoke(main, ["plot", *arguments], catch_exceptions=False)


def texts(*arguments):
    """What is written in the picture."""
    done = plot(*arguments, "--out", "picture.svg")
    assert done.exit_code == 0, done.output
    elements = ElementTree.parse("picture.svg").iterfind(".//{*}text")
    return ["".join(element.itertext()) for element in elements]


@pytest.fixture
def figures(monkeypatch):
    from matplotlib.figure import Figure

    saved = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, _: saved.append(figure))
    return saved


def test_with_no_arguments_it_draws_the_mirror(folder):
    done = cli.run("plot")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "Wrote perceptron.png\n")
    assert (folder / "perceptron.png").read_bytes().startswith(b"\x89PNG")
    assert "The reflection rule: 4 updates in 2 passes, converged" in texts()


def test_a_state_and_its_source_give_the_figures_of_the_summary(figures):
    summary = cli.learn(*LEARN_AND, "--state", "and.state")
    plot("--state", "and.state")
    plot(*LEARN_AND)
    assert len(figures) == 2
    for figure in figures:
        curve, passes, weights, *_ = figure.axes
        ends = [tuple(line.get_xydata()[-1]) for line in curve.lines]
        assert ends == [(24, rate) for rate in (11 / 24, *summary["baselines"].values())]
        assert dict(curve.lines[0].get_xydata().tolist())[8] == (2 + 3) / 8
        assert [bar.get_height() for bar in passes.patches] == [2, 3, 3, 2, 1, 0]
        assert [bar.get_width() for bar in weights.patches] == [4, 2]
        assert [label.get_text() for label in weights.get_yticklabels()] == ["a", "b"]


@pytest.mark.parametrize("share", [0.4, 0.02])
def test_the_areas_under_the_curves_are_the_summarys_auc_and_average_precision(
    folder, figures, share
):
    (folder / "in.jsonl").write_text(cli.jsonl(payments(20_000, share=share)))
    summary = cli.learn("in.jsonl", "--label", "fraud", "--rule", "auto", "--state", "s")
    plot("--state", "s")
    roc, precision, calibration = (axes.lines for axes in figures[0].axes[2:])
    assert np.trapezoid(*roc[0].get_data()[::-1]) == pytest.approx(summary["auc"])
    recalls, precisions = precision[0].get_data()
    assert np.diff(recalls, prepend=0) @ precisions == pytest.approx(summary["average_precision"])
    said, seen = calibration[1].get_data()
    assert len(said) >= 8
    assert np.median(said / seen) == pytest.approx(1, abs=0.3)


def test_a_model_saved_alone_has_only_weights_and_they_name_their_class():
    model = Perceptron()
    feed(model, [({name: 1}, name.upper()) for name in "abc" * 3])
    save(model, "model.state")
    written = texts("--state", "model.state")
    assert "c → C" in written
    assert "Error so far" not in written


@pytest.mark.parametrize("steps", [[], ["--features", r"$\oops$,_b"]])
def test_names_stay_text(folder, steps):
    events = [{r"$\oops$": e["a"], "_b": e["b"], "y": ["$x^$", "_<\a>"][e["y"]]} for e in AND]
    (folder / "odd.jsonl").write_text(cli.jsonl(events))
    written = texts("odd.jsonl", "--label", "y", "--passes", "9", *steps)
    assert {r"$\oops$", "_b"} <= set(written)
    assert any(r"class _<\x07>" in text for text in written)
    assert not any("mathdefault" in text for text in written)


def test_the_steps_are_the_textbooks(figures):
    plot(*LEARN_AND, "--features", "a,b")
    (figure,) = figures
    assert figure.get_suptitle() == "Rosenblatt's rule: 11 updates in 6 passes, converged"
    path = [np.transpose(line.get_data_3d()).tolist() for line in figure.axes[1].lines]
    assert path[0] == [[0, 0, 0], [0, 0, -2]]
    assert path[-1][1] == [4, 2, -6]


def test_only_the_last_steps_are_shown():
    written = texts(*LEARN_AND, "--features", "a,b", "--steps", "2")
    assert any(text.endswith("(the last 2 are shown)") for text in written)
    assert {"9", "10", "11"} <= set(written)
    assert "8" not in written


@pytest.mark.parametrize("fit_bias", [False, True])
def test_each_reflection_is_a_mirror_image_from_the_random_start_on(fit_bias):
    model = Perceptron(rules.Reflection(), classes=(-1, 1), fit_bias=fit_bias, seed=3)
    recorder = Recorder(model.clone(), ["x₁", "x₂"], 1000)
    for learner in (model, recorder):
        feed(learner, example(), budget=Budget(max_passes=50))
    assert len(recorder.steps) == model.n_updates > 1
    assert recorder.steps[-1].after == pytest.approx((*model.weights.values(), model.bias))
    for step in recorder.steps:
        event = np.array([*step.point, 1])
        assert event @ step.after == pytest.approx(-event @ step.before)
        assert math.hypot(*step.after) == pytest.approx(math.hypot(*step.before))


def test_the_recorder_rejects_what_it_cannot_draw_and_keeps_little():
    good = [({"a": i, "b": 1, "other": "text"}, i % 2) for i in range(MOST_POINTS + 1)]
    bad = [({"a": 1, "b": b}, 0) for b in (None, "text", math.nan)] + [({"a": 1, "b": 1}, 2)]
    recorder = Recorder(Perceptron(), ["a", "b"], 3)
    assert feed(recorder, good + bad).rejected == len(bad)
    assert (len(recorder.points), len(recorder.steps)) == (MOST_POINTS, 3)
    assert set(recorder.model.weights) == {"a", "b"}


def test_the_shaded_directions_are_those_that_get_every_point_right():
    from stream_perceptron.cli._geometry import solution_angles

    random, directions, outcomes = np.random.default_rng(0), np.arange(0.5, 360), set()
    weights = np.array([np.cos(np.radians(directions)), np.sin(np.radians(directions))])
    for _ in range(200):
        signed = random.normal(size=(random.integers(1, 6), 2))
        start, end = solution_angles(signed) or (0, 0)
        outcomes.add(start < end)
        shaded = (directions - start) % 360 < end - start
        assert (shaded == (signed @ weights > 0).all(axis=0)).all()
    assert outcomes == {False, True}


def test_a_disc_lies_in_the_events_plane_halfway_through_a_reflection():
    from stream_perceptron.cli._geometry import plane_patch

    disc = plane_patch(Step(1, (1, 1), -1, (2, 3, 4), (-4, -3, -2)), radius=2)
    assert disc @ [1, 1, 1] == pytest.approx(0, abs=1e-9)
    assert np.linalg.norm(disc - [-1, 0, 1], axis=1) == pytest.approx(2)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--out and.jsonl", 2, "--out is a .png"),
        ("--out nowhere/a.png", 2, "a folder that exists"),
        ("--label y", 2, "--label does not apply without SOURCE"),
        ("--state and.jsonl", 1, "not a stream-perceptron state"),
        ("--state s --rule pa", 2, "--rule does not apply with --state"),
        ("and.jsonl --state s", 2, "not both"),
        ("and.jsonl", 2, "--label is needed"),
        ("and.jsonl --label y --steps 3", 2, "without --features"),
        ("and.jsonl --label y --features a", 2, "names two fields"),
        ("and.jsonl --label y --features a,b --scale", 2, "--scale does not apply"),
        ("and.jsonl --label y --features a,b --rule auto", 2, "any rule but auto"),
        ("and.jsonl --label y --features a,c", 1, "'c' is missing or is not a number"),
    ],
)
def test_what_cannot_be_drawn_is_explained(folder, arguments, status, message):
    done = plot(*arguments.split())
    assert done.exit_code == status
    assert message in done.stderr
    assert [path.name for path in folder.iterdir()] == ["and.jsonl"]


def test_without_matplotlib_the_command_loads_and_says_what_to_install():
    code = "import sys; sys.modules['matplotlib'] = None; import stream_perceptron.__main__"
    done = subprocess.run([sys.executable, "-c", code, "plot"], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr == f"Error: {missing_extra('plot', 'plot', 'matplotlib')}\n"
